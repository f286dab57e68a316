"""Which model reads an audit, and how many claims it is asked."""

import msgspec

from auditor.corpus.examples import by_name, of_documents
from auditor.corpus.language import ENGLISH, language_of
from auditor.corpus.passages import SHORT
from auditor.model.devices import device_kind
from auditor.model.settings import BASE_READER, LARGE_READER, MULTILINGUAL_READER, REVISIONS, SMALL_READER
from auditor.signals.reader.small import FEWEST_COMPARED, sample_size
from auditor.signals.signal import SignalInputs
from auditor.store.contents import ReaderChoice

SHORT_NAMES = {"base": BASE_READER, "large": LARGE_READER, "multilingual": MULTILINGUAL_READER}
# Claims for each example that has a relation or is asked outright, and the most in all. Set by the time they take.
USUAL_BUDGET = {"cpu": (0.8, 20_000), "mps": (2, 50_000), "cuda": (4, 500_000)}
FEWEST_CLAIMS = 1_000
FEWEST_FOR_SMALL = 400  # labels; with fewer, loading and comparing a second model saves nothing
PER_UNSURE_LABEL = 20  # claims to choose its wording
PASSAGE_COST = 2  # a document's passage takes about as long to read as this many sentences
FEW_RELATIONS = 10  # up to which pairs with no relation are asked outright; for sets like `pgr`
MOSTLY = 0.8  # of the pairs have no relation, as where every pair of a sentence is listed
MUCH = 0.25  # of the examples that have a relation; chosen on `kbp` with guessed wording


class ReadingPlan(msgspec.Struct, frozen=True):
    """`budget` is in claims that `model` reads."""

    model: str
    budget: int
    language: str
    for_wording: int = 0  # of the budget, at most
    revision: str | None = None  # the commit that a default model is pinned to
    small_model: str | None = None  # reads the labels first, if it proves to agree with `model`


def plan_reading(inputs: SignalInputs, choice: ReaderChoice, device: str | None) -> ReadingPlan:
    """The model and the budget that the user chose, or else the best that the language and the device allow."""
    kind, language = device_kind(device), language_of(inputs.examples["text"].unique())
    for_english = BASE_READER if kind == "cpu" else LARGE_READER
    model = choice.model or (for_english if language == ENGLISH else MULTILINGUAL_READER)
    each, most = USUAL_BUDGET[kind]
    unsure = sum(bool(inputs.relations[label].candidates) for label in inputs.examples["label"].unique())
    related = int((~inputs.no_relation).sum())
    for_examples = round(each * (related + asked_outright(inputs)))
    if not asked_outright(inputs) and inputs.no_relation.mean() > MOSTLY and not of_documents(inputs.examples):
        for_examples //= 2  # the classifier then finds most of the errors
    usual = min(most, max(FEWEST_CLAIMS, for_examples + min(PER_UNSURE_LABEL * unsure, related // 4)))
    if _has_passages(inputs):
        usual = max(FEWEST_CLAIMS, usual // PASSAGE_COST)
    budget = usual if choice.budget is None else choice.budget
    # Wording gets a quarter, or more of what the labels leave over. Known wording gets less of a scarce budget.
    is_scarce = budget < MUCH * related
    share = budget // 10 if is_scarce and not _is_much_guessed(inputs) else budget // 4
    for_wording = min(max(share, budget - related), 2 * budget // 3)
    name = SHORT_NAMES.get(model, model)
    small = SMALL_READER if name == BASE_READER and _small_reader_helps(inputs, choice, budget) else None
    return ReadingPlan(name, budget, language, for_wording, REVISIONS.get(name), small)


def _small_reader_helps(inputs: SignalInputs, choice: ReaderChoice, budget: int) -> bool:
    """True if there are many labels to read. It is poor at guessed wording, so there the budget must be scarce too."""
    if choice.model or _has_passages(inputs) or sample_size(budget) < FEWEST_COMPARED:
        return False
    related = (~inputs.no_relation).sum()
    if _is_much_guessed(inputs):
        return budget < MUCH * related
    return related > (FEWEST_FOR_SMALL if choice.budget is None else budget)


def _has_passages(inputs: SignalInputs) -> bool:
    """Whether most claims are checked against several sentences of a long text."""
    examples = inputs.examples
    return of_documents(examples) or (by_name(examples) and examples["text"].str.len().median() > SHORT)


def _is_much_guessed(inputs: SignalInputs) -> bool:
    sizes = inputs.examples["label"][~inputs.no_relation].value_counts()
    guessed = sum(size for label, size in sizes.items() if inputs.relations[str(label)].is_open_guess)
    return guessed > MUCH * sizes.sum()


def asked_outright(inputs: SignalInputs) -> int:
    """How many no-relation pairs are worth a claim however sure the other signals are.

    With one relation that is all of them, since a claim settles the label. With a few, it settles that much less.
    """
    relations = inputs.examples["label"][~inputs.no_relation].nunique()
    if of_documents(inputs.examples) or not 0 < relations <= FEW_RELATIONS:
        return 0
    return int(inputs.no_relation.sum()) // relations
