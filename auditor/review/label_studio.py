"""Samples as Label Studio tasks, and its export as verdicts. Rows join on our example id, never on offsets."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import document_columns
from auditor.errors import AuditorError
from auditor.files.records import decode_json
from auditor.files.sources import Source
from auditor.files.tables import cell_text
from auditor.files.writing import json_bytes
from auditor.predictions.guesses import guesses_of
from auditor.review.answers import is_also_a_word
from auditor.review.policy import Decisions
from auditor.review.questions import Option, Question, Questions
from auditor.store.folder import Store
from auditor.store.ledger import ASKED

CONFIG = """<View>
  <Text name="sentence" value="$sentence"/>
  <Header value="Which of these does the {unit} state about the head [H] and the tail [T]?"/>
  <Choices name="verdict" toName="sentence" choice="multiple" value="$options" required="true"/>
  <Header value="Other relations that hold, joined by |"/>
  <TextArea name="other" toName="sentence" maxSubmissions="1"/>
  <Header value="Note"/>
  <TextArea name="note" toName="sentence" maxSubmissions="1"/>
</View>
"""
ANOTHER = "another"


def dealt_together(store: Store, rows: np.ndarray) -> np.ndarray:
    """The categories of a sample mixed, each in its own order."""
    categories = [store.examples["label"].iloc[rows], guesses_of(store).table["prediction"].iloc[rows]]
    places = categories[0].groupby(categories).cumcount().to_numpy()
    return rows[np.argsort(places + np.random.default_rng(0).random(len(rows)))]


def project(store: Store, rows: np.ndarray) -> dict[str, bytes]:
    questions, decisions = Questions(store), Decisions(store)
    tasks = [_task(questions.ask(row), decisions) for row in rows]
    if store.dataset.has_documents:
        for task, columns in zip(tasks, document_columns(store.examples.iloc[rows]).to_dict("records"), strict=True):
            task["data"] |= columns
    return {"tasks.json": json_bytes(tasks), "config.xml": CONFIG.format(unit=store.dataset.unit).encode()}


def _task(question: Question, decisions: Decisions) -> dict[str, Any]:
    """As blind as the review page: it says neither the label nor the prediction."""
    ways = [(option, False, option.statement) for option in question.options]
    ways += [(option, True, option.reverse) for option in question.options if option.reverse]
    choices = [(option.value(is_reversed), _with_remarks(text, option)) for option, is_reversed, text in ways]
    choices += [
        (ANOTHER, "Another relation, typed below"),
        ("unsure", "Unsure"),
        ("bad-span", "An entity is marked wrongly"),
    ]
    options = [{"value": value, "html": escape(text)} for value, text in choices]
    # The flat exports put the task's number over `id`, so it stands twice.
    ids = {"id": question.id, "example": question.id, "fingerprint": decisions.store.dataset.fingerprint}
    look = ASKED + decisions.next_look(question.id)
    return {"data": {**ids, "look": look, "sentence": question.sentence, "options": options}}


def _with_remarks(statement: str, option: Option) -> str:
    remarks = ["guessed wording" if option.guessed else "", option.guideline]
    return " ".join([statement, *(f"({each})" for each in remarks if each)])


def read_export(source: Source) -> pd.DataFrame | None:
    """A row per annotation, indexed by task number. None if the file is not a Label Studio export."""
    data = source.read().removeprefix(codecs.BOM_UTF8)
    tasks = decode_json(data, source) if re.match(rb"\s*\[\s*\{", data) else []
    if not tasks or "data" not in tasks[0]:
        return None
    rows = []
    for number, exported in enumerate(tasks, start=1):
        try:
            rows += [{**row, "row": number} for row in _annotations(exported)]
        except (KeyError, TypeError, AttributeError) as error:
            raise AuditorError(
                f"{source}, task {number} is not as Label Studio's JSON export has it ({error})."
            ) from None
    return pd.DataFrame(
        rows, columns=["row", "id", "verdict", "fingerprint", "look", "sentence", "prediction", "reviewer", "note"]
    ).set_index("row")


def _annotations(exported: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for annotation in exported.get("annotations") or ():
        if annotation.get("was_cancelled"):
            continue
        values = {result.get("from_name"): result["value"] for result in annotation["result"]}
        chosen = [value for value in values.values() if "choices" in value]
        answer = _answer(chosen, values.get("other"), values.get("note"), annotation.get("completed_by"))
        yield {**exported["data"], **answer}


def from_flat_export(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """JSON-MIN and CSV exports have a row per annotation. Any other table is left as it is."""
    if not {"annotation_id", "annotator"} <= set(table.columns):
        return table
    if "example" not in table:
        raise AuditorError(
            f"{name} is Label Studio's JSON-MIN or CSV export, which puts its task numbers over the examples' ids. "
            "Export the project as JSON."
        )
    fields = table.reindex(columns=["verdict", "other", "note", "annotator"]).to_numpy(object).tolist()
    answers = pd.DataFrame([_answer(*row) for row in fields], index=table.index)
    return table.assign(id=table["example"], **answers)


def _answer(choices: Any, other: Any, note: Any, who: Any) -> dict[str, str]:
    chosen = _texts(choices)
    relations = [*(choice for choice in chosen if choice != ANOTHER), *_texts(other)]
    doubts = [word for word in ("bad-span", "unsure") if word in chosen]
    who = cell_text(who.get("email") or who.get("id") if isinstance(who, dict) else who)
    listed = "|".join(relations)
    if is_also_a_word(listed):
        listed = f"only {listed}"
    return {
        "verdict": doubts[0] if doubts else listed or ("wrong" if ANOTHER in chosen else ""),
        "reviewer": f"label-studio-{who}" if who.isdecimal() else who,
        "note": " ".join(_texts(note)),
    }


def _texts(value: Any) -> list[str]:
    """An answer comes as one text, or as lists under `choices` or `text`, which a CSV cell holds as JSON."""
    if isinstance(value, str) and value.startswith(('{"', '["', "[[")):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        value = value.get("choices", value.get("text"))
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [text] if (text := cell_text(value)) else []
