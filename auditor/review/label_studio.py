"""Samples as Label Studio tasks, and its export as verdicts. Rows join on our example id, never on offsets."""

import codecs
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor.errors import AuditorError
from auditor.files.containers import decode_json
from auditor.files.sources import Source
from auditor.files.writing import write_json, write_text
from auditor.review.questions import Question, Questions
from auditor.store.folder import Store
from auditor.store.ledger import REVERSED

CONFIG = """<View>
  <Text name="sentence" value="$sentence"/>
  <Header value="Which of these does the sentence state about the head [H] and the tail [T]?"/>
  <Choices name="verdict" toName="sentence" choice="multiple" value="$options" required="true"/>
  <Header value="Other relations that hold, joined by |"/>
  <TextArea name="other" toName="sentence" maxSubmissions="1"/>
  <Header value="Note"/>
  <TextArea name="note" toName="sentence" maxSubmissions="1"/>
</View>
"""
ANOTHER = "another"


def write_project(store: Store, ids: list[str], folder: Path, *, shuffle: bool) -> None:
    """`shuffle` deals the categories of a sample together, keeping each one's own order."""
    questions, rows = Questions(store), store.rows_of(ids)
    if shuffle:
        drawn = pd.DataFrame(
            {"label": store.examples["label"].iloc[rows], "prediction": store.predictions["prediction"].iloc[rows]}
        )
        places = drawn.groupby(["label", "prediction"]).cumcount()
        rows = rows[np.argsort(places + np.random.default_rng(0).random(len(rows)))]
    write_json(folder / "tasks.json", [_task(questions.ask(row), store.dataset["fingerprint"]) for row in rows])
    write_text(folder / "config.xml", CONFIG)


def _task(question: Question, fingerprint: str) -> dict[str, Any]:
    """As blind as the review page: it says neither the label nor the prediction."""
    choices = [(option.label, option.statement) for option in question.options]
    choices += [(option.label + REVERSED, option.reverse) for option in question.options if option.reverse]
    choices += [
        (ANOTHER, "Another relation, typed below"),
        ("unsure", "Unsure"),
        ("bad-span", "An entity is marked wrongly"),
    ]
    options = [{"value": value, "html": escape(text)} for value, text in choices]
    return {"data": {"id": question.id, "sentence": question.sentence, "options": options, "fingerprint": fingerprint}}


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
        rows, columns=["row", "id", "verdict", "fingerprint", "sentence", "prediction", "reviewer", "note"]
    ).set_index("row")


def _annotations(exported: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for annotation in exported.get("annotations") or ():
        if annotation.get("was_cancelled"):
            continue
        chosen, typed = [], {}
        for result in annotation["result"]:
            chosen += [
                choice[-1] if isinstance(choice, list) else choice for choice in result["value"].get("choices", ())
            ]
            typed[result.get("from_name")] = result["value"].get("text", [])
        relations = [*(choice for choice in chosen if choice != ANOTHER), *typed.get("other", ())]
        doubts = [word for word in ("bad-span", "unsure") if word in chosen]
        who = annotation.get("completed_by")
        who = who.get("email") or who.get("id") if isinstance(who, dict) else who
        yield {
            **exported["data"],
            "verdict": doubts[0] if doubts else "|".join(relations) or ("unsure" if chosen else ""),
            "reviewer": f"label-studio-{who}" if isinstance(who, int) else who,
            "note": " ".join(typed.get("note", ())),
        }
