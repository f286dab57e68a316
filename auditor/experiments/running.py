"""Running an experiment on an audit's dataset, and explaining an audit's predictions."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor.errors import AuditorError
from auditor.experiments import EXPERIMENTS
from auditor.experiments.trials import Trials
from auditor.files.digests import digest
from auditor.model.settings import choose_settings
from auditor.predictions.routed import require_sentences, runner, types_digest, without_sentences
from auditor.progress import Progress
from auditor.store.folder import Store

HELD_OUT_PART = 5


def check_experiment(name: str) -> None:
    if name not in EXPERIMENTS:
        raise AuditorError(f"There is no experiment {name!r}. The experiments: {', '.join(EXPERIMENTS)}.")


def run_experiment(
    store: Store,
    name: str,
    options: dict[str, Any],
    seeds: int,
    limit: int | None,
    device: str | None,
    progress: Progress,
) -> dict[str, Any]:
    """Tests on the audited split. A dataset with one split has a fifth of its sentences held out."""
    from auditor.model.runs import folds_of

    require_sentences(store)
    settings = choose_settings(**options)
    test, training = store.examples, store.training_examples()
    if training is None:
        held_out = folds_of(test, HELD_OUT_PART, 0) == 0
        training, test = test[~held_out], test[held_out]
    training = without_sentences(training, [test], progress)
    training, test = (
        table.sample(limit, random_state=0) if limit and limit < len(table) else table for table in (training, test)
    )
    key = digest(store.dataset["key"], types_digest(training, test), limit)
    trials = Trials(
        training,
        test,
        key,
        options,
        seeds,
        runner(store.folder / "runs" / "experiments", store.negative, device, progress),
    )
    result = {
        "experiment": name,
        "dataset": store.dataset["name"],
        **EXPERIMENTS[name](trials),
        "encoder": settings.encoder,
        "epochs": settings.schedule(len(training))[0],
        "max_steps": settings.max_steps,
        "seeds": list(range(settings.seed, settings.seed + seeds)),
        "training_examples": len(training),
        "test_examples": len(test),
    }
    store.record(experiments={**store.state.get("experiments", {}), name: result})
    return result


def explain(store: Store, rows: np.ndarray, device: str | None, progress: Progress) -> dict[str, Any]:
    """Stores word credit for these examples, each from the model that predicted it, and tests it by removing words."""
    settings = store.run.get("settings", {})
    if not {"h1", "h3"} & set(settings.get("heads", ())):
        raise AuditorError(
            "Only a model that routes over tokens gives credit to words. Run `auditor disagreements --heads h3`."
        )
    from auditor.model.classifier import Classifier
    from auditor.model.credit import removal_test, word_credit
    from auditor.model.hardware import Hardware
    from auditor.model.runs import folds_of

    folders = np.full(len(rows), store.run.get("model") or str(store.run_folder() / "model"), object)
    if store.run["method"] == "out of fold":
        folds = folds_of(store.examples, settings["folds"], settings["seed"])[rows]
        folders = np.array([str(store.run_folder() / f"fold-{fold + 1}") for fold in folds])
    hardware, tables, falls = Hardware(device), [], []
    with progress.task("Assigning credit", len(rows)) as advance:
        for folder in np.unique(folders):
            model, examples = Classifier.load(Path(folder)), store.examples.iloc[rows[folders == folder]]
            credit = list(word_credit(model, examples, hardware, advance))
            falls.append(removal_test(model, examples, credit, hardware))
            tables.append(pd.DataFrame({"id": examples["id"], "words": [json.dumps(words) for words in credit]}))
    credited, random = np.concatenate(falls).mean(0).tolist()
    result = {"examples": len(rows), "fall_without_credited_words": credited, "fall_without_random_words": random}
    store.save_table(
        "credit", pd.concat(tables), digest(store.run["key"], rows.tolist()), run=store.run["key"], **result
    )
    return result
