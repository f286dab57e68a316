"""A release for training: the same list of changes, cut lower, and each label's probability."""

import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.corpus.correcting import Release
from auditor.corpus.examples import Directed, document_columns, reverse_rows
from auditor.corpus.parts import splits_named
from auditor.corpus.rewriting import PROBABILITY
from auditor.errors import AuditorError
from auditor.fixes.batches import Settled
from auditor.fixes.listing import LIKELY, likely_changes
from auditor.predictions.guesses import guesses_of
from auditor.ranking.proposals import Proposals
from auditor.ranking.suspects import Listing
from auditor.release.outcome import DIGITS, GUESS, VERDICT, Request, requests
from auditor.review.policy import Decisions
from auditor.stats.scores import score
from auditor.store.folder import Store

# F1 is best if a relation is claimed from a chance of half the F1 that can be reached (Lipton et al. 2014). Learners
# are shy of rare relations, and gain from a lower one. Tuned on `docred`, `mixed` and SemEval (benchmarks/training.py).
OF_F1, FAINTEST = 0.2, 0.08
# The signals expect noise, and alone cannot tell that data is clean. So until this many relations have verdicts,
# a label must be this likely to be wrong before a guess takes it away.
FEWEST_VERDICTS, WITHOUT_VERDICTS = 30, 0.9


@dataclass(frozen=True)
class BestGuess:
    store: Store
    asked: dict[str, Request]  # the checked changes, and the guessed ones
    stands: np.ndarray  # [row] the chance that the input's label is right

    def probabilities(self, release: Release) -> pd.Series:
        """By id, of the label that the writer left in the example's place."""
        chances = pd.Series(self.stands, self.store.examples["id"].array, name=PROBABILITY)
        replaced = {
            each.id: self._chance(each.cause, each.gained) for each in release.differences if each.lost and each.gained
        }
        chances[list(replaced)] = list(replaced.values())
        return chances.round(DIGITS)

    def table(self, release: Release) -> pd.DataFrame:
        """The release's examples, or a document's facts, by their ids in the input, each with its probability."""
        store = self.store
        table = changed_examples(store.examples, release, store.negative)
        if store.dataset.has_documents:
            table = table[table["label"] != store.negative]
        chances, is_new = self.stands[table["row"]], table["cause"].notna()
        new = table.loc[is_new, ["cause", "label", "reversed"]].itertuples(index=False)
        chances[is_new] = [self._chance(cause, Directed(*relation)) for cause, *relation in new]
        examples = store.examples.iloc[table["row"]]
        listed = examples[["id"]].assign(label=table["label"].array, **document_columns(examples))
        return listed.assign(**{"reversed": table["reversed"].array, PROBABILITY: chances.round(DIGITS)})

    def _chance(self, cause: str, relation: Directed | None) -> float:
        """That a new label is right: 1 for a verdict's."""
        by, probability = self.asked[cause].ground_of(relation)
        return 1.0 if by == VERDICT else probability


def best_guess(decisions: Decisions, settled: Settled, *, drop_rejected: bool = True) -> BestGuess:
    """Guesses never override a verdict, a batch or a withdrawal."""
    store, listing, measured = decisions.store, Listing(decisions.store), settled.measured
    stands = 1 - listing.scores(decisions.taught())
    guesses = guessed_changes(listing.proposals, model_f1(store))
    is_left_out = measured.changes["kind"].isin({*settled.campaign.withdrawn, *measured.refuted})
    spoken_for = [*measured.passed["row"], *measured.changes["row"][is_left_out]]
    guesses = guesses[~guesses["row"].isin(spoken_for) & ~guesses["kind"].isin(settled.campaign.withdrawn)]
    # Batches from before 0.4 have no probabilities of their own.
    usual = settled.precision.share.estimate if settled.precision.share else np.nan
    changes = pd.concat([settled.changes.fillna({"probability": usual}), guesses.assign(by=GUESS)])
    said_wrong = listing.proposals.fitted.said_wrong
    stands[said_wrong.index] = 1 - said_wrong
    return BestGuess(store, requests(decisions, changes, drop_rejected=drop_rejected), stands)


def guessed_changes(proposals: Proposals, model_f1: float) -> pd.DataFrame:
    """A pair without a relation gets one at a low chance, since leaving it would teach a model to say nothing.

    `model_f1` is that of the audit's predictions, on the given labels.
    """
    judged = proposals.fitted.said_wrong.index
    is_tested = (~proposals.ranker.missing[judged]).sum() >= FEWEST_VERDICTS
    return likely_changes(
        proposals, removing=LIKELY if is_tested else WITHOUT_VERDICTS, filling=max(FAINTEST, OF_F1 * model_f1)
    )


def model_f1(store: Store) -> float:
    return score(store.examples["label"], guesses_of(store).table["prediction"], store.negative).f1


def refuse_test_split(store: Store) -> None:
    about, named = store.dataset, store.audited.origin.named
    if "test" not in splits_named(about.split):
        return
    dataset = f"{shlex.quote(named)} --split train" if named and about.training else "TRAINING_FILE"
    if about.training and (data := store.audited.origin.options.data):
        dataset += f" --data {shlex.quote(data)}"
    raise AuditorError(
        f"This audit is of a test split ({about.file}). Guessed labels are a model's opinions, so a test set with them "
        "would reward agreeing with that model. Audit the training split: "
        f"`auditor disagreements {dataset} --audit audit-train`."
    )


def changed_examples(examples: pd.DataFrame, release: Release, negative: str) -> pd.DataFrame:
    """What the writer left of `examples`, in order: `row`, `label`, `reversed`, and the `cause` of a new label."""
    rows = pd.Index(examples["id"]).get_indexer([each.id for each in release.differences]).tolist()
    differences = [(row, each) for row, each in zip(rows, release.differences, strict=True) if row >= 0]
    gains = [(row, *each.gained, each.cause) for row, each in differences if each.gained]
    gained = pd.DataFrame(gains, columns=["row", "label", "reversed", "cause"]).astype({"row": int, "reversed": bool})
    kept = examples[["label"]].reset_index(drop=True).reset_index(names="row").assign(reversed=False)
    is_gone = kept["row"].isin([row for row, each in differences if each.lost])
    filled = gained["row"].where(~gained["reversed"], reverse_rows(examples)[gained["row"]])
    is_gone |= kept["row"].isin(filled.mask(filled < 0, gained["row"])) & (kept["label"] == negative)
    return pd.concat([kept[~is_gone], gained]).sort_values("row", kind="stable", ignore_index=True)
