"""What a saved model's folder says about it. Importing this does not import torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from auditor.corpus.examples import sentence_keys
from auditor.errors import AuditorError
from auditor.files.writing import read_json
from auditor.model.settings import Settings, settings_from

VERSION = 2
CARD = "auditor-model.json"
WEIGHTS = "weights.safetensors"
SENTENCES = "training-sentences.npy"


@dataclass(frozen=True)
class Card:
    settings: Settings
    labels: list[str]
    negative: str


def read_card(folder: Path) -> Card:
    if not all((folder / name).is_file() for name in (CARD, WEIGHTS, SENTENCES)):
        raise AuditorError(
            f"{folder} is not a model that `auditor train` saved. For a Hugging Face encoder, use --encoder."
        )
    card = read_json(folder / CARD)
    if card["version"] > VERSION:
        raise AuditorError(f"{folder} was saved by a newer auditor. Upgrade to use it.")
    return Card(settings_from(card["settings"]), card["labels"], card["negative"])


def refuse_if_trained_on(folder: Path, examples: pd.DataFrame) -> None:
    seen = int(np.isin(sentence_keys(examples["text"]), np.load(folder / SENTENCES)).sum())
    if seen:
        raise AuditorError(
            f"The model in {folder} was trained on the sentences of {seen:,} of these {len(examples):,} examples, "
            "so it would repeat their labels. Leave out --model to predict out of fold, or choose another --split."
        )
