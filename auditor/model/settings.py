"""What decides a model: its settings, its folds, and what a saved one says of itself. None of this imports torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import sentence_keys
from auditor.errors import AuditorError
from auditor.files.writing import read_json
from auditor.model.documents import is_whole

MARKINGS = ("mix", "entities", "mask", "abstract")
PAPER = "Bahrami and Yahyapour (2025, arXiv 2508.21049)"
PAPER_HEADS = ("h1", "h2", "h3", "decoder")
ONE_PASS = "pair"
ENTITY_MARKER = "marker"
ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAPER_ENCODER = "FacebookAI/roberta-large"
SMALL_READER = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
BASE_READER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
LARGE_READER = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
MULTILINGUAL_READER = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
# The hub's commit of every model that auditor chooses by itself.
REVISIONS = {
    ENGLISH_ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_ENCODER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    PAPER_ENCODER: "722cf37b1afa9454edce342e7895e588b6ff1d59",
    SMALL_READER: "262ae02f29173eec1c250f90804dc7edc677dcff",
    BASE_READER: "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    LARGE_READER: "cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2",
    MULTILINGUAL_READER: "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
}
REACH = 8  # tokens that `fast` reads on each side of an entity; tuned on the sets of docs/benchmarks.md


@dataclass(frozen=True)
class Settings:
    preset: str = "fast"
    encoder: str = ""  # until the sentences' language has chosen one
    heads: tuple[str, ...] = (ONE_PASS,)
    marking: str = "mix"
    epochs: int | None = None
    batch_size: int | None = None  # sentences for the one-pass model, otherwise examples
    learning_rate: float = 3e-4
    head_learning_rate: float = 2e-3
    frozen_share: float = 1.0  # of the encoder's layers, from the bottom
    max_steps: int | None = None
    folds: int = 3
    seed: int = 0
    revision: str | None = None  # the encoder's commit on the hub, where it is pinned

    def on_encoder(self, name: str) -> "Settings":
        return replace(self, encoder=name, revision=REVISIONS.get(name))

    @property
    def one_pass(self) -> bool:
        return self.heads == (ONE_PASS,)

    @property
    def is_frozen(self) -> bool:
        return self.frozen_share == 1

    @property
    def reach(self) -> int | None:
        """How far from an entity the model reads."""
        return REACH if self.is_frozen else None

    @property
    def uses_types(self) -> bool:
        return self.marking in ("mix", "abstract")

    def schedule(self, examples: pd.DataFrame) -> tuple[int, int]:
        """The epochs and the batch size for training on these examples, unless the user has set them.

        A smaller dataset gets more epochs and smaller batches. Except for the paper's, the numbers were tuned on the
        sets of docs/benchmarks.md.
        """
        passages = examples["text"].nunique() if self.one_pass else len(examples)
        large = passages > 200_000
        if self.preset == "paper":  # Appendix A
            epochs, batch_size = (1, 128) if large else (6, 64)
            batch_size = 24 if len(self.heads) > 1 else batch_size
        elif self.one_pass and is_whole(examples):  # a document is worth about eight sentences
            most_epochs, shown = (12, 1_300) if self.is_frozen else (6, 1_000)
            epochs = min(most_epochs, max(1 if passages > 25_000 else 2, round(shown / passages)))
            batch_size = 2 if passages < 1_000 else 4
        elif self.is_frozen:
            # A sentence with many pairs has more to teach, for the same time.
            shown = 20_000 if len(examples) > 3 * passages else 10_000
            epochs = min(12, max(1 if large else 4, round(shown / passages)))
            batch_size = 16 if passages < 1_500 else 32 if passages < 20_000 else 64
        else:
            epochs = min(6, max(1 if large else 2, round(10_000 / passages)))
            batch_size = 48 if large else 16
        return self.epochs or epochs, self.batch_size or batch_size


PRESETS = {
    "fast": Settings(),
    "thorough": Settings("thorough", head_learning_rate=1e-3, frozen_share=0.5),
    "paper": Settings("paper", PAPER_ENCODER, ("h3",), "mix", None, None, 1e-5, 1e-5, 0.0),
}


def choose_settings(preset: str | None = None, **options: Any) -> Settings:
    """A preset, with the options that are not None in place of its own."""
    name = (preset or "fast").casefold()
    if name not in PRESETS:
        raise AuditorError(f"There is no preset {preset!r}. The presets: {', '.join(PRESETS)}.")
    given = {option: value for option, value in options.items() if value is not None}
    if "heads" in given:
        given["heads"] = _heads(given["heads"])
    if "marking" in given:
        given["marking"] = given["marking"].casefold()
    if name == "fast" and given.get("heads", (ONE_PASS,)) != (ONE_PASS,):
        name = "thorough"  # the other heads learn with the encoder
    if "learning_rate" in given and name != "thorough":
        given["head_learning_rate"] = given["learning_rate"]
    settings = replace(PRESETS[name], **given)
    settings = settings.on_encoder(settings.encoder)
    if settings.marking not in MARKINGS:
        raise AuditorError(f"There is no marking {settings.marking!r}. The markings: {', '.join(MARKINGS)}.")
    if settings.folds < 2:
        raise AuditorError("Out-of-fold prediction needs --folds 2 or more.")
    if settings.one_pass:
        return settings
    # These models train every layer, for which the one-pass model's rate is too high.
    rate = given.get("learning_rate", min(settings.learning_rate, 1e-4))
    return replace(settings, frozen_share=0.0, learning_rate=rate)


def _heads(wanted: str | tuple[str, ...]) -> tuple[str, ...]:
    names = {name.strip().casefold() for name in (wanted.split(",") if isinstance(wanted, str) else wanted)}
    if names in ({ONE_PASS}, {ENTITY_MARKER}):
        return tuple(names)
    if not names <= set(PAPER_HEADS):
        raise AuditorError(
            f"--heads takes any of {', '.join(PAPER_HEADS)} joined by commas, or {ONE_PASS} or {ENTITY_MARKER} alone."
        )
    return tuple(name for name in PAPER_HEADS if name in names)


def folds_of(examples: pd.DataFrame, folds: int, seed: int) -> np.ndarray:
    """A fold per example. A sentence or a whole document, and its duplicates, share one."""
    sentences, codes = np.unique(sentence_keys(examples["text"]), return_inverse=True)
    if len(sentences) < 2:
        raise AuditorError(
            f"One {'document' if is_whole(examples) else 'sentence'} is too few: a model must not judge what it was "
            "trained on. Use --model or --predictions."
        )
    return (np.random.default_rng(seed).permutation(len(sentences)) % folds)[codes]


SAVED_VERSION = 3
DESCRIPTION = "auditor-model.json"
WEIGHTS = "weights.safetensors"
SENTENCES = "training-sentences.npy"


@dataclass(frozen=True)
class SavedModel:
    settings: Settings
    labels: list[str]
    negative: str


def read_saved(folder: Path) -> SavedModel:
    if not all((folder / name).is_file() for name in (DESCRIPTION, WEIGHTS, SENTENCES)):
        raise AuditorError(
            f"{folder} is not a model that `auditor train` saved. For a Hugging Face encoder, use --encoder."
        )
    saved = read_json(folder / DESCRIPTION)
    if saved["version"] > SAVED_VERSION:
        raise AuditorError(f"{folder} was saved by a newer auditor. Upgrade to use it.")
    return msgspec.convert(saved, SavedModel)


def refuse_if_trained_on(folder: Path, examples: pd.DataFrame) -> None:
    seen = int(np.isin(sentence_keys(examples["text"]), np.load(folder / SENTENCES)).sum())
    if seen:
        raise AuditorError(
            f"The model in {folder} was trained on the sentences of {seen:,} of these {len(examples):,} examples, "
            "so it would repeat their labels. Leave out --model to predict out of fold, or choose another --split."
        )
