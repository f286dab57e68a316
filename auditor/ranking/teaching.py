"""Which examples to ask about, so that the answers teach the model most."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditor.ranking.proposals import Proposals

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CONSIDERED = 10_000  # the most doubtful examples, so that choosing is as quick in any dataset
SPREAD = 0.1  # what the doubt that an answer removes from other claims counts for; tuned on the benchmarks of `fix`
LEAST_INFORMATION = 0.1  # of an outcome, however sure the fit now is of it


def most_telling(proposals: Proposals, count: int) -> list[int]:
    """Up to `count` unreviewed rows whose verdicts would remove most doubt about what to change.

    In sentences that is doubt about the labels. In documents, where a change adds a certain fact, it is also doubt
    about each proposed relation.
    """
    from scipy import sparse

    fitted, ranker = proposals.fitted, proposals.ranker
    doubt, is_open = fitted.probability * (1 - fitted.probability), ~fitted.is_reviewed & ranker.is_first
    # However sure a document's label is, the pair may lack a fact that we are not sure of.
    promise = np.where(ranker.missing, fitted.probability, 1) if ranker.in_documents else doubt
    rows = np.flatnonzero(is_open)
    rows = np.union1d(rows[np.argsort(-promise[rows], kind="stable")[:CONSIDERED]], fitted.said_wrong.index)
    labels = pd.DataFrame({"row": rows, "doubt": doubt[rows], "is_known": ~is_open[rows]})
    if not ranker.in_documents:
        return _greedily(fitted.design(rows).matrix()[0], labels, count)

    claims, design = proposals.design(rows)
    claims = claims.assign(is_known=claims["outcome"].notna(), doubt=claims["probability"] * (1 - claims["confidence"]))
    claims["doubt"] *= is_open[claims["row"]] | claims["is_known"]
    # That a pair lacks some relation matters only as far as we could name it.
    nameable = claims.groupby("row")["confidence"].max().reindex(rows, fill_value=0).to_numpy()
    labels["doubt"] *= np.where(ranker.missing[rows], nameable, 1)
    matrix = sparse.block_diag([fitted.design(rows).matrix()[0], design.matrix()[0]], format="csr")
    return _greedily(matrix, pd.concat([labels, claims[labels.columns]]), count)


def _greedily(matrix: "csr_array", claims: pd.DataFrame, count: int) -> list[int]:
    """`matrix` is [claim, weight]. `claims` has each one's `row`, its variance as `doubt`, and whether it `is_known`.

    An answer removes the doubt about its own row's claims, and some about the claims that share weights with them.
    That is their fall in variance under a diagonal Laplace approximation (Cohn, Ghahramani and Jordan 1996). Each
    choice counts as answered before the next is made, so that one group does not take them all.
    """
    questions, rows = pd.factorize(claims["row"])
    squares, is_known = matrix.power(2), claims["is_known"].to_numpy()
    information, doubt = claims["doubt"].clip(LEAST_INFORMATION).to_numpy(), claims["doubt"].to_numpy() * ~is_known
    certainty, at_stake = 1 + squares.T @ (information * is_known), squares.T @ doubt
    chosen: list[int] = []
    while len(chosen) < count and doubt.any():
        elsewhere = (squares @ (at_stake / certainty**2)) / (1 + doubt * (squares @ (1 / certainty)))
        best = np.bincount(questions, doubt * (1 + SPREAD * elsewhere)).argmax()
        chosen.append(int(rows[best]))
        answered = np.flatnonzero(questions == best)
        certainty += squares[answered].T @ information[answered]
        doubt[answered] = 0
    return chosen
