"""Sheets: examples with a column for verdicts, as they are handed out and as they come back."""

import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed, document_columns, marked_sentence
from auditor.errors import AuditorError, some
from auditor.files.digests import digest
from auditor.files.ids import confusable_ids, unknown_id
from auditor.files.records import column_name
from auditor.files.sources import Source
from auditor.files.tables import read_table, text_column
from auditor.review import label_studio
from auditor.review.answers import Answers, BadAnswer, audit_answers, in_words, renamed
from auditor.review.pairs import other_labels
from auditor.review.policy import Decisions
from auditor.review.questions import GUESSED, GUESSED_REVERSE, Questions
from auditor.review.sheet_claims import COLUMNS, claim_columns, yes_or_no
from auditor.store.contents import RecordedFiles
from auditor.store.folder import Store
from auditor.store.ledger import ASKED, HUMAN, SHEET, SHOWN, SOURCES, Judgement, Verdict
from auditor.store.samples import CATEGORY, ESTIMATE, read_samples
from auditor.store.versions import earlier_examples, new_names, versions

FIELDS = (
    "id",
    "verdict",
    "label",
    "prediction",
    "sentence",
    "fingerprint",
    "reviewer",
    "note",
    "source",
    "standing",
    "look",
    "claim",
    "asks",
)
RECORDED = "recorded: "  # before what is already decided, so that it is never taken for a second opinion
REVISED, RULING, REPLACED_RULING, REWORDED = "revised", "ruling", "replaced ruling", "wording turned"
FOR_THE_REVIEWER = ["sentence", "claim", "verdict", "note", "guideline"]
CHOICES = ["yes", "no", "unsure", "bad-span"]
IN_MEMORY = "a table"
REPORTED = {"label_name", "pieces"}  # columns of the examples in a JSON report


def as_sheet(
    decisions: Decisions,
    table: pd.DataFrame,
    again: Collection[str] = (),
    *,
    follow_ups: Mapping[str, Directed] | None = None,
    blind: bool = False,
) -> pd.DataFrame:
    """`table` has `id` and `sentence`, as `Listing.rows` gives them. Rows show their verdicts, unless asked `again`.

    Each row's `look` names its question, so an answer counts once, however often the row is recorded. A `blind` sheet
    only shows that a row has a verdict. Its label and prediction come last, for programs, and xlsx hides them.
    """
    store, ids = decisions.store, table["id"].tolist()
    shown = decisions.reviewed.keys() - set(again)
    known = {id: RECORDED + ("…" if blind else in_words(decisions[id].judgement, decisions[id].label)) for id in shown}
    looks = [(SHOWN if id in shown else ASKED) + decisions.next_look(id) for id in ids]
    sheet = table.reset_index(drop=True).assign(fingerprint=store.dataset.fingerprint, look=pd.array(looks, "str"))
    sheet = sheet.assign(verdict=sheet["id"].map(known).astype("str").fillna(""), note="", **dict.fromkeys(COLUMNS, ""))
    if store.dataset.has_text:
        # An example that is asked once more gets the one claim that settles its label.
        settling = {id: Directed(each.label) for id, each in decisions.items() if id not in shown}
        sheet[COLUMNS] = claim_columns(Questions(store), sheet, settling | dict(follow_ups or {}))
    of_documents = document_columns(store.examples.iloc[store.rows_of(ids)])
    sheet = sheet.assign(**{name: cells.array for name, cells in of_documents.items()})
    before = [] if blind else table.columns[: table.columns.get_loc("sentence")]
    first = list(dict.fromkeys(["id", *of_documents, *before, *FOR_THE_REVIEWER, *table.filter(["wikidata"])]))
    ours = ["fingerprint", "look", "asks"]
    rest = [name for name in table if name not in first and not (blind and name == "prediction_name")]
    sheet = sheet[[*first, *ours, *rest] if blind else [*first, *rest, *ours]]
    sheet.attrs = {"choices": {"verdict": CHOICES}, "hidden": [*ours, *rest] if blind else ours}
    return sheet


@dataclass(frozen=True)
class Sheet:
    name: str  # for messages
    origin: str
    rows: pd.DataFrame  # FIELDS as text, by row number
    saved: float  # when
    is_ranked: bool  # a list of suspects, which chance did not choose
    recorded: int  # rows that only repeat what was decided when the sheet was written

    @property
    def filled(self) -> pd.DataFrame:
        return self.rows[(self.rows["verdict"] != "") | (self.rows["note"] != "")]

    @property
    def stamp(self) -> str:
        """With the time, since another reviewer or a second look may say just the same in the same file."""
        return digest(self.saved, self.filled.to_csv())


def recorded_files(store: Store) -> dict[str, str]:
    return store.state.or_default(RecordedFiles).stamps


def is_recorded(store: Store, sheet: Sheet) -> bool:
    return recorded_files(store).get(sheet.origin) == sheet.stamp


def open_sheet(given: Path | pd.DataFrame) -> Sheet:
    if isinstance(given, pd.DataFrame):
        name, origin, table = "The verdicts", IN_MEMORY, given.rename(columns=column_name)
        table = table.loc[:, ~table.columns.duplicated(keep="last")]
        if not {"id", "verdict"} <= set(table.columns):
            raise AuditorError("The verdicts need the columns `id` and `verdict`.")
    else:
        name, origin, exported = str(given), str(given.resolve()), label_studio.read_export(Source(given))
        table = read_table(Source(given), "id", "verdict") if exported is None else exported
    if set(table.columns) >= REPORTED:
        raise AuditorError(f"{name} is a report, which only repeats verdicts. `auditor verdicts --output` lists them.")
    table = label_studio.from_flat_export(table, name)
    rows = pd.DataFrame({field: text_column(table, field) for field in FIELDS})
    is_old = rows["verdict"].str.casefold().str.startswith(RECORDED.strip())
    recorded = int((is_old & (rows["note"] == "")).sum())
    rows["verdict"] = rows["verdict"].mask(is_old, "")
    rows["look"] = rows["look"].where(rows["look"].str.fullmatch(f"[{ASKED}{SHOWN}][0-9a-f]{{8}}"), "")
    rows = rows[~rows["standing"].isin([REVISED, REPLACED_RULING, REWORDED])]  # the history in a `verdicts --output`
    return Sheet(
        name,
        origin,
        rows,
        given.stat().st_mtime if isinstance(given, Path) else time.time(),
        {"score", "reason"} <= set(table.columns),
        recorded,
    )


def sheet_verdicts(store: Store, sheet: Sheet, given: Verdict) -> list[Verdict]:
    """`given` has the reviewer, source and so on for rows that do not name their own. Any bad row raises."""
    filled, answers, names = sheet.filled, audit_answers(store), new_names(store)
    located = _located(store, sheet)
    is_current = located["version"].eq("").all()
    through = _sample_kinds(store, set(sheet.rows["id"]) - {""}) if is_current and not sheet.is_ranked else ()
    confusable = confusable_ids(store.examples["id"])
    verdicts: dict[tuple[object, ...], Verdict] = {}
    problems, questions = [], cache(lambda: Questions(store))
    examples = store.examples.iloc[located["row"]].itertuples()
    labels_beside = other_labels(store, set(store.examples["id"].iloc[located["row"]]))
    for row, then, example in zip(filled.itertuples(), located.itertuples(), examples, strict=True):
        try:
            if not then.label:
                raise BadAnswer(unknown_id(row.id))
            if row.label and row.label.casefold() != then.label.casefold():
                raise BadAnswer(
                    f"the label of {row.id} is {then.label}, not {row.label}. Put your answer under `verdict`"
                )
            look, queue = row.look, ""
            if answers.answers_claim(row.verdict, then.label, has_claim=bool(row.asks)):
                (judgement, look), queue = yes_or_no(questions(), row, then.row, then.label, sheet.saved), SHEET
            elif GUESSED in row.verdict or GUESSED_REVERSE in row.verdict:
                judgement = questions().task_judgement(then.row, row.verdict)
            else:
                judgement = _judgement(row, then.label, answers, labels_beside.get(then.row, ()))
            verdict = Verdict(
                example.id,
                row.reviewer or given.reviewer,
                judgement,
                row.note,
                through,
                given.adjudicates or row.standing.startswith(RULING),
                row.source if given.source == HUMAN and row.source in SOURCES else given.source,
                origin=sheet.origin,
                queue=queue,
                look=look,
            )
            if then.version:
                verdict = replace(verdict, judgement=verdict.judgement.restated(lambda each: renamed(each, names)))
            if then.row < 0:
                verdict = replace(
                    verdict, example=row.id, version=then.version, sentence=row.sentence, label=then.label
                )
            else:
                _check_sentence(row, example, row.id in confusable, bool(row.fingerprint) or "[H]" in row.sentence)
            if verdicts.setdefault((speaker(verdict), look), verdict).judgement != verdict.judgement:
                raise BadAnswer(f"{row.id} has another verdict on an earlier row. Keep one, or add a `reviewer` column")
        except BadAnswer as problem:
            problems.append(f"{sheet.name}, row {row.Index}: {problem}.".replace("?.", "?"))
    if problems:
        raise AuditorError(some(problems, most=10, separator="\n") + "\nNothing was recorded.")
    return list(verdicts.values())


def _located(store: Store, sheet: Sheet) -> pd.DataFrame:
    """For each filled row: its example's `row` now or -1, its `label` then, and its `version` if that is an old one."""
    ids, earlier = sheet.filled["id"].to_numpy(), versions(store)
    stated = sheet.filled["fingerprint"].str.casefold().to_numpy()
    if set(stated) - {"", store.dataset.fingerprint, *earlier}:
        raise AuditorError(
            f"{sheet.name} was written for another dataset or split than {store.folder}'s: the fingerprints differ. "
            "Pass that audit with --audit DIR."
        )
    rows = store.rows_of(ids.tolist())
    labels = np.where(rows < 0, "", store.examples["label"].iloc[rows].to_numpy(object))
    is_old = np.isin(stated, list(earlier.keys() - {store.dataset.fingerprint}))
    for version, replaced in earlier.items():
        own, unmarked = is_old & (stated == version), (stated == "") & (sheet.saved < replaced)
        if own.any() or unmarked.any():
            then = earlier_examples(store, version).reindex(ids).fillna({"row": -1, "label": ""})
            if (unmarked & (then["label"] != "") & ((then["row"] != rows) | (then["label"] != labels))).any():
                raise AuditorError(
                    f"{sheet.name} is older than the dataset's revision, in which its ids or their labels changed. Add "
                    f"a `fingerprint` column: {version} if it is for the old version, or {store.dataset.fingerprint}."
                )
            rows, labels = np.where(own, then["row"], rows).astype(int), np.where(own, then["label"], labels)
    return pd.DataFrame({"row": rows, "label": labels, "version": np.where(is_old, stated, "")})


def speaker(verdict: Verdict) -> tuple[object, ...]:
    """Equal for verdicts of which the later revises the earlier."""
    return (
        verdict.version,
        verdict.example,
        verdict.person,
        verdict.source,
        verdict.adjudicates,
        verdict.judgement.is_answer,
    )


def _judgement(row: Any, label: str, answers: Answers, labels_beside: Collection[str]) -> Judgement:
    """`label` rejects the prediction, unless that is another row's label, which is judged there."""
    if not row.verdict:
        return Judgement("note")
    is_spared = row.verdict.casefold() == "label" and row.prediction in labels_beside
    return answers.judgement(row.verdict, label, None if is_spared else row.prediction)


def _check_sentence(row: Any, example: Any, is_confusable: bool, is_ours: bool) -> None:
    if is_confusable and row.sentence != (marked_sentence(example).strip() or None):
        raise BadAnswer(
            f"a spreadsheet may have made the id {row.id!r} from another example's. "
            "Format the column as text, and keep the `sentence` column"
        )
    if is_ours and row.sentence and _letters(row.sentence) != _letters(marked_sentence(example)):
        raise BadAnswer(f"the sentence is not that of {row.id}. Was one column sorted alone?")


def _letters(sentence: str) -> str:
    """What survives a spreadsheet, which may change the encoding, the quotes and the length."""
    return re.sub("[^a-z0-9]", "", normalize("NFC", sentence).encode("ascii", "ignore").decode().lower())[:1000]


def _sample_kinds(store: Store, ids: set[str]) -> tuple[str, ...]:
    """The kinds of sample that a file's rows come from. Any list not drawn at random has rows that no sample has."""
    drawn: dict[str, set[str]] = {CATEGORY: set(), ESTIMATE: set()}
    for sample in read_samples(store.database):
        drawn[sample.kind].update(sample.examples)
    kinds = tuple(kind for kind, members in drawn.items() if ids <= members)
    return kinds or (tuple(drawn) if ids <= set.union(*drawn.values()) else ())
