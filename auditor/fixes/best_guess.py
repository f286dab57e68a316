"""A release for training: verdicts, then batches, then guesses, and each label's probability."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.corpus.differences import Effect
from auditor.corpus.examples import document_columns, swapped
from auditor.corpus.matching import contents
from auditor.corpus.parts import splits_named
from auditor.corpus.releases import PROBABILITY
from auditor.errors import AuditorError
from auditor.fixes.batches import Settled
from auditor.fixes.changes import GUESS, VERDICT, Request, requested
from auditor.fixes.guesses import Guesser, Guesses
from auditor.fixes.outlook import Surveyor
from auditor.predictions.current import predictions_of
from auditor.review.policy import Decisions
from auditor.signals.listing import Listing
from auditor.stats.scores import score
from auditor.store.folder import Store

DIGITS = 3


@dataclass(frozen=True)
class BestGuess:
    decisions: Decisions
    settled: Settled
    asked: dict[str, Request]  # the checked changes, and the guessed ones
    guesses: Guesses

    def probabilities(self, effect: Effect) -> pd.Series:
        """By id, of the label that the writer left in the example's place."""
        ids, made = self.decisions.store.examples["id"], self._made(effect)
        chances = pd.Series(self._standing(), ids.array, name=PROBABILITY)
        replaced = {each.id: made[each.cause] for each in effect.differences if each.lost and each.gained}
        chances[list(replaced)] = list(replaced.values())
        return chances.round(DIGITS)

    def table(self, effect: Effect) -> pd.DataFrame:
        """The release's examples by their ids in the input, each with its label and that label's probability."""
        store, made = self.decisions.store, self._made(effect)
        examples = store.examples[["id", "label"]].assign(**document_columns(store.examples))
        table = changed_examples(store.examples, effect, store.negative)
        chances = table["cause"].map(made).fillna(pd.Series(self._standing()[table["row"]], table.index))
        listed = examples.iloc[table["row"]].assign(label=table["label"].array, reversed=table["reversed"].array)
        return listed.assign(**{PROBABILITY: chances.astype(float).round(DIGITS).array})

    def _standing(self) -> np.ndarray:
        """[row] the chance that the input's label is right."""
        chances = self.guesses.stands.copy()
        chances[self.settled.changes.query("not adds")["row"]] = self.settled.likely_wrong_share
        for each in self.decisions.values():
            if each.wrong is not None:
                chances[each.row] = float(not each.wrong)
        return chances

    def _made(self, effect: Effect) -> dict[str, float]:
        """By the id that caused a change, the chance that it is right."""
        changes, in_bulk = self.guesses.changes, 1 - self.settled.likely_wrong_share
        guessed = dict(zip(changes["id"], changes["probability"], strict=True))
        causes = {each.cause: self.asked[each.cause].by for each in effect.differences}
        return {id: 1.0 if by == VERDICT else guessed.get(id, in_bulk) for id, by in causes.items()}


def best_guess(decisions: Decisions, settled: Settled, checked: Mapping[str, Request]) -> BestGuess:
    store = decisions.store
    listing, taught = Listing(store), decisions.taught()
    surveyor = Surveyor(listing.ranker, listing.relations)
    may_change = ~_is_spoken_for(decisions, settled)
    if withdrawn := settled.campaign.withdrawn:
        # A withdrawal is of a kind of change, so it also covers the examples that would have joined its batch.
        outlook, _ = surveyor.look_ahead(settled.trial, taught, np.empty(0, int), withdrawn, np.random.default_rng(0))
        may_change &= outlook.may_change
    guesses = Guesser(surveyor, taught, settled.trial.repeats.expected_rate).guesses(may_change, model_f1(store))
    return BestGuess(decisions, settled, {**requested(guesses.changes.assign(by=GUESS)), **checked}, guesses)


def model_f1(store: Store) -> float:
    return score(store.examples["label"], predictions_of(store).table["prediction"], store.negative).f1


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


def changed_examples(examples: pd.DataFrame, effect: Effect, negative: str) -> pd.DataFrame:
    """What the writer left of `examples`, in order: `row`, `label`, `reversed`, and the `cause` of a new label."""
    rows = pd.Index(examples["id"]).get_indexer([each.id for each in effect.differences]).tolist()
    differences = [(row, each) for row, each in zip(rows, effect.differences, strict=True) if row >= 0]
    gains = [(row, *each.gained, each.cause) for row, each in differences if each.gained]
    gained = pd.DataFrame(gains, columns=["row", "label", "reversed", "cause"]).astype({"row": int, "reversed": bool})
    kept = examples[["label"]].reset_index(drop=True).reset_index(names="row").assign(reversed=False)
    is_gone = kept["row"].isin([row for row, each in differences if each.lost])
    is_gone |= kept["row"].isin(gained["row"]) & (kept["label"] == negative)
    return pd.concat([kept[~is_gone], gained]).sort_values("row", kind="stable", ignore_index=True)


def _is_spoken_for(decisions: Decisions, settled: Settled) -> np.ndarray:
    """[row] a verdict or a batch, withdrawn or not, is about its pair. One on the reverse pair may name it too."""
    examples, proposed = decisions.store.examples, settled.proposed
    rows = [each.row for each in decisions.values()]
    rows += proposed["row"][proposed["is_accepted"] | proposed["batch"].isin(settled.campaign.withdrawn)].tolist()
    turned = [
        each.row
        for each in decisions.values()
        if any(one.reversed for one in (*each.facts.holds, *each.facts.rejected))
    ]
    turned += settled.changes.query("swap")["row"].tolist()
    if not decisions.store.dataset.has_text:
        return np.isin(np.arange(len(examples)), rows)
    pairs = contents(examples)["pair"].to_numpy()
    return np.isin(pairs, pairs[rows]) | np.isin(pairs, contents(swapped(examples.iloc[turned]))["pair"])
