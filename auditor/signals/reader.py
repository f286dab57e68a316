"""The reader: a natural language inference model that says whether a sentence states a claim.

An example and a wording make a claim. The model's answers are kept by claim, and asked for within a budget. They first
choose the wording of the labels that have several. The rest of the budget goes where a label is most uncertain, and a
linear student scores the labels that were not read. Where a small reader agrees with the base one (cascade.py), it
reads the labels first. reading.py runs all this for an audit.
"""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import SPAN_COLUMNS, mentions, of_documents, sentence_keys
from auditor.corpus.language import ENGLISH, language_of
from auditor.files.digests import digest
from auditor.files.writing import remove, replacing
from auditor.model.devices import device_kind
from auditor.model.memory import release_freed_memory
from auditor.model.settings import BASE_READER, LARGE_READER, MULTILINGUAL_READER, REVISIONS, SMALL_READER
from auditor.progress import Advance
from auditor.relations import Relation, Relations
from auditor.relations.relation import filled, turned
from auditor.signals.cascade import FEWEST_COMPARED, SMALL_COST, Trust, agreement, cropped, sample_size
from auditor.signals.detectors import SIGNALS, with_signals
from auditor.signals.signal import SignalInputs
from auditor.signals.weights import bundled_weights, prior_log_odds
from auditor.store.contents import ReaderChoice

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from auditor.model.entailment import EntailmentModel

SHORT_NAMES = {"base": BASE_READER, "large": LARGE_READER, "multilingual": MULTILINGUAL_READER}
FEWEST_CLAIMS = 1_000
PER_UNSURE_LABEL = 20  # claims to choose its wording
# Claims for each example that has a relation or is asked outright, and the most in all.
CLAIMS = {"cpu": (0.8, 20_000), "mps": (2, 50_000), "cuda": (4, 500_000)}
FEW_RELATIONS = 10
MUCH_GUESSED, MOSTLY_UNREAD = 0.2, 0.25  # shares of the examples that have a relation
PASSAGE_COST = 2  # a document's passage takes about as long to read as this many sentences


class Reader(msgspec.Struct, frozen=True):
    model: str
    budget: int
    language: str
    for_wording: int = 0  # of the budget, at most
    revision: str | None = None  # the commit that a default model is pinned to
    small_model: str | None = None  # reads the labels first, if it proves to agree with `model`


def choose_reader(inputs: SignalInputs, choice: ReaderChoice, device: str | None) -> Reader:
    """The user's choice, and otherwise the best that the language and the device allow."""
    kind, language = device_kind(device), language_of(inputs.examples["text"].unique())
    for_english = BASE_READER if kind == "cpu" else LARGE_READER
    model = choice.model or (for_english if language == ENGLISH else MULTILINGUAL_READER)
    each, most = CLAIMS[kind]
    unsure = sum(bool(inputs.relations[label].candidates) for label in inputs.examples["label"].unique())
    related = int((~inputs.missing).sum())
    for_examples = round(each * (related + asked_outright(inputs)))
    usual = min(most, max(FEWEST_CLAIMS, for_examples + min(PER_UNSURE_LABEL * unsure, related // 4)))
    if of_documents(inputs.examples):
        usual = max(FEWEST_CLAIMS, usual // PASSAGE_COST)
    budget = usual if choice.budget is None else choice.budget
    # Wording gets a quarter, or more of what the labels leave over. Known wording gets less of a scarce budget.
    is_scarce = budget < MOSTLY_UNREAD * related
    share = budget // 10 if is_scarce and not _is_much_guessed(inputs) else budget // 4
    for_wording = min(max(share, budget - related), 2 * budget // 3)
    name = SHORT_NAMES.get(model, model)
    small = SMALL_READER if name == BASE_READER and _small_reader_helps(inputs, choice, budget) else None
    return Reader(name, budget, language, for_wording, REVISIONS.get(name), small)


def _small_reader_helps(inputs: SignalInputs, choice: ReaderChoice, budget: int) -> bool:
    """Where there are many labels to read. It is poor at guessed wording, so there only if most would go unread."""
    if choice.model or of_documents(inputs.examples) or sample_size(budget) < FEWEST_COMPARED:
        return False
    related = (~inputs.missing).sum()
    if _is_much_guessed(inputs):
        return budget < MOSTLY_UNREAD * related
    return related > (FEWEST_CLAIMS if choice.budget is None else budget)


def _is_much_guessed(inputs: SignalInputs) -> bool:
    sizes = inputs.examples["label"][~inputs.missing].value_counts()
    guessed = sum(size for label, size in sizes.items() if inputs.relations[str(label)].source == "guessed")
    return guessed > MUCH_GUESSED * sizes.sum()


def asked_outright(inputs: SignalInputs) -> int:
    """How many no-relation pairs are worth a claim however sure the other signals are.

    With one relation that is all of them, since a claim settles the label. With a few, it settles that much less.
    """
    relations = inputs.examples["label"][~inputs.missing].nunique()
    if of_documents(inputs.examples) or not 0 < relations <= FEW_RELATIONS:
        return 0
    return int(inputs.missing.sum()) // relations


# Claims

CONTEXT_CHARACTERS = 200
PASSAGE_CONTEXT = 500  # a passage is chosen for its sentences, so little of it can go
MIXER = np.uint64(0x9E3779B97F4A7C15)


class Claims:
    """A table of claims has `row`, `wording`, `is_small` and `key`. Those that read the same have the same key."""

    def __init__(self, examples: pd.DataFrame) -> None:
        self.examples = examples
        self.context = PASSAGE_CONTEXT if of_documents(examples) else CONTEXT_CHARACTERS

    def worded(self, rows: np.ndarray, wordings: pd.Series | Sequence[str] | str) -> pd.DataFrame:
        claims = pd.DataFrame({"row": rows}).assign(wording=wordings if isinstance(wordings, str) else list(wordings))
        claims = claims[claims["wording"] != ""].astype({"wording": "str"})
        keys = self._pair_keys[claims["row"]] * MIXER + pd.util.hash_pandas_object(claims["wording"], index=False)
        return claims.assign(is_small=False, key=keys)

    def for_small_reader(self, claims: pd.DataFrame) -> pd.DataFrame:
        """The same on cropped sentences. They have keys of their own, so one folder keeps both readers' answers."""
        places = self.examples[SPAN_COLUMNS].iloc[claims["row"]].astype("int64").assign(model=REVISIONS[SMALL_READER])
        keys = claims["key"].to_numpy() * MIXER + pd.util.hash_pandas_object(places, index=False).to_numpy()
        return claims.assign(is_small=True, key=keys)

    def of_relations(self, labels: pd.Series, is_reversed: np.ndarray, relations: Relations) -> pd.DataFrame:
        """A claim for each example whose entry in `labels` can be said."""
        forward: Mapping[str, str] = {label: relations[label].wording for label in labels.unique()}
        backward = {label: turned(wording) for label, wording in forward.items()}
        return self.worded(np.arange(len(labels)), labels.map(forward).mask(is_reversed, labels.map(backward)))

    def texts(self, claims: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The sentences, and the statements."""
        sentences, statements = [], []
        for example, claim in zip(self.examples.iloc[claims["row"]].itertuples(), claims.itertuples(), strict=True):
            text, spans = example.text, ((example.head_start, example.head_end), (example.tail_start, example.tail_end))
            sentence = _around(text, min(spans), max(spans), self.context)
            if claim.is_small:  # a long gap with a negation would be kept whole
                sentence = min(cropped(text, min(spans), max(spans)), sentence, key=len)
            sentences.append(sentence)
            statements.append(filled(claim.wording, *(text[start:end][:CONTEXT_CHARACTERS] for start, end in spans)))
        return sentences, statements

    @cached_property
    def _pair_keys(self) -> np.ndarray:
        examples = self.examples
        pairs = examples[["text"]].assign(head=mentions(examples, "head"), tail=mentions(examples, "tail"))
        # In a long text, what is read depends on where the entities are.
        places = examples[SPAN_COLUMNS].astype("int64").mul(examples["text"].str.len() > 2 * self.context, axis=0)
        return pd.util.hash_pandas_object(pairs.join(places), index=False).to_numpy()


def _around(text: str, first: tuple[int, int], second: tuple[int, int], context: int) -> str:
    """A long text is cut away from the entities, which saves time, and the model's own limit never cuts them off."""
    if len(text) <= 2 * context:
        return text
    start, end = max(0, first[0] - context), max(first[1], second[1]) + context
    if second[0] - first[1] <= 2 * context:
        return text[start:end]
    return f"{text[start : first[1] + context]} ... {text[second[0] - context : end]}"


# Kept answers


class KeptAnswers:
    """One reader's, by claim, so that neither an interruption nor new predictions ask them again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known = pd.Series([], np.array([], np.uint64), np.float32)
        chunks = []
        for path in _chunks(folder):
            content = path.read_bytes()  # a passing error here is no sign of damage
            try:
                chunks.append(pd.read_parquet(io.BytesIO(content), columns=["log_odds"])["log_odds"])
            except (OSError, ValueError, KeyError):
                remove(path)
        self._take_in(chunks)

    def to(self, claims: pd.DataFrame) -> np.ndarray:
        """The log-odds of each claim, or NaN."""
        return self._known.reindex(claims["key"]).to_numpy()

    def add(self, claims: pd.DataFrame, log_odds: np.ndarray) -> None:
        chunk = pd.DataFrame({"log_odds": log_odds}, claims["key"])
        with replacing(self.folder / f"{digest(claims['key'].tolist())}.parquet") as scratch:
            chunk.to_parquet(scratch, index=True)
        self._take_in([chunk["log_odds"]])

    def _take_in(self, chunks: list[pd.Series]) -> None:
        known = pd.concat([self._known, *chunks])
        self._known = known[~known.index.duplicated()]


def stamp(folder: Path) -> str:
    """Changes when answers are added, lost or damaged."""
    return digest([(path.name, path.stat().st_size) for path in _chunks(folder)])


def _chunks(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.parquet"))


# Asking

CHUNK = 512


class Asker:
    """An answer that was kept from before counts towards the budget, once it is used."""

    def __init__(self, model: str, device: str | None, claims: Claims, answers: KeptAnswers, advance: Advance) -> None:
        self.model, self.device, self.claims, self.answers, self.advance = model, device, claims, answers, advance
        self._costs: dict[int, float] = {}  # of the claims that were used, by key
        self._models: dict[str, EntailmentModel] = {}

    @property
    def spent(self) -> int:
        return round(sum(self._costs.values()))

    def ask(self, claims: pd.DataFrame, budget: int) -> np.ndarray:
        """Reads the claims in their order, until `budget` is spent in all. NaN for the rest."""
        claims = claims.assign(cost=np.where(claims["is_small"], SMALL_COST, 1.0))
        known = ~np.isnan(self.answers.to(claims))
        before = self.spent
        self._costs.update(zip(claims["key"][known].tolist(), claims["cost"][known].tolist(), strict=True))
        self.advance(self.spent - before)
        pending = claims[~known].drop_duplicates("key")
        pending = pending[pending["cost"].cumsum() <= budget - self.spent]
        for is_small, model in ((True, SMALL_READER), (False, self.model)):
            own = pending[pending["is_small"] == is_small]
            for start in range(0, len(own), CHUNK):
                release_freed_memory()
                self._read(model, own[start : start + CHUNK])
        return self.answers.to(claims)

    def _read(self, model: str, claims: pd.DataFrame) -> None:
        from auditor.model.entailment import EntailmentModel
        from auditor.model.hardware import Hardware

        if model not in self._models:
            self._models[model] = EntailmentModel(model, Hardware(self.device))
        cost = claims["cost"].iloc[0]
        log_odds = self._models[model].log_odds(*self.claims.texts(claims), lambda count: self.advance(count * cost))
        self.answers.add(claims, log_odds)
        self._costs.update(dict.fromkeys(claims["key"].tolist(), cost))


# Choosing the wording

FEWEST_EXAMPLES = 3
EXAMPLES = (5, 16)  # for every candidate, and then for the best two if they are close
# A reader is lenient with clumsy claims, so a less likely candidate must be stated by this much more of the sentences.
OTHER_FORM, OTHER_DIRECTION = 0.1, {"guessed": 0.12, "bundled": 0.3}
CLEAR_LEAD = 0.25

Ask = Callable[[pd.DataFrame], np.ndarray]  # the claims' log-odds, and NaN where the budget has run out


def in_turn(labels: pd.Series) -> pd.Series:
    """Each example's place in a fixed, random order of its label's examples."""
    shuffled = labels.sample(frac=1, random_state=0)
    return shuffled.groupby(shuffled).cumcount().sort_index()


def choose_wording(claims: Claims, relations: Relations, ask: Ask) -> dict[str, str]:
    """The candidate that a label's own sentences state most, where that is not its first.

    The largest labels are tried first. `relations` has no choices yet.
    """
    from scipy.special import expit

    labels = claims.examples["label"]
    sizes, places = labels.value_counts(), in_turn(labels)
    members = places[places < max(EXAMPLES)].sort_values().groupby(labels).groups
    open_labels = [label for label in sizes.index[sizes >= FEWEST_EXAMPLES] if relations[label].candidates]
    contenders = {label: list(relations[label].candidates) for label in open_labels}
    chosen = {}
    for count in EXAMPLES:
        trials = [(row, each) for label, ways in contenders.items() for row in members[label][:count] for each in ways]
        if not trials:
            break
        rows, wordings = zip(*trials, strict=True)
        asked = claims.worded(np.array(rows), wordings)
        # Tempered, so that a few sentences that state a wording outweigh how firmly the others do not.
        asked["stated"] = expit(ask(asked) / 2)
        for label, table in asked.groupby(labels.iloc[asked["row"]].to_numpy()):
            relation = relations[str(label)]
            stated = table.pivot(index="row", columns="wording", values="stated").dropna()
            contenders[str(label)] = []
            if len(stated) >= FEWEST_EXAMPLES:
                best = (stated.mean() - _handicaps(relation)).nlargest(2)
                chosen[str(label)] = best.index[0]
                contenders[str(label)] = best.index.tolist() if best.iloc[0] - best.iloc[1] < CLEAR_LEAD else []
    return {label: wording for label, wording in chosen.items() if wording != relations[label].wording}


def _handicaps(relation: Relation) -> pd.Series:
    is_turned, form = np.divmod(np.arange(len(relation.candidates)), len(relation.candidates) // 2)
    return pd.Series(OTHER_FORM * (form > 0) + OTHER_DIRECTION[relation.source] * is_turned, relation.candidates)


# What to ask next, and what the answers say

AT_RANDOM_PER_LABEL = 8
WORTH_ASKING = 0.05  # a no-relation pair with a lower probability stays low whatever the answer
FOR_SUGGESTIONS = 0.6  # an answer on a no-relation pair moves its score less than one on a label
FOR_RIVALS = 0.3


class Interview:
    """The claims that the reader may be asked, and what its answers say of each example.

    A relation label is asked about itself, and a no-relation pair about its two likeliest relations.
    `signals` are those without the reader.
    """

    def __init__(self, inputs: SignalInputs, signals: pd.DataFrame, claims: Claims, reader: Reader) -> None:
        self.inputs, self.signals, self.claims, self.reader = inputs, signals, claims, reader
        missing, labels = inputs.missing, inputs.examples["label"]
        self.own, self.rivals = (
            claims.of_relations(
                signals[place].where(missing, other),
                missing & signals[f"{place}_reversed"].to_numpy(),
                inputs.relations,
            )
            for place, other in (("suggestion", labels), ("rival", ""))
        )
        self.of_labels = self.own[~missing[self.own["row"]]]
        self.labelled = self.of_labels["row"].to_numpy()
        self.student = Student(inputs.examples.iloc[self.labelled], signals["model_doubt"].to_numpy()[self.labelled])

    @cached_property
    def small(self) -> pd.DataFrame:
        """The labels' claims, for the small reader."""
        return self.claims.for_small_reader(self.of_labels)

    @cached_property
    def compared(self) -> np.ndarray:
        """A random sample of the labels' claims, by place, which both readers are asked."""
        return np.random.default_rng(0).permutation(len(self.labelled))[: sample_size(self.reader.budget)]

    def agreement(self, answers: KeptAnswers) -> Trust | None:
        if not self.reader.small_model:
            return None
        return agreement(answers.to(self.of_labels), answers.to(self.small), self.student.labels, self.compared)

    def with_answers(self, answers: KeptAnswers) -> pd.DataFrame:
        """The signals, with the reader's."""
        own, rival, expected = np.full((3, len(self.signals)), np.nan)
        own[self.own["row"]], rival[self.rivals["row"]] = answers.to(self.own), answers.to(self.rivals)
        if trust := self.agreement(answers):
            own[self.labelled] = trust.combined(own[self.labelled])
        expected[self.labelled] = self.student.expected(own[self.labelled])
        entailment = self.signals.assign(log_odds=own, rival_log_odds=rival, expected=expected)
        of_reader = [signal for signal in SIGNALS if any(feature.needs_reader for feature in signal.features)]
        return with_signals(self.signals, replace(self.inputs, entailment=entailment), of_reader)

    def newly_worded(self, answers: KeptAnswers, budget: int) -> pd.DataFrame:
        """Of each label whose wording is the user's and has no answer yet: its share of the `budget`, at random."""
        labels = self.inputs.examples["label"]
        claims = self.of_labels
        own = labels.iloc[claims["row"]].reset_index(drop=True)
        is_users = own.isin([label for label in own.unique() if self.inputs.relations[label].source == "user"])
        is_unread = pd.Series(np.isnan(answers.to(claims))).groupby(own).transform("all")
        share = (own.groupby(own).transform("size") * budget / len(own)).clip(AT_RANDOM_PER_LABEL)
        return claims[(is_users & is_unread & (in_turn(own) < share)).to_numpy(bool)]

    def wanted(self, signals: pd.DataFrame, answers: KeptAnswers) -> pd.DataFrame:
        """Claims, most useful first, given these `signals`.

        Each label first gets a few examples at random, which show how it fares. After that, an answer is worth most
        where the label is most uncertain. If the small reader is trusted, the base one only rereads doubtful labels.
        """
        from scipy.special import expit

        missing, labels = self.inputs.missing, self.inputs.examples["label"]
        log_odds = prior_log_odds(signals, missing, bundled_weights())
        probability = expit(log_odds)
        is_outright = pd.Series(log_odds).where(missing).rank(ascending=False) <= asked_outright(self.inputs)
        # Some chance in the choice of labelled examples gives the student all sorts to learn from.
        chance = np.random.default_rng(0).uniform(0.5, 1.5, len(labels))
        worth = np.where(
            missing,
            FOR_SUGGESTIONS * probability * np.sqrt(1 - probability) * ((probability > WORTH_ASKING) | is_outright),
            chance * probability * (1 - probability),
        )
        places = in_turn(labels).to_numpy()
        first_worth = np.where(~missing & (places < AT_RANDOM_PER_LABEL), 1 + AT_RANDOM_PER_LABEL - places, worth)
        doubted = self.rivals[self.rivals["row"].isin(self.own["row"][answers.to(self.own) < 0])]
        parts = [(self.own, first_worth), (doubted, FOR_RIVALS * worth)]
        if trust := self.agreement(answers):
            for_base = missing.copy()
            for_base[self.labelled] = trust.to_reread(log_odds[self.labelled])
            for_base[self.own["row"]] |= ~np.isnan(answers.to(self.own))  # kept answers count towards the budget
            parts = [(self.small, first_worth / SMALL_COST), (self.own, for_base * worth), parts[1]]
        claims = pd.concat([part.assign(worth=by_row[part["row"]]) for part, by_row in parts])
        return claims[claims["worth"] > 0].sort_values("worth", ascending=False, kind="stable")


# The student

FEATURES = 2**20
FOLDS = 5
FEWEST_ANSWERS = 30
PENALTY = 2.0
PRIOR_EXAMPLES = 2  # at the mean of all labels, for each label's own
BLOCK_ROWS = 50_000
NEARBY_CHARACTERS, WORD_CHARACTERS = 300, 40


class Student:
    """A linear model that learns the reader's answers on examples whose claim is their own label.

    It sees their words, and the routing model's `doubt`, which tells much on some datasets and nothing on others.
    """

    def __init__(self, examples: pd.DataFrame, doubt: np.ndarray) -> None:
        self.examples, self.labels = examples, pd.factorize(examples["label"])[0]
        self.doubt = doubt

    def expected(self, log_odds: np.ndarray) -> np.ndarray:
        """What the reader would say of each example, without regard to its answers on that example's sentence.

        `log_odds` is NaN where it has not answered. With too few answers, so is the result.
        """
        from sklearn.linear_model import Ridge

        read = np.flatnonzero(~np.isnan(log_odds))
        expected = np.full(len(log_odds), np.nan)
        folds = sentence_keys(self.examples["text"].iloc[read]) % FOLDS
        if len(read) < FEWEST_ANSWERS or len(np.unique(folds)) < 2:
            return expected
        splits = [(read, np.flatnonzero(np.isnan(log_odds)))]
        splits += [(read[folds != fold], read[folds == fold]) for fold in np.unique(folds)]
        for known, wanted in splits:
            if len(wanted):
                level = self._levels(known, log_odds[known])
                model = Ridge(PENALTY, fit_intercept=False, solver="lsqr", tol=1e-3)
                features = self._features[known]
                used = np.unique(features.indices)
                weights = np.zeros(FEATURES, np.float32)
                weights[used] = model.fit(features[:, used], log_odds[known] - level[known]).coef_
                expected[wanted] = level[wanted] + (self._features @ weights)[wanted]
        return expected.clip(log_odds[read].min(), log_odds[read].max())

    def _levels(self, rows: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        sums, counts = (np.bincount(self.labels[rows], each, self.labels.max() + 1) for each in (log_odds, None))
        return ((sums + PRIOR_EXAMPLES * log_odds.mean()) / (counts + PRIOR_EXAMPLES))[self.labels]

    @cached_property
    def _features(self) -> "csr_array":
        from scipy import sparse

        blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(self.labels), BLOCK_ROWS))
        doubt = (self.doubt - self.doubt.mean()) / (self.doubt.std() or 1)
        parts = [_features(self.examples.iloc[rows], self.labels[rows], doubt[rows]) for rows in blocks]
        return sparse.vstack(parts, format="csr")


def _features(examples: pd.DataFrame, labels: np.ndarray, doubt: np.ndarray) -> "csr_array":
    """Each kind of token is hashed by itself, and then moved to columns of the example's own label, or shared ones."""
    from scipy import sparse
    from sklearn.feature_extraction.text import HashingVectorizer

    around, between, shapes, outlines = [], [], [], []
    for text, *edges in zip(*(examples[name].tolist() for name in ["text", *SPAN_COLUMNS]), strict=True):
        first, second = sorted([edges[:2], edges[2:]])
        gap, order = text[first[1] : second[0]].lower(), int(edges[0] < edges[2])
        words = gap.split()
        distance = int(1.5 * np.log2(len(words) + 1))
        around.append(text[max(0, first[0] - NEARBY_CHARACTERS) : second[1] + NEARBY_CHARACTERS])
        between.append(gap)
        shapes.append([f"{order}", f"{order} {distance}", f"{order} {words[:1]} ...", f"{order} ... {words[-1:]}"])
        shapes[-1] += [f"head {text[edges[0] : edges[1]]}", f"tail {text[edges[2] : edges[3]]}"]
        names = sum(word[0].isupper() for word in text[first[1] : second[0]].split())
        before = text[max(0, first[0] - WORD_CHARACTERS) : first[0]].lower().split()[-1:]
        after = text[second[1] : second[1] + WORD_CHARACTERS].lower().split()[:1]
        outlines.append([f"distance {distance}", f"commas {min(3, gap.count(','))}", f"names {min(4, names)}"])
        outlines[-1] += [f"before {before}", f"{words[:1]} ...", f"... {words[-1:]}", f"after {after}"]
    hashed = {"n_features": FEATURES, "alternate_sign": False, "binary": True, "dtype": np.float32}
    parts = [
        (1.8, HashingVectorizer(token_pattern=r"\b\w{2,5}", **hashed).transform(around), labels + 1),  # rough stems
        (1.1, HashingVectorizer(token_pattern=r"\w+|[^\w\s]", **hashed).transform(between), labels + 1),
        (1.8, HashingVectorizer(analyzer=list, **hashed).transform(shapes), labels + 1),
        (2.0, HashingVectorizer(analyzer=list, **hashed).transform(outlines), 0 * labels),
        (1.0, sparse.csr_array(doubt[:, None], dtype=np.float32), 0 * labels),
    ]
    total = sparse.csr_array((len(labels), FEATURES), dtype=np.float32)
    for number, (weight, part, owners) in enumerate(parts):
        shifts = np.repeat((owners * len(parts) + number) * 7919, np.diff(part.indptr))
        columns = ((part.indices + shifts) % FEATURES).astype(np.int32)
        total += sparse.csr_array((weight * part.data, columns, part.indptr), total.shape)
    return total
