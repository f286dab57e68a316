"""Large inputs: a corpus of the real one's size, and many triples.

Usage: scale.py [projection|memory|waiting|triples]...
"""

import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
from common import WORK, cost_of, data_path, seconds, show
from generated_corpus import SENTENCES, corpus
from speed import AS_A_LAPTOP, first_question_seconds
from transformers import AutoConfig, AutoModel, AutoTokenizer

from auditor import Audit, Progress
from auditor.model.frozen import KEPT_BYTES
from auditor.model.settings import ENGLISH_ENCODER, Settings
from auditor.progress import Advance
from auditor.signals.reader.plan import USUAL_BUDGET
from auditor.signals.stored import signals_of
from auditor.store.folder import Store

PROJECTED_FROM = 20
TRIPLES = 50_000


class Stopwatch(Progress):
    """Seconds in each kind of task, with those of any task inside it."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        started = time.perf_counter()
        yield lambda amount: None
        self.seconds[description.split()[0]] += time.perf_counter() - started


def whole_schedule() -> tuple[int, int]:
    return Settings().schedule(pd.DataFrame({"text": range(SENTENCES["training"])}))


def projection() -> pd.Series:
    """A twentieth of the corpus and of the reader's claims, trained on the schedule that the whole one gets.

    Loading the models counts twenty times too, so the projection errs on the long side.
    """
    folder, watch, (epochs, batch_size) = corpus(1 / PROJECTED_FROM), Stopwatch(), whole_schedule()
    audit = Audit(folder / "audit", progress=watch, device="cpu")

    def whole() -> None:
        audit.load(folder / "corpus").resolve_types(file=folder / "types.csv")
        audit.disagreements(epochs=epochs, batch_size=batch_size, entailment_budget=0)
        audit.entail(budget=USUAL_BUDGET["cpu"][1] // PROJECTED_FROM)
        audit.report(folder / "report.html")

    total = seconds(whole)
    store = Store(audit.folder)
    read = signals_of(store)["was_read"][store.examples["label"] != store.negative].mean()
    return pd.Series(
        {**watch.seconds, "measured, s": total, "projected, minutes": total * PROJECTED_FROM / 60, "labels read": read}
    )


def memory(share: float = 1.0) -> pd.DataFrame:
    """The audit at full size with the work cut short: a narrow, untrained encoder, and few steps and claims.

    The real encoder's kept states can add at most `KEPT_BYTES` to the peak of training and predicting.
    """
    folder = corpus(share)
    narrow = {"hidden_size": 16, "num_attention_heads": 1, "intermediate_size": 16, "num_hidden_layers": 1}
    AutoModel.from_config(AutoConfig.from_pretrained(ENGLISH_ENCODER, **narrow)).save_pretrained(folder / "narrow")
    AutoTokenizer.from_pretrained(ENGLISH_ENCODER).save_pretrained(folder / "narrow")
    stages = {
        "types": "resolve-types corpus --types types.csv",
        "audit": "disagreements --encoder narrow --max-steps 20 --entailment-budget 300 --device cpu",
    }
    table = pd.DataFrame({name: cost_of(command, folder) for name, command in stages.items()}).T
    return table.assign(**{"kept states, GB at most": KEPT_BYTES / 1e9})


def waiting() -> pd.Series:
    return pd.Series({"first question, s": first_question_seconds(corpus(1.0) / "corpus", AS_A_LAPTOP)})


def triples() -> pd.Series:
    """Ranking copies of `vicuna`. Each copy's texts differ, so that no answer of the reader serves two."""
    records = pd.read_json(data_path("bench/vicuna/triples.jsonl"), lines=True)
    count = TRIPLES // records["triples"].map(len).sum() + 1
    copies = pd.concat(records.assign(text=records["text"] + f" (Source {number}.)") for number in range(count))
    shutil.rmtree(folder := WORK / "many-triples", ignore_errors=True)
    folder.mkdir(parents=True)
    copies = copies[copies["triples"].map(len).cumsum() <= TRIPLES]
    copies.to_json(folder / "triples.jsonl", orient="records", lines=True)
    return pd.Series(cost_of("suspects triples.jsonl --device cpu", folder, AS_A_LAPTOP))


PARTS = {"projection": projection, "memory": memory, "waiting": waiting, "triples": triples}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        show(part, PARTS[part]())
