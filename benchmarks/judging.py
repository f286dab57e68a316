"""A real language model as a judge, on random rows that have truth. Usage: judging.py ENDPOINT MODEL [ROWS]"""

import sys

import numpy as np
import pandas as pd
from common import WORK, data_path, seconds, show, truth
from sklearn.metrics import roc_auc_score

from auditor import Audit
from auditor.review.policy import Decisions, model_doubt
from auditor.store.folder import Store


def measure(endpoint: str, model: str, size: int) -> pd.Series:
    """The rows are a dataset of their own, so the other options that a question offers are its commonest labels."""
    examples = pd.read_csv(data_path("bench/webred/pairs.csv"), keep_default_na=False)
    examples = examples[~np.isnan(truth("webred", examples["id"]))].sample(size, random_state=0)
    audit = Audit(WORK / f"judged-{size}-{model.replace('/', '-')}").load(examples)
    audit.disagreements(predictions=examples[["id"]].assign(prediction=examples["label"]), entailment_budget=0)
    taken = seconds(lambda: audit.judge(endpoint, model, len(audit.examples)))
    evidence = Decisions(Store(audit.folder)).evidence
    doubt = pd.Series({id: model_doubt(each) for id, each in evidence.items()}, dtype=float).dropna()
    wrong = truth("webred", doubt.index.to_series())
    return pd.Series(
        {
            "answered": len(doubt),
            "share wrong": wrong.mean(),
            "share that it doubts": (doubt > 0.5).mean(),
            "accuracy": ((doubt > 0.5) == wrong).mean(),
            "ROC AUC": roc_auc_score(wrong, doubt),
            "seconds": taken,
        }
    )


if __name__ == "__main__":
    show(f"{sys.argv[2]} on webred", measure(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 200))
