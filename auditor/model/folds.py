"""Which sentences are predicted together, by a model that has seen none of them."""

import numpy as np
import pandas as pd

from auditor.corpus.examples import sentence_keys
from auditor.errors import AuditorError


def folds_of(examples: pd.DataFrame, folds: int, seed: int) -> np.ndarray:
    """A fold per example. A sentence and its duplicates share one."""
    sentences, codes = np.unique(sentence_keys(examples["text"]), return_inverse=True)
    if len(sentences) < 2:
        raise AuditorError(
            "One sentence is too few: a model must not judge what it was trained on. Use --model or --predictions."
        )
    return (np.random.default_rng(seed).permutation(len(sentences)) % folds)[codes]
