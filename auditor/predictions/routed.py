"""Training and running the routing model for an audit. torch is imported only once there is work for it."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import sentence_keys
from auditor.errors import AuditorError
from auditor.files.digests import checksum, digest
from auditor.files.tables import content_hash
from auditor.files.writing import remove
from auditor.model import saved
from auditor.model.settings import Settings
from auditor.predictions.runs import DETAILS, reuse_run, save_run
from auditor.progress import Progress
from auditor.store.datasets import DataOptions, read_splits
from auditor.store.folder import Store

if TYPE_CHECKING:
    from auditor.model.runs import Runner


def is_main_process() -> bool:
    """Under torchrun or `accelerate launch`, the first process alone writes and reports."""
    return os.environ.get("RANK", "0") == "0"


def exclusively(store: Store) -> AbstractContextManager[None]:
    return store.computing() if is_main_process() else nullcontext()


def main_process_first(prepare: Callable[[], None], store: Store, device: str | None) -> None:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        return prepare()
    from auditor.model.hardware import Hardware

    hardware = Hardware(device)
    if hardware.is_main:
        prepare()
    hardware.wait()
    store.forget()


def runner(folder: Path, negative: str, device: str | None, progress: Progress) -> "Runner":
    from auditor.model.hardware import Hardware
    from auditor.model.runs import Runner

    return Runner(folder, negative, Hardware(device), progress)


def require_sentences(store: Store) -> None:
    if not store.dataset["has_text"]:
        raise AuditorError("This audit has no sentences for a model to read. Name the DATASET.")


def predict_audit(store: Store, recipe: Settings | Path, device: str | None, progress: Progress) -> None:
    """With settings, trains on the training split, or else out of fold. With a folder, loads that model."""
    require_sentences(store)
    examples = store.examples
    details: dict[str, Any]
    if isinstance(recipe, Path):
        settings, training = saved.read_card(recipe).settings, None
        saved.refuse_if_trained_on(recipe, examples)
        details = {"method": "loaded", "model": str(recipe.resolve()), "weights": checksum(recipe / saved.WEIGHTS)}
    else:
        settings, training = recipe, store.training_examples()
        details = {"method": "out of fold" if training is None else "trained on the training split"}
    details |= {
        "settings": asdict(settings),
        "types": types_digest(examples, training) if settings.uses_types else None,
    }
    key = digest(store.dataset["key"], {**details, "model": None})
    if (store.run_folder(key) / DETAILS).exists():
        progress.notice("These predictions are already computed.")
        if is_main_process():
            reuse_run(store, key)
        return
    if settings.uses_types:
        _notice_types(store, details["types"], progress)
    run = runner(store.run_folder(key), store.negative, device, progress)
    if isinstance(recipe, Path):
        from auditor.model.classifier import Classifier

        output = run.held_out(Classifier.load(recipe), examples)
    elif training is not None:
        output = run.held_out(
            run.trained("model", settings, without_sentences(training, [examples], progress)), examples
        )
    else:
        output = run.out_of_fold(settings, examples)
    if is_main_process():
        details["device"] = run.hardware.device.type
        save_run(store, key, details, output.labels, output.probabilities, columns=output.reverse)


def train_model(
    store: Store, options: DataOptions, settings: Settings, output: Path, device: str | None, progress: Progress
) -> None:
    """Trains on the training split, or the only one, using any types that the audit has resolved."""
    splits, negative = read_splits(options, progress)
    chosen = [split for split in splits if split.name == "train" or len(splits) == 1]
    if not chosen:
        raise AuditorError(
            f"There is no training split among {', '.join(split.name for split in splits)}. Choose one with --split."
        )
    others = [split.examples for split in splits if split is not chosen[0]]
    examples = store.with_types(without_sentences(chosen[0].examples, others, progress))
    key = digest(chosen[0].checksum, content_hash(examples), asdict(settings), negative)
    stamp = output / "training.key"
    if stamp.is_file() and stamp.read_text() == key:
        return progress.notice(f"{output} already holds this model.")
    if output.is_file() or (output.exists() and any(output.iterdir())):
        raise AuditorError(f"{output} already exists, and is left as it is. Remove it, or choose another --output.")
    scratch = output.resolve().with_name(f".{output.resolve().name}.training-{key}")
    runner(scratch, negative, device, progress).trained("model", settings, examples)
    if is_main_process():
        (scratch / "model" / stamp.name).write_text(key)
        (scratch / "model").replace(output)
        remove(scratch)


def without_sentences(training: pd.DataFrame, others: list[pd.DataFrame], progress: Progress) -> pd.DataFrame:
    keys = sentence_keys(training["text"])
    shared = np.zeros(len(keys), bool)
    for other in others:
        shared |= np.isin(keys, sentence_keys(other["text"]))
    if shared.all():
        raise AuditorError("Every training sentence is also in another split. Name one file, to audit it out of fold.")
    if shared.any():
        progress.notice(f"{shared.sum():,} training examples are left out, because another split has their sentence.")
    return training[~shared]


def types_digest(*tables: pd.DataFrame | None) -> str:
    types = (table[["head_type", "tail_type"]] for table in tables if table is not None)
    return digest([content_hash(columns) for columns in types])


def types_changed(store: Store) -> bool:
    """Since the audit's own model last predicted."""
    used = store.run.get("types")
    training = store.training_examples() if used and store.run["method"] != "loaded" else None
    return bool(used) and used != types_digest(store.examples, training)


def _notice_types(store: Store, types: str, progress: Progress) -> None:
    if store.state.get("run", {}).get("types") not in (None, types):
        progress.notice("Entity types have changed since the last predictions, so these are computed again.")
    examples = store.examples
    untyped = pd.concat([examples[f"{role}_id"][examples[f"{role}_type"] == ""] for role in ("head", "tail")])
    if untyped.empty:
        return
    asked = store.table("types", ["entity"])
    items = untyped[untyped.str.fullmatch(r"Q\d+")]
    resolvable = items[~items.isin([] if asked is None else asked["entity"])].nunique()
    advice = (
        f"Wikidata may have types for {resolvable:,} entities. To use them and train only once, stop now (Ctrl-C) "
        "and run `auditor resolve-types`, then this command again."
    )
    progress.notice(
        f"Types are missing for {len(untyped):,} of {2 * len(examples):,} entity mentions. "
        + (advice if resolvable else "The model works without them.")
    )
