"""Running an experiment on an audit's dataset, and explaining an audit's predictions."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditor.errors import AuditorError
from auditor.experiments import cleaning, gains, paper
from auditor.experiments.trials import Trials, at_most
from auditor.model.settings import choose_settings, folds_of
from auditor.predictions.classifying import (
    OUT_OF_FOLD,
    model_examples,
    model_training,
    require_sentences,
    runner,
    with_encoder,
    without_sentences,
)
from auditor.predictions.current import Chosen, predictions_of
from auditor.predictions.guesses import guesses_of
from auditor.release.best_guess import refuse_test_split
from auditor.store.contents import CREDITED_WORDS, Credit, Experiments
from auditor.store.folder import Store

EXPERIMENTS: dict[str, Callable[[Trials], dict[str, Any]]] = {
    "granularity": paper.granularity,
    "type-subsets": paper.type_subsets,
    "shortcuts": paper.shortcuts,
    "heads": paper.heads,
    "re-representation": paper.re_representation,
    "cleaning": cleaning.cleaning,
}
HELD_OUT_PART = 5
CLEANING_SEEDS = 3  # its intervals must allow for the luck of training, which one seed cannot show


def current_credit(store: Store) -> Credit | None:
    credit = store.state.get(Credit)
    return credit if credit and credit.run == guesses_of(store).key else None


def word_credit(store: Store) -> dict[str, str]:
    """By example id, as JSON; only where it belongs to the present predictions."""
    table = store.state.table(CREDITED_WORDS) if current_credit(store) else None
    return {} if table is None else dict(zip(table["id"], table["words"], strict=True))


def run_experiment(
    store: Store, name: str, options: dict[str, Any], seeds: int | None, limit: int | None, own_test: Any = None
) -> dict[str, Any]:
    """Tests on the user's `own_test` set, or else on the audited split. Of a lone split, a fifth is held out."""
    if name not in EXPERIMENTS:
        raise AuditorError(f"There is no experiment {name!r}. The experiments: {', '.join(EXPERIMENTS)}.")
    if own_test is not None and name != "cleaning":
        raise AuditorError(f"--test is for `auditor experiment cleaning`. {name} tests on the audited split.")
    require_sentences(store)
    settings = with_encoder(choose_settings(**options), store.examples, store.progress)
    if own_test is None:
        test, training, experiment = model_examples(store), model_training(store), EXPERIMENTS[name]
    else:
        refuse_test_split(store)
        test, training = gains.read_test(store, own_test), model_examples(store)
        experiment = partial(gains.gains, overlapping=gains.overlap(training, test))
    if training is None:
        held_out = folds_of(test, HELD_OUT_PART, 0) == 0
        training, test = test[~held_out], test[held_out]
    training, test = at_most(limit, without_sentences(training, [test], store.progress)), at_most(limit, test)
    seeds = seeds or (CLEANING_SEEDS if name == "cleaning" else 1)
    own_runner = runner(store, store.folder / "experiments", store.negative)
    trials = Trials(store, training, test, limit, {**options, "encoder": settings.encoder}, seeds, own_runner)
    result = {
        "experiment": name,
        "dataset": store.dataset.name,
        "training_examples": len(training),
        "test_examples": len(test),
        **experiment(trials),
        "encoder": settings.encoder,
        "revision": settings.revision,
        "epochs": max(trials.epochs),
        "max_steps": settings.max_steps,
        "seeds": list(range(settings.seed, settings.seed + seeds)),
    }
    store.state.put(Experiments({**store.state.or_default(Experiments).results, name: result}))
    return result


def explain(store: Store, rows: np.ndarray) -> Credit:
    """Stores word credit for these examples, each from the model that predicted it, and tests it by removing words."""
    predictions, chosen = predictions_of(store), store.state.get(Chosen)
    settings = predictions.run.settings
    if not (chosen and settings and {"h1", "h3"} & set(settings.heads)):
        raise AuditorError(
            "Only a model that routes over tokens gives credit to words. Run `auditor disagreements --heads h3`."
        )
    if store.dataset.has_documents:
        raise AuditorError("Credit is given to the words of sentences, and this dataset has whole documents.")
    from auditor.model.classifier import Classifier
    from auditor.model.explaining import removal_test
    from auditor.model.explaining import word_credit as credit_of
    from auditor.model.hardware import Hardware

    folders = np.full(len(rows), [*chosen.recipe.paths, predictions.folder / "model"][0])
    if predictions.run.method == OUT_OF_FOLD:
        folds = folds_of(store.examples, settings.folds, settings.seed)[rows]
        folders = np.array([predictions.folder / f"fold-{fold + 1}" for fold in folds])
    hardware, tables, falls = Hardware(store.device), [], []
    with store.progress.task("Assigning credit", len(rows)) as advance:
        for folder in np.unique(folders):
            model, examples = Classifier.load(folder), store.examples.iloc[rows[folders == folder]]
            credit = list(credit_of(model, examples, hardware, advance))
            falls.append(removal_test(model, examples, credit, hardware))
            tables.append(pd.DataFrame({"id": examples["id"], "words": [json.dumps(words) for words in credit]}))
    result = Credit(predictions.run.key, len(rows), *np.concatenate(falls).mean(0).tolist())
    store.state.put(result)
    store.state.put_table(CREDITED_WORDS, pd.concat(tables))
    return result
