"""Recording verdicts from a table or a Label Studio export. A file with a bad row changes nothing."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from auditor.corpus.examples import marked_sentence
from auditor.errors import AuditorError, some
from auditor.files.grids import column_name
from auditor.files.ids import confusable_ids, unknown_id
from auditor.files.sources import Source
from auditor.files.tables import read_table, text_column
from auditor.review import label_studio
from auditor.review.answers import BadAnswer, audit_answers
from auditor.review.policy import CONFLICT, judge
from auditor.store.folder import Store
from auditor.store.ledger import Verdict, add_verdicts, read_verdicts
from auditor.store.samples import read_samples

FIELDS = ("id", "verdict", "label", "prediction", "sentence", "fingerprint", "reviewer", "note")


@dataclass(frozen=True)
class Recorded:
    added: int
    unchanged: int
    revised: int  # among the added: those that differ from the same reviewer's earlier verdict
    empty: int
    conflicts: int  # examples that await a ruling


def record_verdicts(
    store: Store, given: Path | pd.DataFrame, reviewer: str, *, source: str, adjudicates: bool = False
) -> Recorded:
    """A row's own `reviewer` cell comes before `reviewer`."""
    if isinstance(given, pd.DataFrame):
        origin, table = "The verdicts", given.rename(columns=column_name)
        table = table.loc[:, ~table.columns.duplicated(keep="last")]
        if not {"id", "verdict"} <= set(table.columns):
            raise AuditorError("The verdicts need the columns `id` and `verdict`.")
    else:
        exported = label_studio.read_export(Source(given))
        origin, table = (str(given), read_table(Source(given), "id", "verdict") if exported is None else exported)
    rows = pd.DataFrame({name: text_column(table, name) for name in FIELDS})
    filled = rows[rows["verdict"] != ""]
    if set(filled["fingerprint"].str.casefold()) - {"", store.dataset["fingerprint"]}:
        raise AuditorError(
            f"{origin} was written for another dataset or split than {store.folder}'s: the fingerprints differ. "
            "Pass that audit with --audit DIR."
        )
    is_suspects_list = {"score", "reason"} <= set(table.columns)
    through = () if is_suspects_list else _sample_kinds(store, set(rows["id"]) - {""})
    answers = audit_answers(store)
    places = store.rows_of(filled["id"].tolist())
    confusable = confusable_ids(store.examples["id"])
    verdicts: dict[tuple[str, str], Verdict] = {}
    problems = []
    for row, place, example in zip(filled.itertuples(), places, store.examples.iloc[places].itertuples(), strict=True):
        try:
            if place < 0:
                raise BadAnswer(unknown_id(row.id))
            if row.id in confusable and (not row.sentence or row.sentence != marked_sentence(example).strip()):
                raise BadAnswer(
                    f"a spreadsheet may have made the id {row.id!r} from another example's. "
                    "Format the column as text, and keep the `sentence` column"
                )
            if row.fingerprint and row.sentence and _letters(row.sentence) != _letters(marked_sentence(example)):
                raise BadAnswer(f"the sentence is not that of {row.id}. Was one column sorted alone?")
            if row.label and row.label.casefold() != example.label.casefold():
                raise BadAnswer(
                    f"the label of {row.id} is {example.label}, not {row.label}. Put your answer under `verdict`"
                )
            facts = answers.facts(row.verdict, example.label, row.prediction)
            verdict = Verdict(row.id, row.reviewer or reviewer, facts, row.note, through, adjudicates, source)
            if verdicts.setdefault((row.id, verdict.reviewer), verdict).facts != facts:
                raise BadAnswer(f"{row.id} has another verdict on an earlier row. Keep one, or add a `reviewer` column")
        except BadAnswer as problem:
            problems.append(f"{origin}, row {row.Index}: {problem}.")
    if problems:
        raise AuditorError(some(problems, most=10, separator="\n") + "\nNothing was recorded.")
    earlier = {(each.example, each.reviewer): each for each in read_verdicts(store.database).values()}
    new = {key: verdict for key, verdict in verdicts.items() if earlier.get(key) != verdict}
    add_verdicts(store, new.values())
    revised = sum(key in earlier and earlier[key].facts != verdict.facts for key, verdict in new.items())
    conflicts = sum(each.facts == CONFLICT for each in judge(store).values())
    return Recorded(len(new), len(verdicts) - len(new), revised, len(rows) - len(filled), conflicts)


def _letters(sentence: str) -> str:
    """What survives a spreadsheet, which may change the encoding, the quotes and the length."""
    return re.sub("[^a-z0-9]", "", sentence.encode("ascii", "ignore").decode().lower())[:1000]


def _sample_kinds(store: Store, ids: set[str]) -> tuple[str, ...]:
    """The kinds of sample that a file's rows come from. Any list not drawn at random has rows that no sample has."""
    drawn: dict[str, set[str]] = {"category": set(), "estimate": set()}
    for sample in read_samples(store.database):
        drawn[sample.kind].update(sample.examples)
    kinds = tuple(kind for kind, members in drawn.items() if ids <= members)
    return kinds or (tuple(drawn) if ids <= set.union(*drawn.values()) else ())
