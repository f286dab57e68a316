"""The predictions that an audit uses. They change only when they are asked for, and come back if they are lost."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from auditor.errors import AuditorError
from auditor.model.settings import Settings
from auditor.predictions import imports, routed
from auditor.predictions.categories import count_categories
from auditor.predictions.runs import Files, Loaded, Predictions, Recipe, Trained, examples_identity
from auditor.store.artifacts import Artifact, is_whole
from auditor.store.folder import Store
from auditor.store.state import Record


class Chosen(Record, frozen=True):
    entry = "predictions"
    key: str
    recipe: Recipe


def _build(store: Store, recipe: Recipe, folder: Path) -> None:
    if isinstance(recipe.source, Files):
        imports.import_again(store, recipe.source, folder)
    else:
        routed.predict_audit(store, recipe.source, folder)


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
    readers, files = imports.open_predictions(store, given, negative)
    if (last := store.state.get(Chosen)) and isinstance(last.recipe.source, Files):
        imports.refuse_old_ids(store, files, last.recipe.source)
    artifact = replace(PREDICTIONS, build=lambda store, _, folder: imports.import_predictions(store, readers, folder))
    choose(store, Recipe(examples_identity(store), None, files), artifact)


def use_model(store: Store, model: Settings | Path) -> None:
    """One that is trained with these settings, or the one saved in this folder."""
    recipe, last = routed.recipe_for(store, model), store.state.get(Chosen)
    if is_whole(PREDICTIONS.folder(store, PREDICTIONS.key(recipe))):
        store.progress.notice("These predictions are already computed.")
    elif last and last.recipe.types and recipe.types not in (None, last.recipe.types):
        store.progress.notice("Entity types have changed since the last predictions, so these are computed again.")
    choose(store, recipe)


def keep_up_to_date(store: Store, chosen: Chosen) -> None:
    """Predicts in the same way again if the data or the model has changed. An upgrade alone does not cost hours."""
    source = chosen.recipe.source
    if isinstance(source, Files):
        return
    model = source.settings if isinstance(source, Trained) else Path(source.folder)
    if isinstance(source, Loaded) and not Path(source.folder).exists():
        store.progress.notice(f"{source.folder} is gone, so the predictions that it made are kept.")
    elif routed.recipe_for(store, model) != chosen.recipe:
        use_model(store, model)
    elif chosen.key != PREDICTIONS.key(chosen.recipe):
        store.progress.notice(
            "These predictions are from another version of auditor, and are kept. "
            "To compute them again, give --model or any training option, such as --preset fast."
        )


def choose(store: Store, recipe: Recipe, artifact: Artifact[Recipe, Predictions] = PREDICTIONS) -> None:
    key = artifact.key(recipe)
    artifact.ensure(store, recipe, key)
    store.state.put(Chosen(key, recipe))
    store.afterwards(lambda: artifact.keep_only(store, key, recipe.paths))
