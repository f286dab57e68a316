"""cleanlab's recipe for text: embed each marked pair, then five-fold logistic regression."""

import warnings

import numpy as np
import pandas as pd
import torch
from common import WORK
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from transformers import AutoModel, AutoTokenizer

from auditor.corpus.examples import marked_sentence
from auditor.model.settings import ENGLISH_ENCODER

BATCH = 32  # sorted by length and in fp32, as sentence-transformers does it


def recipe_probabilities(name: str, examples: pd.DataFrame, *, again: bool = False) -> np.ndarray:
    """[example, label], with the labels sorted."""
    kept = WORK / f"cleanlab-{name}.npy"
    if again or not kept.exists():
        with warnings.catch_warnings(action="ignore"):  # labels with fewer examples than folds
            probabilities = cross_val_predict(
                LogisticRegression(max_iter=400),
                _embed(examples),
                examples["label"].to_numpy(object),
                cv=5,
                method="predict_proba",
            )
        WORK.mkdir(parents=True, exist_ok=True)
        np.save(kept, probabilities)
    return np.load(kept)


@torch.inference_mode()
def _embed(examples: pd.DataFrame) -> np.ndarray:
    tokenizer, encoder = AutoTokenizer.from_pretrained(ENGLISH_ENCODER), AutoModel.from_pretrained(ENGLISH_ENCODER)
    texts = [marked_sentence(example) for example in examples.itertuples()]
    vectors = np.zeros((len(texts), encoder.config.hidden_size), np.float32)
    for rows in np.split(np.argsort([len(text) for text in texts]), range(BATCH, len(texts), BATCH)):
        batch = tokenizer(
            [texts[row] for row in rows], padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        summed = (encoder(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
        vectors[rows] = torch.nn.functional.normalize(summed).numpy()
    return vectors
