"""`fix`: its settings, and its rounds of questions.

The rounds first teach the model of claims. Then the list of changes is frozen, and one random sample measures it. What
is left of the budget goes to second looks, and last to single suspects.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import replace

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError, counted, some
from auditor.fixes import planning
from auditor.fixes.batches import Settled, settle
from auditor.fixes.kinds import Kind
from auditor.fixes.listing import in_batches, likely_changes
from auditor.fixes.stored import Ask, Campaign, promised_precision, save_list, started
from auditor.ranking.proposals import Proposals
from auditor.ranking.suspects import Listing
from auditor.review.habits import remember_questions, sure_questions
from auditor.review.policy import Decisions
from auditor.review.second_looks import SampleLooks, ask_again
from auditor.review.sheets import as_sheet
from auditor.signals.reading import finish_ranking, is_ranked
from auditor.stats.designs import review_order
from auditor.store.folder import Store
from auditor.store.samples import ESTIMATE, Sample, insert_sample, packed, read_samples

LEAST_PRECISION = 0.5
AHEAD = 5  # answers, which last longer than drawing a round does
WORTH_ASKING = 0.3  # the confidence from which a relation that is not listed gets its own row in a sheet
FEWEST_FOR_A_LIST = 2 * planning.SMALLEST_SAMPLE  # answers; fewer go to single suspects


@dataclass(frozen=True)
class Fixing:
    sheet: pd.DataFrame  # the open round's examples that await an answer
    settled: Settled

    @property
    def to_review(self) -> int:
        return len(self.sheet)

    @property
    def caveat(self) -> str:
        return self.settled.decisions.caveat

    def as_dict(self) -> dict[str, Any]:
        """What `fix --json` prints."""
        settled, precision = self.settled, self.settled.precision
        return msgspec.to_builtins(
            {
                "to_review": self.to_review,
                "reviewed": settled.reviewed,
                "budget": settled.campaign.budget,
                "rounds": settled.campaign.rounds,
                "changes": precision.changes,
                **precision.as_dict(),
                "precision": settled.measured.promised or None,
                "cut": settled.measured.cut,
                "points": settled.measured.points,
                "advice": settled.advice,
                "batches": settled.batches,
                "caveat": self.caveat,
            }
        )

    def __repr__(self) -> str:
        settled = self.settled
        return (
            f"Fixing({settled.reviewed:,} of {settled.campaign.budget:,} reviews done, {self.to_review:,} to review, "
            f"{counted(settled.precision.changes, 'change')} accepted in batches)"
        )


def fix(store: Store, *, seed: int | None = None, **settings: Any) -> Fixing:
    """`choose`, and then the next round. Picking the cut, or withdrawing or restoring a batch, spends nothing."""
    with store.changing():
        choose(store, **settings)
        if settings.get("cut") is None and not (settings.get("withdraw") or settings.get("restore")):
            draw_round(store, seed)
    return fixing_state(store)


def fixing_state(store: Store) -> Fixing:
    """Looking spends nothing, and changes nothing."""
    settled = settle(Decisions(store))
    return Fixing(_sheet(settled), settled)


def choose(
    store: Store,
    *,
    reviews: int | None = None,
    precision: float | None = None,
    cut: int | None = None,
    withdraw: Collection[str] = (),
    restore: Collection[str] = (),
) -> None:
    """Changes the settings, and draws nothing. What is not given stays as it was."""
    if reviews is not None and reviews < 0:
        raise AuditorError("--reviews is the budget of all rounds together, and cannot be negative.")
    if precision and not LEAST_PRECISION <= precision < 1:
        raise AuditorError(
            f"--precision is a share from {LEAST_PRECISION} to under 1, such as 0.9, or 0 to promise none. "
            "No sample shows 1."
        )
    with store.changing():
        settled = settle(Decisions(store))
        campaign = settled.campaign if started(store) else Campaign()
        campaign = replace(campaign, withdrawn=_withdrawn(settled, withdraw, restore))
        if precision is not None:
            campaign = replace(campaign, precision=precision)
        if reviews is not None:
            campaign = replace(campaign, budget=max(reviews, campaign.asked))
        store.state.put(campaign)
        if cut is not None:
            settle(settled.decisions).pick(cut)


def draw_round(store: Store, seed: int | None = None) -> None:
    """Unless one is open or the budget is spent. Without a `seed`, nobody can foresee the draws."""
    with store.changing():
        settled = settle(Decisions(store))
        if not is_round_due(settled):
            return
        finish_ranking(store)
        store.state.put(_Round(settled, seed).drawn())


def draw_ahead(store: Store, seed: int | None = None, *, hurries: bool = False) -> None:
    """As `draw_round`, for a reviewer who must not wait: before the last few answers, and on a rough ranking.

    The list of changes and its sample wait until the ranking is finished, unless the reviewer `hurries`.
    """
    with store.changing():
        settled = settle(Decisions(store))
        is_teaching = settled.campaign.asked < teaching_answers(settled)
        if is_round_due(settled, AHEAD) and (is_teaching or hurries or is_ranked(store)):
            store.state.put(_Round(settled, seed).drawn())


def is_round_due(settled: Settled, unanswered: int = 0) -> bool:
    return settled.campaign.asked < settled.campaign.budget and len(settled.waiting) <= unanswered


def teaching_share(budget: int, *, promises: bool) -> int:
    """How many of a list's answers teach, unless single suspects turn out to be quicker. The others measure."""
    return budget - planning.measuring_share(budget, promises) if budget >= FEWEST_FOR_A_LIST else budget


def teaching_answers(settled: Settled) -> int:
    """How many of the budget's answers come before the newest list's sample. Until that is drawn, as planned."""
    campaign, sample = settled.campaign, settled.sample
    if sample and campaign.frozen_for and not _starts_a_list(campaign):
        drawn = set(sample.examples)
        return campaign.asked - len(list(dropwhile(lambda ask: ask.id not in drawn, campaign.asks)))
    since = campaign.asked if campaign.frozen_for else campaign.teaching_since
    planned = since + teaching_share(campaign.budget - since, promises=bool(promised_precision(settled.store)))
    return planned if campaign.asked <= planned else campaign.budget


def _starts_a_list(campaign: Campaign) -> bool:
    """Whether enough answers have been added since the list was frozen to teach again."""
    return bool(campaign.frozen_for) and campaign.budget - campaign.frozen_for >= FEWEST_FOR_A_LIST


class _Round:
    def __init__(self, settled: Settled, seed: int | None) -> None:
        self.settled, self.store, self.campaign = settled, settled.store, settled.campaign
        self.random = np.random.default_rng(seed if seed is None else [seed, self.campaign.asked])
        # Questions that are still open count as reviewed, so that none is drawn twice.
        self.open = self.store.rows_of([ask.id for ask in settled.waiting]).tolist()
        self.fitted = Listing(self.store).fitted(settled.decisions.taught().passing_over(self.open))
        self.proposals, self.changes = Proposals(self.fitted), settled.measured.changes
        self.left, self.promises = self.campaign.budget - self.campaign.asked, bool(settled.measured.promised)

    def drawn(self) -> Campaign:
        """The campaign with its new round. If every example has been reviewed, its budget is spent."""
        rows = self._asked_again()[: self.left] or self._new_rows()
        if not rows:
            return replace(self.campaign, budget=self.campaign.asked)
        remember_questions(self.store, rows, self.fitted)
        ids, offered = self.store.examples["id"].iloc[rows].tolist(), self._offered(rows)
        ask_again(self.settled.decisions, ids)
        asks = tuple(
            Ask(id, self.settled.decisions.next_look(id), *offered[row]) for id, row in zip(ids, rows, strict=True)
        )
        campaign = self.campaign
        return replace(
            campaign, asks=campaign.asks + asks, asked=campaign.asked + len(asks), rounds=campaign.rounds + 1
        )

    def _asked_again(self) -> list[int]:
        decisions, sample = self.settled.decisions, self.settled.measured.sample
        slips = [last.example for _, last in SampleLooks(decisions, sample.sample).doubted] if sample else []
        rows = self.store.rows_of(sorted(decisions.habits.to_ask) or slips)
        return self.random.permutation(rows[~np.isin(rows, self.open)]).tolist()

    def _new_rows(self) -> list[int]:
        campaign = self.campaign
        if _starts_a_list(campaign):
            self.campaign = campaign = replace(campaign, teaching_since=campaign.asked, frozen_for=0)
        budget = campaign.budget - campaign.teaching_since
        if campaign.frozen_for or budget < FEWEST_FOR_A_LIST or self.left < planning.SMALLEST_ROUND:
            count = self.left if is_ranked(self.store) else min(self.left, planning.SMALLEST_ROUND)
            return planning.likeliest_errors(self.fitted, count, besides=self.settled.measured.passed["row"].tolist())
        if not (rows := planning.teaching_round(self.proposals, budget, self.left, promises=self.promises)):
            return self._frozen()
        first = sure_questions(self.fitted, self.random) if self.settled.decisions.habits.is_monotonous else []
        return list(dict.fromkeys([*first, *self.random.permutation(rows).tolist()]))[: len(rows)]

    def _frozen(self) -> list[int]:
        """Stores the list and its sample, and returns the sample's rows. What was accepted before stays so."""
        store, (earlier, accepted) = self.store, self.settled.as_accepted()
        new = likely_changes(self.proposals)
        new = in_batches(new[~new["row"].isin(earlier["row"])], store.negative, self.campaign.withdrawn)
        changes = pd.concat([earlier, planning.with_bands(new).assign(were_drawn=False)], ignore_index=True)
        if self.fitted.is_reviewed.all():
            return []
        strata, design = planning.sample_design(self.fitted, changes, self.settled.measured.promised)
        rows = review_order(strata, design, int(self.random.integers(2**32)), round(planning.FIRST_LOOKS * self.left))
        seed = min([0, *(each.seed for each in read_samples(store.database, ESTIMATE))]) - 1
        ids = store.examples["id"].iloc[rows].tolist()
        sample = Sample(ESTIMATE, seed, ids, sizes=[len(ids)], design=design, packed_strata=packed(strata))
        store.state.change(lambda connection: insert_sample(connection, sample))
        self.changes = changes.assign(were_drawn=changes["were_drawn"] | changes["row"].isin(rows))
        save_list(store, self.changes, accepted, seed)
        self.campaign = replace(self.campaign, frozen_for=self.campaign.budget)
        return rows.tolist()

    def _offered(self, rows: list[int]) -> dict[int, tuple[tuple[Directed, ...], tuple[Directed, ...]]]:
        """What the list would give each row, or else its likeliest relation, and which of those are `Ask.likely`.

        A document's pair may have several.
        """
        listed = self.changes[self.changes["row"].isin(rows) & (self.changes["new"] != "")]
        likely = self.proposals.of(np.array(rows)).rename(columns={"label": "new"})
        likely = likely.groupby("row").head(2 if self.fitted.ranker.in_documents else 1)
        offered = pd.concat([listed.assign(confidence=1), likely]).drop_duplicates(["row", "new", "reversed"])

        def of(row: int, least: float) -> tuple[Directed, ...]:
            own = offered[(offered["row"] == row) & (offered["confidence"] >= least)]
            return tuple(map(Directed, own["new"].tolist(), own["reversed"].tolist()))

        return {row: (of(row, 0), of(row, WORTH_ASKING)) for row in rows}


def _sheet(settled: Settled) -> pd.DataFrame:
    """`suggestion` is the relation that we would give it. `prediction` repeats it, so that that answer confirms it."""
    listing, waiting = Listing(settled.store), settled.waiting
    table = listing.rows(settled.store.rows_of([ask.id for ask in waiting]))
    follow_ups = {ask.id: claim for ask in waiting if (claim := settled.follow_up(ask))}
    offered = {ask.id: str(ask.offered[0]) for ask in waiting if ask.offered}
    offered |= {ask.id: str(follow_ups[ask.id]) for ask in waiting if follow_ups.get(ask.id) in ask.offered}
    suggestions = table["id"].map(offered).astype("str").fillna(table["prediction"])
    table = table.assign(prediction=suggestions, suggestion=suggestions)
    # A second look shows neither the first answer nor that there was one.
    return as_sheet(settled.decisions, table, again=table["id"], follow_ups=follow_ups, blind=True)


def _withdrawn(settled: Settled, withdraw: Collection[str], restore: Collection[str]) -> tuple[Kind, ...]:
    withdrawn = settled.campaign.withdrawn
    if not (withdraw or restore):
        return withdrawn
    names, accepted = settled.names, [batch.name for batch in settled.batches if batch.status == "accepted"]
    out = {_named(each, list(dict.fromkeys(names.values())), "batch", accepted) for each in withdraw}
    out |= {names[kind] for kind in withdrawn}
    out -= {_named(each, sorted(out), "withdrawn batch") for each in restore}
    return tuple(kind for kind, name in names.items() if name in out)


def _named(typed: str, names: Collection[str], kind: str, preferred: Collection[str] = ()) -> str:
    """A name, or words that only one name has, or only one of the `preferred`."""
    words = _words(typed)
    found = [typed] if typed in names else [name for name in names if words and words <= _words(name)]
    if len(best := [name for name in found if name in preferred] or found) == 1:
        return best[0]
    choices = f"Choose from: {some(found or list(names), most=20, separator='; ')}." if names else "There is none."
    raise AuditorError(f"{typed!r} does not name one {kind}. {choices}")


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))
