"""Which model reads, and how many claims."""

import msgspec

from auditor.corpus.language import ENGLISH, language_of
from auditor.model.devices import device_kind
from auditor.signals.signal import SignalInputs
from auditor.store.records import ReaderChoice

BASE = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
LARGE = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
SHORT_NAMES = {"base": BASE, "large": LARGE, "multilingual": MULTILINGUAL}
FEWEST_CLAIMS = 1_000
PER_UNSURE_LABEL = 20  # claims to choose its wording
# Claims for each example that has a relation, and the most in all.
CLAIMS = {"cpu": (0.8, 20_000), "mps": (2, 50_000), "cuda": (4, 500_000)}


class Reader(msgspec.Struct, frozen=True):
    model: str
    budget: int
    language: str
    for_wording: int = 0  # of the budget, at most


def choose_reader(inputs: SignalInputs, choice: ReaderChoice, device: str | None) -> Reader:
    """The user's choice, and otherwise the best that the language and the device allow."""
    kind, language = device_kind(device), language_of(inputs.examples["text"].unique())
    model = choice.model or (MULTILINGUAL if language != ENGLISH else BASE if kind == "cpu" else LARGE)
    each, most = CLAIMS[kind]
    unsure = sum(bool(inputs.relations[label].candidates) for label in inputs.examples["label"].unique())
    related = int((~inputs.missing).sum())
    usual = min(most, max(FEWEST_CLAIMS, round(each * related) + min(PER_UNSURE_LABEL * unsure, related // 4)))
    budget = usual if choice.budget is None else choice.budget
    # Wording gets a quarter, or more of what the labels themselves leave over.
    for_wording = min(max(budget // 4, budget - related), 2 * budget // 3)
    return Reader(SHORT_NAMES.get(model, model), budget, language, for_wording)
