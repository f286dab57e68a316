"""What each release gains a model that is trained on it, on the user's own test set."""

from collections.abc import Mapping
from dataclasses import replace
from math import log, sqrt
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from scipy import special

from auditor.corpus.datasets import opened
from auditor.corpus.examples import of_documents, sentence_keys, swapped
from auditor.corpus.labels import labels_of, one_spelling
from auditor.corpus.unjoined import without_unjoined
from auditor.errors import AuditorError, counted
from auditor.experiments.trials import Trials, scores_of
from auditor.fixes.batches import settle
from auditor.model.settings import ONE_PASS, folds_of
from auditor.predictions.classifying import split_examples
from auditor.release.best_guess import best_guess, changed_examples
from auditor.release.outcome import Request, requests
from auditor.review.policy import Decisions
from auditor.stats.scores import f1_terms, score
from auditor.store.folder import Store

NOISY, CONTROL, CHECKED, GUESSED = "noisy", "noisy, tuned threshold", "checked release", "best guess"
TUNING_PART = 5
THRESHOLDS = sorted(np.linspace(-6, 3, 37).tolist(), key=abs)  # in log-odds; of equals, the least change wins
ALIKE = 20  # times as likely, from which the test set's labels are said to be like the noisy ones
AS_NOISY = (
    "The test set may be as noisy as the training data: the frequencies of its labels are closer to the noisy labels' "
    "than to the best guess's. A noisy test set counts right predictions as mistakes. If nobody has checked it, audit "
    "it too, and test on its release."
)


def read_test(store: Store, named: Any) -> pd.DataFrame:
    """Its test split, or its only one, read as the audited data was and with the same names for labels."""
    own = store.audited.origin.options
    is_known_name = isinstance(named, str) and not Path(named).exists()
    options = msgspec.structs.replace(own, data=own.data if is_known_name else None, split=None, patches=())
    with opened(named, options, store.progress) as dataset:
        split = dataset.read(dataset.audited_split(), store.progress)
        negative = dataset.negative(labels_of([split]))
    split = without_unjoined(split, negative)
    if of_documents(split.examples) != store.dataset.has_documents:
        raise AuditorError(f"Of {split.file} and the audited data, one has whole documents and the other sentences.")
    known = sorted(store.examples["label"].unique())
    labels = one_spelling(split.examples["label"].replace(negative, store.negative), known)
    if not labels[labels != store.negative].isin(known).any():
        raise AuditorError(f"{split.file} has none of the audited data's relations. Give both the same labels.")
    return store.with_types(split_examples(split).assign(label=labels.array))


def overlap(training: pd.DataFrame, test: pd.DataFrame) -> int:
    """The test examples whose text the training data has too."""
    trained, tested = (sentence_keys(table["text"]) for table in (training, test))
    if np.isin(trained, tested).all():
        raise AuditorError("The test set overlaps all of the audited data. Give --test other sentences.")
    return int(np.isin(tested, trained).sum())


def released(store: Store, examples: pd.DataFrame, asked: Mapping[str, Request]) -> pd.DataFrame:
    """These examples, as the writer of a release would leave them."""
    release = store.snapshot.tried({id: each.correction for id, each in asked.items()})
    changed = changed_examples(examples, release, store.negative)
    table = examples.iloc[changed["row"]].reset_index(drop=True).assign(label=changed["label"].astype("str"))
    return pd.concat([table[~changed["reversed"]], swapped(table[changed["reversed"]])]).sort_index()


def gains(trials: Trials, overlapping: int) -> dict[str, Any]:
    store, noisy, test = trials.store, trials.training, trials.test
    decisions = Decisions(store)
    settled = settle(decisions)
    checked = requests(decisions, settled.changes)
    trainings = {
        NOISY: noisy,
        CONTROL: noisy,
        CHECKED: released(store, noisy, checked),
        GUESSED: released(store, noisy, best_guess(decisions, settled).asked),
    }
    threshold = _tuned_threshold(trials)
    predictions = {}
    for name, training in trainings.items():
        own = replace(trials, training=training, labels=name)
        predictions[name] = own.by_seed(ONE_PASS, threshold=threshold if name == CONTROL else 0)
    over_noisy = {
        name: paired_gain(test, each, predictions[NOISY], store.negative) for name, each in predictions.items()
    }
    over_control = paired_gain(test, predictions[GUESSED], predictions[CONTROL], store.negative)
    rows = []
    for name, runs in predictions.items():
        row = {"labels": name, "training_examples": len(trainings[name])}
        row |= scores_of(test["label"], runs, store.negative)[["precision", "recall", "f1"]].mean().to_dict()
        gain = dict(zip(("gain_in_f1", "gain_low", "gain_high"), over_noisy[name].values(), strict=True))
        rows.append(row if name == NOISY else row | gain)
    warnings = [AS_NOISY] if looks_noisy(test, trainings) else []
    if overlapping:
        warnings.append(
            f"The test set overlaps the training data: the text of {counted(overlapping, 'test example')} is in both, "
            "and was left out of training."
        )
    return {
        "title": "Training on the noisy labels and on each release: scores on your test set",
        "rows": rows,
        "gain_over_control": over_control,
        "overlapping": overlapping,
        "test_looks_noisy": AS_NOISY in warnings,
        "finding": " ".join([_finding(over_noisy[CHECKED], over_noisy[GUESSED], over_control), *warnings]),
        "note": "Gains are over the noisy labels, with paired 95% intervals. In the second row, the threshold for "
        f"predicting a relation was tuned on a held-out fifth of the noisy labels. {decisions.caveat}".strip(),
    }


def _tuned_threshold(trials: Trials) -> float:
    """The one with the best F1 on a part of the noisy labels, for a model that was trained on the others."""
    noisy, negative = trials.training, trials.store.negative
    if negative not in noisy["label"].array:
        return 0
    is_held_out = folds_of(noisy, TUNING_PART, 0) == 0
    tuning = replace(trials, training=noisy[~is_held_out], test=noisy[is_held_out], labels="for tuning")
    settings = tuning.settings(ONE_PASS)[0]
    return max(
        THRESHOLDS, key=lambda each: score(tuning.test["label"], tuning.predictions(settings, each), negative).f1
    )


def paired_gain(test: pd.DataFrame, new: list[pd.Series], old: list[pd.Series], negative: str) -> dict[str, float]:
    """The gain in micro F1 of the `new` predictions over the `old`, as a mean over seeds, with its 95% interval.

    Each F1 is a ratio, and is linearised (Särndal et al. 1992) with sentences or documents as the sampled units.
    `over_seeds` adds the luck of training. A test set without relations has a gain of 0.
    """
    units = pd.factorize(test["text"])[0]

    def linearised(predicted: pd.Series) -> tuple[float, np.ndarray]:
        above, below = f1_terms(test["label"], predicted, negative)
        f1 = above.sum() / max(1, below.sum())
        return f1, np.bincount(units, above - f1 * below) / max(1, below.sum())

    pairs = [(linearised(after), linearised(before)) for after, before in zip(new, old, strict=True)]
    by_seed = [after[0] - before[0] for after, before in pairs]
    by_unit = np.mean([after[1] - before[1] for after, before in pairs], 0)
    return over_seeds(by_seed, by_unit @ by_unit * len(by_unit) / max(1, len(by_unit) - 1))


def over_seeds(differences: list[float], test_variance: float) -> dict[str, float]:
    """The mean of the seeds' `differences`, with a 95% interval for the luck of the test set and of training.

    The two variances add. Few seeds tell theirs poorly, so the margin is Student's, with Satterthwaite's (1946)
    degrees of freedom. One seed shows no spread, and leaves the test set's variance alone.
    """
    seeds, estimate = len(differences), float(np.mean(differences))
    of_seeds = np.var(differences, ddof=1) / seeds if seeds > 1 else 0
    variance = test_variance + of_seeds
    freedom = (seeds - 1) * (variance / of_seeds) ** 2 if of_seeds else np.inf
    margin = float(special.stdtrit(freedom, 0.975)) * sqrt(variance)
    return {"estimate": estimate, "low": max(-1, estimate - margin), "high": min(1, estimate + margin)}


def looks_noisy(test: pd.DataFrame, trainings: Mapping[str, pd.DataFrame]) -> bool:
    """Whether the test labels are much likelier under the noisy labels' frequencies than under the best guess's.

    The best guess adds too much on purpose, so the checked release must not fit them better either. This sees only
    noise that moves the frequencies, as missing and unsupported relations do.
    """
    tables = {"test": test, **trainings}
    counts = pd.DataFrame({name: table["label"].value_counts() for name, table in tables.items()}).fillna(0)
    smoothed = counts[[NOISY, CHECKED, GUESSED]] + 0.5
    fits = counts["test"] @ np.log(smoothed / smoothed.sum())
    return bool(fits[NOISY] - fits[GUESSED] > log(ALIKE) and fits[NOISY] >= fits[CHECKED])


def _finding(checked: dict[str, float], guessed: dict[str, float], over_control: dict[str, float]) -> str:
    figures = (
        f"Against the noisy labels, the checked release changes F1 by {points(checked)}, and the best guess by "
        f"{points(guessed)}. Against the tuned threshold, the best guess changes it by {points(over_control)}."
    )
    if checked["low"] <= 0 and guessed["low"] <= 0:
        return f"{figures} Cleaning gains nothing that this test set can show."
    if guessed["low"] > 0 >= over_control["low"]:
        return f"{figures} The best guess gains nothing clear beyond what a tuned threshold gives."
    return figures


def points(difference: dict[str, float]) -> str:
    estimate, low, high = (100 * value for value in difference.values())
    return f"{estimate:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
