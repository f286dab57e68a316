"""Whether a model learns better from the corrected labels, as people's verdicts judge it."""

from dataclasses import replace
from math import sqrt
from typing import Any

import numpy as np

from auditor.corpus.examples import Directed, fingerprint, sentence_keys
from auditor.errors import AuditorError
from auditor.experiments.gains import points, released
from auditor.experiments.trials import Trials
from auditor.files.digests import digest
from auditor.fixes.batches import settle
from auditor.fixes.changes import requests
from auditor.model.settings import ONE_PASS
from auditor.predictions.routed import model_examples
from auditor.review.estimates import error_rate, reviewed_estimate
from auditor.review.policy import Decisions
from auditor.stats.intervals import Stratified, Z
from auditor.store.folder import Store

FEWEST_TESTS = 20
OUTCOMES = {"confirmed": True, "rejected": False, "undecided": None}
NOT_RANDOM = (
    "The test examples were reviewed because they were doubted, which favours the corrected labels. "
    "For a fair test, review `auditor sample --estimate 400`."
)


def cleaning(store: Store, trials: Trials, limit: int | None) -> dict[str, Any]:
    """Both models train on the audited split, without the test examples' sentences."""
    decisions, examples = Decisions(store), model_examples(store)
    sentences = sentence_keys(examples["text"])
    rows, design, is_random = _test_rows(decisions, sentences)
    old = examples[~np.isin(sentences, sentences[rows])]
    old = old.sample(limit, random_state=0) if limit and limit < len(old) else old
    corrected = released(store, old, requests(decisions, settle(store, decisions)))
    if fingerprint(corrected) == fingerprint(old):
        raise AuditorError(
            "No label outside the test examples is corrected yet. Run `auditor fix` and review its rounds."
        )
    test, results, outcomes = examples.iloc[rows], [], []
    for name, training in (("old", old), ("corrected", corrected)):
        key = digest(trials.data_key, "cleaning", rows.tolist(), fingerprint(training))
        outcomes.append(_outcomes(replace(trials, training=training, test=test, data_key=key), decisions))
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
        "note": " ".join(filter(None, ["" if is_random else NOT_RANDOM, decisions.caveat])),
        "training_examples": len(old),
        "test_examples": len(test),
    }


def _test_rows(decisions: Decisions, sentences: np.ndarray) -> tuple[np.ndarray, Stratified, bool]:
    """The estimate sample if there is one, and otherwise half of the reviewed sentences."""
    if (sample := reviewed_estimate(decisions)) and len(sample.rows) >= FEWEST_TESTS and error_rate(decisions):
        return sample.rows, sample.design, True
    rows = np.array(sorted(each.row for each in decisions.values() if each.wrong is not None), int)
    rows = rows[sentences[rows] % 2 == 0]
    if len(rows) < FEWEST_TESTS:
        raise AuditorError("There are too few verdicts to score on. Review `auditor sample --estimate 400` first.")
    return rows, Stratified(np.array([len(sentences)]), np.zeros(len(rows), int)), False


def _outcomes(trials: Trials, decisions: Decisions) -> dict[str, np.ndarray]:
    """[seed, test example] for each outcome. A verdict of `wrong` decides no prediction but the label."""
    judged = [decisions.get(id) for id in trials.test["id"]]
    truths = np.array(
        [
            [each and each.truth_of(Directed(label)) for each, label in zip(judged, predicted, strict=True)]
            for predicted in map(trials.predictions, trials.settings(ONE_PASS))
        ]
    )
    return {name: (truths == truth).astype(float) for name, truth in OUTCOMES.items()}


def _difference(design: Stratified, differences: np.ndarray) -> dict[str, float]:
    """Paired by example. With several seeds, the interval also allows for their spread."""
    by_example, by_seed = differences.mean(0), [design.mean(each) for each in differences]
    of_seeds = np.var(by_seed, ddof=1) / len(by_seed) if len(by_seed) > 1 else 0
    estimate, margin = design.mean(by_example), Z * sqrt(design.variance(by_example) + of_seeds)
    return {"estimate": estimate, "low": max(-1, estimate - margin), "high": min(1, estimate + margin)}
