"""Answers that are given by habit: a long stretch of one answer, which contradicts what was nearly certain beforehand.

No figure or change rests on such a stretch, and its surprising answers are asked again. The whole stretch is asked
again if half of those are taken back, or if its reviewer usually gives the expected answer elsewhere. Otherwise it
stands, since the model can be wrong, unless it still rejects many labels that are nearly sure to be right.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log

import numpy as np
import pandas as pd

from auditor.ranking.claims import Fitted
from auditor.store.contents import QUESTIONS
from auditor.store.folder import Store
from auditor.store.versions import locate, with_version

STRETCH, SURPRISES, ASKED_AGAIN = 30, 2, 6
MANY, USUALLY = 4, 0.8  # surprising answers in one stretch; the share of expected answers outside it
SURE, LEAST_DOUBTED = 0.95, 0.2


@dataclass
class Habits:
    """Sets of ids."""

    doubted: set[str] = field(default_factory=set)  # their answers count for nothing so far
    to_ask: set[str] = field(default_factory=set)  # among those
    replaced: set[str] = field(default_factory=set)  # their first answer was by habit, and they have had another
    is_monotonous: bool = False  # someone's latest answers are all the same, for half a stretch or more

    def __str__(self) -> str:
        if not self.doubted:
            return ""
        text = (
            f"{len(self.doubted):,} answers in a row were all the same, against what was nearly certain, so they may "
            "have been given by habit. No figure or change rests on them"
        )
        if self.to_ask:
            return f"{text} so far. Some will be asked again: read each one anew."
        return f"{text}. If they are meant, record them with `auditor verdicts SHEET --adjudicate`."


def expected_answers(fitted: Fitted) -> np.ndarray:
    """[row] 1 where the label is nearly sure to be wrong, 0 where it is nearly sure to be right, and else NaN.

    The model may already have learned from a habit. So the signals alone say which labels are sure to be wrong, and the
    least doubted of each kind count as right, however much it doubts them.
    """
    probability, missing = fitted.probability, fitted.ranker.missing
    expected = np.where(probability <= 1 - SURE, 0, np.nan)
    for kind in filter(np.any, (missing, ~missing)):
        low, high = np.quantile(probability[kind], [LEAST_DOUBTED, 1 - LEAST_DOUBTED])
        expected[kind & (probability <= low) & (probability < high)] = 0
    return np.where(fitted.ranker.prior >= log(SURE / (1 - SURE)), 1, expected)


def sure_questions(fitted: Fitted, random: np.random.Generator) -> list[int]:
    """A few unreviewed rows whose answers are nearly certain, and differ. They would show up a habit."""
    expected, missing = expected_answers(fitted), fitted.ranker.missing
    kinds = (expected == 0) & missing, (expected == 0) & ~missing, expected == 1
    drawn = (random.permutation(np.flatnonzero(kind & ~fitted.is_reviewed))[:SURPRISES] for kind in kinds)
    return np.concatenate(list(drawn)).tolist()


def remember_questions(store: Store, rows: np.ndarray | list[int], fitted: Fitted) -> None:
    """Call it as `rows` are handed out."""
    new = with_version(store, pd.DataFrame({"row": rows, "expected": expected_answers(fitted)[rows]}))
    store.state.put_table(QUESTIONS, pd.concat([store.state.table(QUESTIONS), new]))


def questions_asked(store: Store) -> pd.DataFrame:
    """`row` and `expected`, in the order in which each example was first asked about."""

    def read() -> pd.DataFrame:
        table = store.state.table(QUESTIONS)
        return (
            pd.DataFrame(columns=["row", "expected"]) if table is None else locate(store, table).drop_duplicates("row")
        )

    return store.kept(QUESTIONS, [QUESTIONS], read)


def find_habits(answers: pd.DataFrame) -> Habits:
    """`answers` has a row for each answered question, in order.

    Its columns are the `id`, the `person`, whether the label says that a relation is `missing`, the `expected` answer,
    how many `looks` it has had, and whether the `first` and the `last` found the label wrong.
    """
    habits = Habits()
    for _, own in answers.groupby("person"):
        runs = list(_runs(own, STRETCH // 2))
        habits.is_monotonous |= any(run.index[-1] == own.index[-1] for run in runs)
        for stretch in (run for run in runs if len(run) >= STRETCH):
            _examine(stretch, own.drop(stretch.index), habits)
    return habits


def _examine(stretch: pd.DataFrame, others: pd.DataFrame, habits: Habits) -> None:
    """Adds to `habits` what follows from one stretch. `others` are the rest of its reviewer's answers."""
    ids, looks, is_surprising = stretch["id"], stretch["looks"], stretch["expected"] == 1 - stretch["first"]
    is_repeated, is_kept = is_surprising & (looks > 1), stretch["last"] == stretch["first"]
    if is_surprising.sum() < SURPRISES:
        return
    if is_repeated.sum() < SURPRISES:
        habits.doubted.update(ids)
        habits.to_ask.update(ids[is_surprising & (looks == 1)].iloc[:ASKED_AGAIN])
        return
    alike = others[others["expected"].isin(stretch["expected"][is_surprising])]
    is_unusual = min(is_surprising.sum(), len(alike)) >= MANY and (alike["last"] == alike["expected"]).mean() >= USUALLY
    if is_unusual or is_kept[is_repeated].mean() <= 0.5:
        is_due = (looks == 1) | (is_surprising & is_kept & (looks == 2))  # the habit may have outlasted a second look
        habits.doubted.update(ids[is_due])
        habits.to_ask.update(ids[is_due])
        habits.replaced.update(ids[~is_due])
    if (is_surprising & is_kept & (stretch["expected"] == 0)).sum() >= MANY:
        habits.doubted.update(ids)


def _runs(answers: pd.DataFrame, shortest: int) -> Iterator[pd.DataFrame]:
    """Of the same word in a sheet, or of the same key on the page, where a yes rejects "no relation"."""
    for said in (answers["first"], answers["first"] == answers["missing"]):
        runs = (said != said.shift()).cumsum()
        sizes = runs.value_counts()
        yield from (answers[runs == run] for run in sizes.index[sizes >= shortest])
