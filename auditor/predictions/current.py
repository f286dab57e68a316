"""The predictions that an audit uses. They change only when they are asked for, and come back if they are lost."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.errors import AuditorError
from auditor.model.settings import Settings, choose_settings
from auditor.predictions import classifying, importing
from auditor.predictions.categories import count_categories
from auditor.predictions.runs import Files, Loaded, Predictions, Recipe, Trained, examples_identity, save_carried
from auditor.store.artifacts import Artifact
from auditor.store.contents import StoredRecord
from auditor.store.folder import Store


class Chosen(StoredRecord, frozen=True):
    """The `key` of the predictions' folder under `runs`, and how to make them again."""

    entry = "predictions"
    key: str
    recipe: Recipe


def _build(store: Store, recipe: Recipe, folder: Path) -> None:
    if isinstance(recipe.source, Files):
        importing.import_again(store, recipe.source, folder)
    else:
        classifying.predict_audit(store, recipe.source, folder)


PREDICTIONS = Artifact("runs", ("model", "predictions"), _build, Predictions.read)


def has_predictions(store: Store) -> bool:
    chosen, examples = store.state.get(Chosen), examples_identity(store)
    return chosen is not None and chosen.recipe.examples[:2] == examples[:2]


def predictions_of(store: Store) -> Predictions:
    if not has_predictions(store) or (chosen := store.state.get(Chosen)) is None:
        raise AuditorError(f"{store.folder} has no predictions yet. Run `auditor disagreements` first.")
    return store.kept("predictions", [Chosen.entry], lambda: PREDICTIONS.get(store, chosen.recipe, chosen.key))


def categories_of(store: Store) -> pd.DataFrame:
    return count_categories(store.examples["label"], predictions_of(store).table["prediction"], store.negative)


def use_imported(store: Store, given: pd.DataFrame | Sequence[Path], negative: str | None) -> None:
    """Makes other models' predictions the audit's.

    If they are the same ones that it had before a revision, their ids are those of that earlier version.
    """
    importers, files = importing.open_predictions(store, given, negative)
    recipe, last = Recipe(examples_identity(store), None, files), store.state.get(Chosen)
    if last and isinstance(then := last.recipe.source, Files) and then.version and then.content == files.content:
        store.progress.notice("These predictions are from before a revision, so they are matched by content, not id.")
        files = Files(files.paths, files.content, then.version)
        recipe = msgspec.structs.replace(recipe, source=files, carried_from=last.recipe.carried_from)
    _choose(
        store, recipe, lambda store, _, folder: importing.import_predictions(store, importers, files.version, folder)
    )


def use_model(store: Store, model: Settings | Path) -> None:
    """Makes a model's predictions the audit's: one that is trained with these settings, or saved in this folder."""
    recipe, last = classifying.recipe_for(store, model), store.state.get(Chosen)
    if PREDICTIONS.has(store, PREDICTIONS.key(recipe)):
        store.progress.notice("These predictions are already computed.")
    elif last and last.recipe.types and recipe.types not in (None, last.recipe.types):
        store.progress.notice("Entity types have changed since the last predictions, so these are computed again.")
    _choose(store, recipe, _build)


def predict(store: Store, training: dict[str, Any]) -> None:
    """Trains with these options. With none, it predicts as it last did, if the data or the model has changed since.

    Predictions from an earlier release of auditor are kept, since training again can take hours.
    """
    if training or (chosen := store.state.get(Chosen)) is None:
        return use_model(store, choose_settings(**training))
    source = chosen.recipe.source
    if isinstance(source, Files):
        return
    model = source.settings if isinstance(source, Trained) else Path(source.folder)
    if isinstance(source, Loaded) and not Path(source.folder).exists():
        store.progress.notice(f"{source.folder} is gone, so the predictions that it made are kept.")
    elif classifying.recipe_for(store, model) != chosen.recipe:
        use_model(store, model)
    elif chosen.key != PREDICTIONS.key(chosen.recipe):
        store.progress.notice(
            "These predictions are from another version of auditor, and are kept. "
            "To compute them again, give --model or any training option, such as --preset fast."
        )


def predict_alongside(store: Store) -> None:
    """Trains the default model without holding the audit, so that reviewing goes on. A choice made meanwhile stands."""
    recipe = classifying.recipe_for(store, choose_settings())
    PREDICTIONS.make(store, recipe, PREDICTIONS.key(recipe))
    store.state.forget()
    if not has_predictions(store) and recipe.examples == examples_identity(store):
        _choose(store, recipe, _build)


def carry_predictions(store: Store, old: Predictions, recipe: Recipe, version: str) -> None:
    """Keeps the predictions for an earlier `version` of the dataset, for the examples that it still has."""

    def build(store: Store, recipe: Recipe, folder: Path) -> None:
        columns = old.table.filter(regex="^(prediction|predicted|reverse_.*)$")  # the others are summarised anew
        save_carried(store, folder, version, old.run, old.probabilities(), columns=columns, models=old.by_model())

    source = recipe.source
    if isinstance(source, Files):
        source = Files(source.paths, source.content, source.version or version)
    _choose(store, Recipe(examples_identity(store), recipe.types, source, old.run.key), build)


def _choose(store: Store, recipe: Recipe, build: Callable[[Store, Recipe, Path], None]) -> None:
    key = PREDICTIONS.key(recipe)
    replace(PREDICTIONS, build=build).make(store, recipe, key)
    store.state.put(Chosen(key, recipe))
    store.state.afterwards(lambda: _remove_others(store))


def _remove_others(store: Store) -> None:
    """Reads the final choice from the store, since one block may choose several times."""
    if chosen := store.state.get(Chosen):
        PREDICTIONS.keep_only(store, chosen.key, chosen.recipe.paths)
