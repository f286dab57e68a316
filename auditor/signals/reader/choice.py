"""Which model reads, and how many claims."""

import msgspec

from auditor.corpus.language import ENGLISH, language_of
from auditor.model.devices import device_kind
from auditor.signals.reader.wording import CLAIMS_PER_LABEL
from auditor.signals.signal import Evidence
from auditor.store.records import ReaderChoice

BASE = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
LARGE = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
SHORT_NAMES = {"base": BASE, "large": LARGE, "multilingual": MULTILINGUAL}
FEWEST_CLAIMS = 1_000
# Claims for each example that has a relation, and the most in all.
CLAIMS = {"cpu": (0.8, 20_000), "mps": (2, 50_000), "cuda": (4, 500_000)}


class Reader(msgspec.Struct, frozen=True):
    model: str
    budget: int
    language: str


def choose_reader(evidence: Evidence, choice: ReaderChoice, device: str | None) -> Reader:
    """The user's choice, and otherwise the best that the language and the device allow."""
    kind, language = device_kind(device), language_of(evidence.examples["text"].unique())
    model = choice.model or (MULTILINGUAL if language != ENGLISH else BASE if kind == "cpu" else LARGE)
    each, most = CLAIMS[kind]
    unsure = sum(bool(evidence.relations[label].candidates) for label in evidence.examples["label"].unique())
    usual = min(most, max(FEWEST_CLAIMS, round(each * (~evidence.missing).sum()) + CLAIMS_PER_LABEL * unsure))
    return Reader(SHORT_NAMES.get(model, model), usual if choice.budget is None else choice.budget, language)
