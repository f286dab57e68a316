"""SemEval-2010 task 8 and KBP37: `<e1>` is the head and `<e2>` the tail; the label carries the direction."""

from auditor.corpus.examples import Correction
from auditor.corpus.formats.base import Pair, Reading, row_format
from auditor.corpus.formats.markers import unmarked, with_marks_swapped
from auditor.files.records import Record


def correct(record: Record, correction: Correction, reading: Reading) -> None:
    record["relation"] = correction.label
    if correction.swap:
        record["tagged"] = with_marks_swapped(record["tagged"])


FORMAT = row_format(
    "semeval",
    (),
    lambda record, reading: "tagged" in record,
    lambda record, reading: record["relation"],
    lambda record, reading: Pair(*unmarked(record["tagged"]), record["relation"], record["id"]),
    correct,
    repeats=False,
    negative="Other",
)
