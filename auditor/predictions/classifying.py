"""Training and running the routing model for an audit. torch is imported only once there is work for it."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from auditor.corpus.datasets import read_splits
from auditor.corpus.examples import ROLES, Split, sentence_keys
from auditor.corpus.language import ENGLISH, language_of
from auditor.corpus.options import DataOptions
from auditor.errors import AuditorError
from auditor.files.digests import checksum, digest, model_identity
from auditor.files.tables import content_hash
from auditor.files.writing import remove
from auditor.model.documents import MENTION_COLUMNS, whole_documents
from auditor.model.memory import release_freed_memory
from auditor.model.settings import (
    ENGLISH_ENCODER,
    MULTILINGUAL_ENCODER,
    WEIGHTS,
    Settings,
    read_saved,
    refuse_if_trained_on,
)
from auditor.predictions.runs import Loaded, Recipe, Run, Trained, examples_identity, save_run
from auditor.progress import Progress, is_main_process
from auditor.store.contents import TYPES
from auditor.store.folder import Store

if TYPE_CHECKING:
    from auditor.model.runs import Runner

OUT_OF_FOLD = "out of fold"
LEARNABLE_SHARE = 0.5  # of the related examples must have a label that the training split has too


def runner(store: Store, folder: Path, negative: str) -> "Runner":
    from auditor.model.hardware import Hardware
    from auditor.model.runs import Runner

    return Runner(folder, negative, Hardware(store.device), store.progress)


def require_sentences(store: Store) -> None:
    if not store.dataset.has_text:
        raise AuditorError("This audit has no sentences for a model to read. Name the DATASET.")


def model_examples(store: Store) -> pd.DataFrame:
    """The audited examples, as a model may see them."""
    if store.dataset.has_documents:
        return whole_documents(store.examples, store.documents, store.mentions)
    return store.examples


def model_training(store: Store) -> pd.DataFrame | None:
    """The training split. An audit keeps only its own split's documents, so those are always predicted out of fold."""
    return None if store.dataset.has_documents else store.training_examples()


def split_examples(split: Split) -> pd.DataFrame:
    if split.documents is None or split.mentions is None:
        return split.examples
    return whole_documents(split.examples, split.documents, split.mentions)


def with_encoder(settings: Settings, examples: pd.DataFrame, progress: Progress) -> Settings:
    """The user's or the preset's encoder, or else one for the sentences' language."""
    if settings.encoder:
        return settings
    if (language := language_of(examples["text"].unique())) == ENGLISH:
        return settings.on_encoder(ENGLISH_ENCODER)
    progress.notice(
        f"The sentences are not in English (language code {language}), so the encoder is {MULTILINGUAL_ENCODER}."
    )
    return settings.on_encoder(MULTILINGUAL_ENCODER)


def recipe_for(store: Store, model: Settings | Path) -> Recipe:
    require_sentences(store)
    source: Trained | Loaded
    if isinstance(model, Path):
        settings, training = read_saved(model).settings, None
        source = Loaded(str(model.resolve()), checksum(model / WEIGHTS))
    else:
        settings, training = with_encoder(model, store.examples, store.progress), model_training(store)
        source = Trained(settings, model_identity(settings.encoder))
    types = types_digest(store.examples, training) if settings.uses_types else None
    return Recipe(examples_identity(store), types, source)


def predict_audit(store: Store, source: Trained | Loaded, folder: Path) -> None:
    """Saves predictions in `folder`: by a saved model, by one trained on the training split, or else out of fold."""
    examples = model_examples(store)
    if isinstance(source, Loaded):
        settings = read_saved(Path(source.folder)).settings
        refuse_if_trained_on(Path(source.folder), examples)
    else:
        settings = source.settings
    if settings.uses_types:
        _notice_types(store)
    release_freed_memory()
    run = runner(store, folder, store.negative)
    if isinstance(source, Loaded):
        from auditor.model.classifier import Classifier

        method, output = "loaded", run.held_out(Classifier.load(Path(source.folder)).exactly(), examples)
    elif (training := _useful_training(store)) is not None:
        training = without_sentences(training, [examples], store.progress)
        output = run.held_out(run.trained("model", settings, training), examples)
        method = "trained on the training split"
    else:
        method, output = OUT_OF_FOLD, run.out_of_fold(settings, examples)
    release_freed_memory()
    if is_main_process():
        details = Run(method, output.labels, settings=settings, device=run.hardware.device.type)
        save_run(store, folder, details, output.probabilities, columns=output.reverse)
        run.tidy()


def _useful_training(store: Store) -> pd.DataFrame | None:
    """The training split, unless it lacks most of the audited relations, as in few-shot datasets."""
    training, labels = model_training(store), store.examples["label"]
    related = labels[labels != store.negative]
    if training is not None and related.isin(training["label"].unique()).mean() < LEARNABLE_SHARE:
        store.progress.notice("The training split lacks most of these relations, so they are predicted out of fold.")
        return None
    return training


def train_model(store: Store, named: Any, options: DataOptions, settings: Settings, output: Path) -> None:
    """Trains on the training split, or the only one, using any types that the audit has resolved."""
    splits, negative = read_splits(named, options, store.progress)
    chosen = [split for split in splits if split.name == "train" or len(splits) == 1]
    if not chosen:
        raise AuditorError(
            f"There is no training split among {', '.join(split.name for split in splits)}. Choose one with --split."
        )
    others = [split_examples(split) for split in splits if split is not chosen[0]]
    examples = store.with_types(without_sentences(split_examples(chosen[0]), others, store.progress))
    settings = with_encoder(settings, examples, store.progress)
    # The revision comes with auditor's version, and an upgrade alone does not cost hours.
    asked = {name: value for name, value in asdict(settings).items() if name != "revision"}
    content = content_hash(examples.drop(columns=MENTION_COLUMNS, errors="ignore"))
    key = digest(content, asked, model_identity(settings.encoder), negative)
    stamp = output / "training.key"
    if stamp.is_file() and stamp.read_text() == key:
        return store.progress.notice(f"{output} already holds this model.")
    if output.is_file() or (output.exists() and any(output.iterdir())):
        raise AuditorError(f"{output} already exists, and is left as it is. Remove it, or choose another --output.")
    output = output.resolve()
    scratch = output.with_name(f".{output.name}.training-{key}")
    runner(store, scratch, negative).trained("model", settings, examples)
    if is_main_process():
        (scratch / "model" / stamp.name).write_text(key)
        if output.exists():
            output.rmdir()  # Windows does not rename onto a folder, even an empty one
        (scratch / "model").rename(output)
        remove(scratch)


def without_sentences(training: pd.DataFrame, others: list[pd.DataFrame], progress: Progress) -> pd.DataFrame:
    """The training examples whose sentence is in none of the `others`."""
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


def _notice_types(store: Store) -> None:
    examples = store.examples
    untyped = pd.concat([examples[f"{role}_id"][examples[f"{role}_type"] == ""] for role in ROLES])
    if untyped.empty:
        return
    asked = store.state.table(TYPES)
    items = untyped[untyped.str.fullmatch(r"Q\d+")]
    resolvable = items[~items.isin([] if asked is None else asked["entity"])].nunique()
    advice = (
        f"Wikidata may have types for {resolvable:,} entities. To use them and train only once, stop now (Ctrl-C) "
        "and run `auditor resolve-types`, then this command again."
    )
    store.progress.notice(
        f"Types are missing for {len(untyped):,} of {2 * len(examples):,} entity mentions. "
        + (advice if resolvable else "The model works without them.")
    )
