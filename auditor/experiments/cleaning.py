"""Whether a model learns better from the corrected labels, as people's verdicts judge it."""

from dataclasses import replace
from typing import Any

import numpy as np

from auditor.corpus.examples import Directed, fingerprint, sentence_keys
from auditor.errors import AuditorError
from auditor.estimates.error_rate import error_rate
from auditor.estimates.reviewed import reviewed_estimate
from auditor.experiments.gains import over_seeds, points, released
from auditor.experiments.trials import Trials, at_most
from auditor.fixes.batches import settle
from auditor.model.settings import ONE_PASS
from auditor.predictions.classifying import model_examples
from auditor.release.outcome import requests
from auditor.review.policy import Decisions
from auditor.stats.intervals import Stratified

FEWEST_TESTS = 20
OUTCOMES = {"confirmed": True, "rejected": False, "undecided": None}


def cleaning(trials: Trials) -> dict[str, Any]:
    """Both models are tested on the error-rate sample, and train on the audited split without its sentences."""
    store = trials.store
    decisions, examples = Decisions(store), model_examples(store)
    sample = reviewed_estimate(decisions)
    if not (sample and len(sample.rows) >= FEWEST_TESTS and error_rate(decisions)):
        raise AuditorError(
            "The models are scored on a reviewed random sample. Review `auditor sample --estimate 400` first, "
            "or give a test set of your own with --test."
        )
    rows, design, sentences = sample.rows, sample.design, sentence_keys(examples["text"])
    old = at_most(trials.limit, examples[~np.isin(sentences, sentences[rows])])
    corrected = released(store, old, requests(decisions, settle(decisions).changes))
    if fingerprint(corrected) == fingerprint(old):
        raise AuditorError(
            "No label outside the test examples is corrected yet. Run `auditor fix` and review its rounds."
        )
    test, results, outcomes = examples.iloc[rows], [], []
    for name, training in (("old", old), ("corrected", corrected)):
        outcomes.append(_outcomes(replace(trials, training=training, test=test, labels=f"{name} labels"), decisions))
        shares = {outcome: design.mean(values.mean(0)) for outcome, values in outcomes[-1].items()}
        results.append({"labels": name, "training_examples": len(training), **shares})
    gain, fall = (_difference(design, outcomes[1][name] - outcomes[0][name]) for name in ("confirmed", "rejected"))
    return {
        "title": "Training on the old and on the corrected labels: what verdicts say of the predictions",
        "rows": results,
        "difference": gain,
        "difference_in_rejected": fall,
        "finding": f"With the corrected labels, the share of predictions that verdicts confirm changes by "
        f"{points(gain)}, and the share that they reject by {points(fall)}.",
        "note": decisions.caveat,
        "training_examples": len(old),
        "test_examples": len(test),
    }


def _outcomes(trials: Trials, decisions: Decisions) -> dict[str, np.ndarray]:
    """[seed, test example] for each outcome. A verdict of `wrong` decides no prediction but the label."""
    judged = [decisions.get(id) for id in trials.test["id"]]
    truths = np.array(
        [
            [each and each.truth_of(Directed(label)) for each, label in zip(judged, predicted, strict=True)]
            for predicted in trials.by_seed(ONE_PASS)
        ]
    )
    return {name: (truths == truth).astype(float) for name, truth in OUTCOMES.items()}


def _difference(design: Stratified, differences: np.ndarray) -> dict[str, float]:
    """Of `differences` [seed, test example], which are paired by example."""
    return over_seeds([design.mean(each) for each in differences], design.variance(differences.mean(0)))
