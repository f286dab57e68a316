"""Adding a sheet's verdicts to the ledger, taking them back, and listing them all."""

import getpass
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from auditor.corpus.examples import document_columns, marked_sentence
from auditor.errors import AuditorError
from auditor.review.answers import in_words
from auditor.review.claims import CONFLICT, contradict, opinion
from auditor.review.policy import Decisions
from auditor.review.second_looks import awaiting_a_look
from auditor.review.sheets import (
    REPLACED_RULING,
    REVISED,
    RULING,
    RecordedFiles,
    is_recorded,
    open_sheet,
    recorded_files,
    sheet_verdicts,
    speaker,
)
from auditor.store.folder import Store
from auditor.store.ledger import HUMAN, SOURCES, Facts, Verdict, add_verdicts, withdraw_verdicts

SET_ASIDE = ", set aside"
LISTED = ["id", "label", "sentence", "verdict", "reviewer", "source", "note", "standing", "created", "fingerprint"]


@dataclass(frozen=True)
class Recorded:
    added: int
    unchanged: int
    empty: int
    revised: int  # among the added: those that differ from the same reviewer's earlier verdict
    overruled: int  # among the added: opinions that differ from a ruling, which stands
    rulings_replaced: int
    set_aside: int  # among the added: those for examples that a revision has changed or removed
    outdated: int  # among the unchanged: rows that were recorded from this file before, and revised since
    conflicts: int  # examples that await a ruling
    second_looks: int  # examples of the error-rate sample that await another answer


@dataclass(frozen=True)
class Undone:
    origin: str
    verdicts: int
    reviewers: list[str]


def default_reviewer() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "reviewer"


def record_sheet(
    store: Store,
    given: Path | pd.DataFrame,
    reviewer: str | None,
    last_round: Callable[[Decisions], tuple[set[str], set[str]]],
    *,
    source: str,
    adjudicates: bool,
) -> Recorded:
    """A file with a bad row changes nothing, and nor does one that is recorded a second time.

    `last_round` gives the ids that `fix` last asked about, and those of them that await an answer.
    """
    if source not in SOURCES:
        raise AuditorError(f"--source is one of {', '.join(SOURCES)}.")
    name = (reviewer or "").strip() or (default_reviewer() if source == HUMAN else source)
    sheet, decisions = open_sheet(given), Decisions(store)
    verdicts = sheet_verdicts(store, sheet, Verdict("", name, Facts(), adjudicates=adjudicates, source=source))
    counts: Counter[str] = Counter()
    new, repeated = (
        [],
        set() if is_recorded(store, sheet) else _second_looks(decisions, verdicts, *last_round(decisions)),
    )
    for verdict in verdicts:
        earlier = [
            each for each in decisions.history(verdict.example, verdict.version) if speaker(each) == speaker(verdict)
        ]
        if verdict.example in repeated and verdict.facts.is_answer and not verdict.version:
            new.append(_after(earlier[-1], verdict, store.negative) if earlier else verdict)
            continue
        from_here = [each for each in earlier if each.origin == verdict.origin]
        if earlier[1:] and earlier[-1] in from_here:
            # This may be the row that gave the last look, which then took in the answer before it.
            again = _after(earlier[-2], verdict, store.negative)
            verdict = again if again.facts == earlier[-1].facts else verdict
        if earlier and _repeats(verdict, earlier[-1]) and _is_current(earlier[-1], verdict, decisions):
            continue
        if from_here and from_here[-1].facts == verdict.facts and not _is_current(from_here[-1], verdict, decisions):
            counts["outdated"] += 1
            continue
        new.append(verdict)
        counts["revised"] += bool(earlier) and earlier[-1].facts != verdict.facts
        counts["set_aside"] += bool(verdict.version)
        ruling = decisions[verdict.example].ruling if verdict.example in decisions and not verdict.version else None
        if ruling and verdict.source == ruling.source and contradict(ruling.facts, verdict.facts, store.negative):
            counts["rulings_replaced" if verdict.adjudicates else "overruled"] += 1
    add_verdicts(store, new)
    store.state.put(RecordedFiles({**recorded_files(store), sheet.origin: sheet.stamp}))
    decisions.refresh()
    return Recorded(
        added=len(new),
        unchanged=len(verdicts) - len(new) + sheet.recorded,
        empty=len(sheet.rows) - len(sheet.filled) - sheet.recorded,
        conflicts=sum(each.facts == CONFLICT and not each.is_shared for each in decisions.values()),
        second_looks=len(awaiting_a_look(decisions)),
        **{name: counts[name] for name in ("revised", "overruled", "rulings_replaced", "set_aside", "outdated")},
    )


def _second_looks(decisions: Decisions, verdicts: list[Verdict], asked: set[str], waiting: set[str]) -> set[str]:
    """The ids whose answer counts again even if it is the same, where the table is not one that was recorded before.

    It is new if it answers a first question of the open round, or nothing but what was last asked.
    """
    answers = {each.example: each for each in verdicts if each.facts.is_answer}
    if any(each.source not in decisions.sources or each.adjudicates for each in answers.values()):
        return set()
    answered, due = answers.keys() & decisions.keys(), waiting | awaiting_a_look(decisions)
    is_new = (answers.keys() - answered) & waiting or answered <= asked | due
    return answered & due if is_new else set()


def _after(earlier: Verdict, look: Verdict, negative: str) -> Verdict:
    return replace(look, note=look.note or earlier.note)


def _repeats(verdict: Verdict, earlier: Verdict) -> bool:
    adds = set(verdict.through) - set(earlier.through) or verdict.note not in ("", earlier.note)
    return verdict.facts == earlier.facts and not adds


def _is_current(earlier: Verdict, verdict: Verdict, decisions: Decisions) -> bool:
    """Whether no different answer has taken the place of `earlier`."""
    return _last_word(earlier, decisions).facts == verdict.facts


def _last_word(verdict: Verdict, decisions: Decisions) -> Verdict:
    """The verdict itself, or what replaced it: its reviewer's revision, or for a ruling, anyone's later one."""
    history = decisions.history(verdict.example, verdict.version)
    if verdict.adjudicates and verdict.facts.is_answer:
        later = [each for each in history if each.adjudicates and each.source == verdict.source]
        later = [each for each in later if each.facts.is_answer and each.facts.status != "unsure"]
    else:
        later = [each for each in history if speaker(each) == speaker(verdict)]
    return later[-1] if later else verdict


def undo_last_sheet(store: Store) -> Undone:
    """Verdicts from the review page and from `judge` are in no sheet."""
    recorded = [verdict for verdict in Decisions(store).verdicts.values() if verdict.origin]
    if not recorded:
        raise AuditorError("No recorded file is left to undo. The review page undoes its own verdicts.")
    last = [verdict for verdict in recorded if verdict.recording == recorded[-1].recording]
    withdraw_verdicts(store.database, [verdict.id for verdict in last])
    others = {origin: stamp for origin, stamp in recorded_files(store).items() if origin != last[0].origin}
    store.state.put(RecordedFiles(others))
    return Undone(last[0].origin, len(last), sorted({verdict.reviewer for verdict in last}))


def verdict_table(store: Store) -> pd.DataFrame:
    """Every verdict and note that is not withdrawn, oldest first. `auditor verdicts` reads it back."""
    decisions = Decisions(store)
    verdicts = [verdict for verdict in decisions.verdicts.values() if verdict.facts.status != "unanswered"]
    examples = store.examples.iloc[store.rows_of([verdict.example for verdict in verdicts])]
    rows = []
    for each, example in zip(verdicts, examples.itertuples(), strict=True):
        label, sentence = (each.label, each.sentence) if each.version else (example.label, marked_sentence(example))
        so_far = [one for one in decisions.history(each.example, each.version) if one.id <= each.id]
        facts = opinion((one for one in so_far if speaker(one) == speaker(each)), label, store.negative).facts
        said = in_words(facts, label), each.reviewer, each.source, each.note, standing(each, decisions)
        rows.append((each.example, label, sentence, *said, each.created, each.version or store.dataset.fingerprint))
    table, of_documents = pd.DataFrame(rows, columns=LISTED, dtype="str"), document_columns(examples)
    is_present = [not each.version for each in verdicts]
    for place, name in enumerate(of_documents, 1):
        table.insert(place, name, of_documents[name].where(is_present, "").array)
    return table


def standing(verdict: Verdict, decisions: Decisions) -> str:
    if _last_word(verdict, decisions) is not verdict:
        return REPLACED_RULING if verdict.adjudicates else REVISED
    if verdict.adjudicates:
        return RULING + SET_ASIDE if verdict.version else RULING
    if verdict.version:
        return "set aside"
    if not verdict.facts.is_answer:
        return "note"
    if verdict.source not in decisions.sources:
        return "evidence"
    decision = decisions[verdict.example]
    return "ruled on" if decision.ruling else "disputed" if decision.facts == CONFLICT else "stands"
