"""The claims that we propose: relations that a pair may have, though its label does not give them.

They come from the signals, from a language model, and from verdicts: a relation that a reviewer names is proposed for
every pair with the same path between its entities. The regression then weighs each relation with each path, and a
*rule* is one of those weights that has grown large.

In place of a label, a relation's probability is that of the label being wrong, times its *confidence*: the chance that
it holds if so. In a document, a pair that has a fact can have further ones whether that is wrong or not.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.ranking.claims import BROAD, NARROW, Fitted, path_term
from auditor.ranking.paths import NO_STEP
from auditor.ranking.regression import SLIPS, Design, Term, added_by, keyed
from auditor.signals.weights import further_log_odds

NAMED = 0.3  # the confidence that a relation starts with, where only a verdict on a like pair proposes it
RULE = 1.0  # the log-odds that one path must add to a claim, to be given as its rule
NO_RULE = -1
SUGGESTED = -2  # in place of a path's second step, where the first is only what the signals suggest
OFFERS = ("suggestion", "rival", "further")


class Proposals:
    """A table of claims has the example's `row`, and the `relation`: twice its code, plus 1 if it is reversed."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.ranker, taught = fitted, fitted.ranker, fitted.taught
        told = [each.holds for each in taught.verdicts.values()] + [each.holds for each in taught.answers.values()]
        suggested = (name for column in OFFERS for name in self.ranker.signals[column].unique())
        named = (relation.label for holds in told for relation in holds)
        self._names = pd.Index(list(dict.fromkeys([*self.ranker.label_names, *suggested, *named])), dtype="str")
        self._adds = self.ranker.in_documents & ~self.ranker.missing

    def of(self, rows: np.ndarray) -> pd.DataFrame:
        """The relations that these examples may lack, likeliest first.

        The columns are `row`, `label`, `reversed`, `probability`, `confidence` and the `outcome` that a verdict gives
        it. A relation `adds` if it would stand beside the label. `rule` is the index among `Ranker.paths` of the path
        that speaks for it, or NO_RULE.
        """
        claims, design = self.design(rows)
        paths = self._with_paths(claims).assign(added=added_by(design.terms[-1], self._weights[-1]))
        rules = paths[(paths["added"] > RULE) & (paths["path"] != NO_RULE)].sort_values("added")
        rules = pd.concat([self._inverses(claims), rules])
        table = claims[["row", "adds", "confidence", "probability", "outcome"]].assign(
            label=self._names[claims["relation"] // 2],
            reversed=claims["relation"] % 2 == 1,
            rule=rules.groupby("claim")["path"].last().reindex(claims.index, fill_value=NO_RULE),
        )
        return table.sort_values(["probability", "confidence"], ascending=False, kind="stable", ignore_index=True)

    def design(self, rows: np.ndarray) -> tuple[pd.DataFrame, Design]:
        """These examples' claims, with `confidence`, `probability` and the `outcome` that a verdict gives, or NaN."""
        from scipy.special import expit

        claims = self._claims(rows)
        design = self._design(claims)
        confidence = expit(design.log_odds(self._weights))
        if_wrong = np.where(claims["adds"], 1, self.fitted.probability[claims["row"]])
        return claims.assign(confidence=confidence, probability=confidence * if_wrong), design

    def _inverses(self, claims: pd.DataFrame) -> pd.DataFrame:
        """The `path` of each `claim` that the signals offer as a known inverse, which is a rule before any verdict."""
        paths, signals = self.ranker.paths, self.ranker.signals
        is_inverse = (signals["known_inverse"] + signals["further_inverse"] > 0).to_numpy()[claims["row"]]
        offered = claims[is_inverse & claims["source"].isin(("suggestion", "further"))].reset_index(names="claim")
        backward = paths[(paths["second"] == NO_STEP) & (paths["first"] % 2 == 1)].reset_index(names="path")
        return offered.merge(backward, on="row")

    @cached_property
    def _weights(self) -> list[pd.Series]:
        rows = np.fromiter(self.fitted.taught.verdicts, int)
        known = self._claims(rows[self.ranker.is_first[rows]]).dropna(subset="outcome", ignore_index=True)
        return self._design(known).fit(known["outcome"].to_numpy())

    def _design(self, claims: pd.DataFrame) -> Design:
        from scipy.special import logit

        rows, relations = claims["row"].to_numpy(), claims["relation"].to_numpy()
        terms = [
            Term(keyed(claims["source"].cat.codes.to_numpy(), self.ranker.missing[rows]), BROAD),
            Term(relations, NARROW),
            Term(keyed(relations, self.ranker.types[rows]), BROAD),
            path_term(self._with_paths(claims), "relation"),
        ]
        return Design(logit(claims["prior"].to_numpy().clip(SLIPS, 1 - SLIPS)), terms)

    def _claims(self, rows: np.ndarray) -> pd.DataFrame:
        """Each with the `source` that first proposed it, and that one's `prior` confidence."""
        from scipy.special import expit

        rows = rows[self.ranker.pairs[rows] == rows]
        signals, answers = self.ranker.signals.iloc[rows], self.fitted.taught.answers
        judged = self._named({row: each.holds for row, each in answers.items() if each.doubt > 0.5})
        further = expit(further_log_odds(signals, self.ranker.weights))
        ruled = self._paths_of(rows).merge(self._rules, on=["first", "second"])
        sources = {
            "judge": judged[judged["row"].isin(rows)].assign(prior=0.5),
            **{place: self._offered(signals[~self._adds[rows]], place) for place in ("suggestion", "rival")},
            "further": pd.DataFrame(
                {"row": rows, "relation": self._codes(signals["further"], False), "prior": further}
            ),
            "verdicts": ruled[["row", "relation"]].assign(prior=NAMED),
        }
        claims = pd.concat(each.assign(source=number) for number, each in enumerate(sources.values()))
        claims["source"] = pd.Categorical.from_codes(claims["source"], list(sources))
        claims = self._lacking(claims).drop_duplicates(["row", "relation"], ignore_index=True)
        claims["adds"] = self._adds[claims["row"]]
        return claims.assign(outcome=self._outcomes(claims))

    def _offered(self, signals: pd.DataFrame, place: str) -> pd.DataFrame:
        relations = self._codes(signals[place], signals[f"{place}_reversed"].to_numpy())
        return pd.DataFrame({"row": signals.index, "relation": relations, "prior": signals[f"{place}_confidence"]})

    def _named(self, holds: dict[int, tuple[Directed, ...]]) -> pd.DataFrame:
        named = [(row, *relation) for row, relations in holds.items() for relation in relations]
        table = pd.DataFrame(named, columns=["row", "label", "reversed"]).astype({"row": int, "reversed": bool})
        return table[["row"]].assign(relation=self._codes(table["label"], table["reversed"].to_numpy()))

    def _codes(self, labels: pd.Series, is_reversed: np.ndarray | bool) -> np.ndarray:
        codes, names = pd.factorize(labels)
        return 2 * self._names.get_indexer(names)[codes] + is_reversed

    @cached_property
    def _rules(self) -> pd.DataFrame:
        """Each new `relation` that a verdict has named, with each path of that pair."""
        named = self._lacking(self._named({row: each.holds for row, each in self.fitted.taught.verdicts.items()}))
        rules = named.merge(self._paths_of(named["row"].unique()), on="row")
        return rules[["first", "second", "relation"]].drop_duplicates()

    def _paths_of(self, rows: np.ndarray) -> pd.DataFrame:
        """The label that a relation would replace counts as a path too. For "no relation", the suggestion does."""
        ranker, missing, paths = self.ranker, self.ranker.missing[rows], self.fitted.paths
        first = np.where(missing, ranker.suggested[rows], 2 * ranker.labels[rows])
        second = np.where(missing, SUGGESTED, NO_STEP)
        own = pd.DataFrame({"row": rows, "first": first, "second": second, "path": NO_RULE})
        own = own[np.where(missing, ranker.signals["suggestion"].iloc[rows] != "", ~self._adds[rows])]
        return pd.concat([own, paths[paths["row"].isin(rows)].reset_index(names="path")[own.columns]])

    def _with_paths(self, claims: pd.DataFrame) -> pd.DataFrame:
        numbered = claims[["row", "relation"]].reset_index(names="claim")
        return numbered.merge(self._paths_of(claims["row"].unique()), on="row")

    def _lacking(self, claims: pd.DataFrame) -> pd.DataFrame:
        """Those that the dataset does not make already, and could."""
        ranker, rows, relations = self.ranker, claims["row"].to_numpy(), claims["relation"].to_numpy()
        unusable = [""] if ranker.missing.any() and not ranker.in_documents else ["", ranker.negative]
        is_new = (relations != 2 * ranker.labels[rows]) & ~self._names.isin(unusable)[relations // 2]
        if ranker.in_documents:
            facts = np.flatnonzero(~ranker.missing)
            given = keyed(ranker.pairs[facts], 2 * ranker.labels[facts])
            is_new &= ~pd.Index(keyed(ranker.pairs[rows], relations)).isin(given)
        if (relations % 2).any():  # a reverse pair that is listed speaks for itself
            is_new &= (relations % 2 == 0) | ~ranker.has_reverse[rows]
        return claims[is_new]

    def _outcomes(self, claims: pd.DataFrame) -> np.ndarray:
        """A confirmed label tells nothing of what would hold if it were wrong.

        Whoever rejects a relation and names none in its place has not found the one that we propose.
        """
        outcomes, is_wrong = np.full(len(claims), np.nan), self.fitted.said_wrong.reindex(claims["row"]).to_numpy()
        has_verdict = claims["row"].isin(list(self.fitted.taught.verdicts))
        told = claims[has_verdict & (claims["adds"] | (is_wrong != 0))]
        relations = [Directed(self._names[code // 2], bool(code % 2)) for code in told["relation"].tolist()]
        said = self.fitted.outcomes(told["row"].to_numpy(), relations)
        replaces = ~told["adds"] & ~self.ranker.missing[told["row"]] & (is_wrong[told.index] == 1)
        outcomes[told.index] = np.where(replaces, np.nan_to_num(said), said)
        return outcomes
