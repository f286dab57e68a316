"""A table with planted errors, a model that half sees them, and a reviewer who knows the truth."""

from unittest import mock

import numpy as np
import pandas as pd
from helpers import row

from auditor.signals.signal import FURTHER, MISSING, UNSUPPORTED
from auditor.signals.weights import Formula

LABELS = ["P0", "P17", "P19", "P47"]
BUDGET = 150


def planted():
    """P47 is mostly unsupported, a tenth of P17 is, and a third of the pairs without a relation have P19."""
    random = np.random.default_rng(0)
    labels = np.repeat(LABELS, [800, 200, 100, 200])
    wrong = random.random(len(labels)) < pd.Series(labels).map({"P0": 0.33, "P17": 0.1, "P19": 0, "P47": 0.85})
    rows = [row(f"Ann{at} met Bo{at}", f"Ann{at}", f"Bo{at}", label, id=f"e{at}") for at, label in enumerate(labels)]
    return pd.DataFrame(rows).assign(truth=np.where(wrong, np.where(labels == "P0", "P19", "wrong"), "label"))


DATA = planted()
TRUTH = DATA.set_index("id")["truth"]
PAIRS = DATA.drop(columns="truth")
TRUE = PAIRS.assign(label=DATA["truth"].replace("wrong", "P0").mask(DATA["truth"] == "label", DATA["label"]))

# These tests should not move when the bundled weights are fitted again.
WEIGHTS = (
    Formula(MISSING, False, intercept=0.5, weights={"model_related": 0.5, "words_related": 0.4}),
    Formula(UNSUPPORTED, False, intercept=-0.7, weights={"model_doubt": 0.8}),
    Formula(MISSING, False, True, intercept=-1, weights={"model_related": 0.8}),
    Formula(UNSUPPORTED, False, True, intercept=-1, weights={"model_doubt": 0.8}),
    Formula(FURTHER, False, True, intercept=-5),
)
fixed_weights = mock.patch("auditor.ranking.claims.bundled_weights", lambda: WEIGHTS)


def answered(sheet, truth=TRUTH):
    return sheet.assign(verdict=sheet["id"].map(truth))


def is_right(changes, truth=TRUTH):
    """`changes` is as `export` lists them."""
    said = changes["id"].map(truth)
    return (said != "label") & ((changes["corrected"] == "") | (changes["corrected"] == said))


def leaning(audit, holds, sureness=5, others=()):
    """With the predictions of a made-up model, which leans towards the label that `holds` for each example."""
    labels = sorted({*holds, *others, *audit.examples["label"]})
    is_true = np.array(holds)[:, None] == labels
    odds = np.exp(np.random.default_rng(0).normal(size=is_true.shape) + sureness * is_true)
    audit.use_probabilities(odds / odds.sum(1, keepdims=True), labels)
    audit.entail(budget=0)
    return audit


def until_the_sample(audit, answer=answered, **options):
    """Answers the rounds that teach, and returns the sheet of the one that measures."""
    while (done := audit.fix(seed=0, **options)).settled.measured.sample is None:
        assert done.to_review
        audit.verdicts(answer(done.sheet), reviewer="Ann")
    return done.sheet


def in_bulk(audit):
    """The changes that batches make, as `export` lists them."""
    return audit.export("bulk", patch=True).changes.query("by != 'verdict'").reset_index(drop=True)


def finish(audit, answer=answered, **options):
    while (done := audit.fix(seed=0, **options)).to_review:
        audit.verdicts(answer(done.sheet), reviewer="Ann")
    return done.settled
