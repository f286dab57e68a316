"""Taking other models' predictions as the audit's."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from auditor.corpus.examples import negative_label
from auditor.corpus.labels import choose_negative
from auditor.corpus.relations import PROPERTY
from auditor.errors import AuditorError, some
from auditor.files.digests import checksum, digest
from auditor.files.ids import confusable_ids, unknown_id
from auditor.files.tables import content_hash
from auditor.predictions.reading import Imported, Spelling, from_table, prediction_sources, read_predictions
from auditor.predictions.runs import IMPORTED, Files, Run, save_run
from auditor.store.datasets import load_labels_alone
from auditor.store.folder import Store
from auditor.store.versions import earlier_examples

Reader = Callable[[Spelling], Imported]


def open_predictions(
    store: Store, given: pd.DataFrame | Sequence[Path], negative: str | None
) -> tuple[list[Reader], Files]:
    """A reader per model. An audit without a dataset takes its examples from the first."""
    readers, files = _readers(given)
    if not (store.has_dataset and store.dataset.has_text):
        _adopt_labels(store, readers[0](Spelling()), negative)
    return readers, files


def refuse_old_ids(store: Store, files: Files, last: Files) -> None:
    """Refuses the predictions that a revision carried over, if it gave their ids to other examples."""
    if last.version and last.content == files.content:
        then = earlier_examples(store, last.version).query("row >= 0")
        now = store.rows_of(then.index.tolist())
        if ((now >= 0) & (now != then["row"])).any():
            raise AuditorError(
                "These predictions are for the dataset before its revision, which gave their ids to other examples. "
                "Give them the present ids, or `auditor revise` back to that version, import them, and revise again."
            )


def import_again(store: Store, files: Files, folder: Path) -> None:
    if files.paths and all(Path(path).exists() for path in files.paths):
        readers, now = _readers(list(map(Path, files.paths)))
        if files.content in (None, now.content):
            return import_predictions(store, readers, folder)
    raise AuditorError(
        f"The predictions in {store.folder} are missing or damaged, and cannot be read again: their file or the "
        "dataset has changed, or they were given in memory. "
        "The verdicts are safe. Import them again, with `auditor disagreements --predictions PATH`."
    )


def import_predictions(store: Store, readers: list[Reader], folder: Path) -> None:
    """Several models are averaged; one without probabilities counts as a vote."""
    spelling = Spelling(store.examples["label"].unique().tolist(), store.negative)
    average = _Average(len(store.examples))
    models = {}
    with store.progress.task("Reading predictions", len(readers)) as advance:
        for read in readers:
            imported = read(spelling)
            places = _places(store, imported)
            _check_labels(store, imported, spelling)
            models[imported.name] = average.add(imported, places, spelling)
            advance(1)
    run = Run(IMPORTED, sorted(spelling.known.values()), list(models), average.has_probabilities)
    columns = pd.DataFrame({"prediction": next(iter(models.values()))} if len(models) == 1 else {})
    save_run(store, folder, run, average.matrix(run.labels), columns=columns, models=pd.DataFrame(models))


def _readers(predictions: pd.DataFrame | Sequence[Path]) -> tuple[list[Reader], Files]:
    if isinstance(predictions, pd.DataFrame):
        table = predictions.reset_index(drop="id" in predictions.columns)
        if "id" not in table:
            raise AuditorError("The predictions need a column or an index named id.")
        content = table.astype({name: "str" for name in table.columns if table[name].dtype == object})
        files = Files((), digest(list(table.columns), content_hash(content)))
        return [partial(from_table, "predictions", "The predictions", table)], files
    sources = prediction_sources(predictions)
    checksums = {source.path.resolve(): checksum(source.path) for source in sources.values()}
    files = Files(tuple(map(str, checksums)), digest(list(checksums.values())))
    return [partial(read_predictions, name, source) for name, source in sources.items()], files


def _adopt_labels(store: Store, imported: Imported, negative: str | None) -> None:
    rows = imported.rows.drop_duplicates("id")
    if store.has_dataset and negative in (None, store.negative) and set(rows["id"]) == set(store.examples["id"]):
        stated = rows.set_index("id")["label"].reindex(store.examples["id"]).to_numpy()
        if ((stated == store.examples["label"].to_numpy()) | (stated == "")).all():
            return
    if (empty := rows.index[rows["label"] == ""]).size:
        raise AuditorError(
            f"{imported.origin}, row {empty[0]}: no gold label. Add a `label` column, or name the DATASET."
        )
    given = sorted(rows["label"].unique())
    labels = sorted({*given, *rows["prediction"].unique()})
    # The gold labels' own name for no relation comes before a model's.
    chosen = choose_negative(labels, negative, negative_label(given) if negative_label(given) in given else None)
    load_labels_alone(store, rows, imported.name, chosen)


def _check_labels(store: Store, imported: Imported, spelling: Spelling) -> None:
    """Class numbers, say, would count as relations that are always wrong."""
    own = {*store.examples["label"].unique(), store.negative}
    named = {"predictions": imported.rows["prediction"].unique()}
    if imported.probabilities:
        named["probabilities"] = imported.probabilities[0].columns
    for part, labels in named.items():
        if not any(spelling(label) in own or PROPERTY.fullmatch(label) for label in labels):
            raise AuditorError(
                f"{imported.origin}: its {part} name {some(labels)}, and none of those is a label of the dataset. "
                f"Use the labels themselves, such as {some(sorted(own), most=3)}."
            )
    covered = {spelling(label) for piece in imported.probabilities for label in piece.columns}
    if covered and (absent := sorted(set(store.examples["label"].unique()) - covered)):
        store.progress.notice(
            f"{imported.origin} has no probability column for the label {some(absent)}. "
            "The model is taken never to predict it, so its examples all look doubtful."
        )


def _places(store: Store, imported: Imported) -> np.ndarray:
    """Each row's example, or -1 for a repeat and for an example that was skipped."""
    rows, examples = imported.rows, store.examples

    def refuse(where: np.ndarray, problem: Callable[[pd.Series], str]) -> None:
        if where.any():
            more = f" ({where.sum():,} rows in all)" if where.sum() > 1 else ""
            raise AuditorError(f"{imported.origin}, row {rows.index[where][0]}: {problem(rows[where].iloc[0])}{more}.")

    places = pd.Index(examples["id"]).get_indexer(rows["id"])
    skipped = store.data.part("skipped")["id"] if store.dataset.skipped else []
    refuse((places < 0) & ~rows["id"].isin(skipped).to_numpy(), lambda row: unknown_id(row["id"]))
    repeated = rows["id"].duplicated().to_numpy()
    suspect = ~rows.duplicated().to_numpy() | rows["id"].isin(confusable_ids(examples["id"])).to_numpy()
    refuse(
        repeated & suspect,
        lambda row: f"the id {row['id']!r} stands twice. Keep one, or check that a spreadsheet has not changed ids",
    )
    places[repeated] = -1
    stated = rows["label"].to_numpy()
    differs = (places >= 0) & (stated != "") & (stated != examples["label"].to_numpy()[places])
    refuse(
        differs & (not store.dataset.unpatched_fingerprint),
        lambda row: (
            f"the gold label {row['label']} is not the dataset's. Are these predictions for another dataset or split?"
        ),
    )
    absent = np.bincount(places[places >= 0], minlength=len(examples)) == 0
    if absent.any():
        raise AuditorError(
            f"{imported.origin} has no prediction for {absent.sum():,} of {len(examples):,} examples "
            f"({some(examples['id'][absent].head(5))}). Give one for each, or choose the right --split."
        )
    return places


class _Average:
    def __init__(self, examples: int) -> None:
        self.examples, self.models, self.has_probabilities = examples, 0, False
        self.sums: dict[str, np.ndarray] = {}

    def add(self, imported: Imported, places: np.ndarray, spelling: Spelling) -> pd.Series:
        """Returns the model's predictions in the examples' order. Empties `imported.probabilities`, to save memory."""
        self.models += 1
        used = places >= 0
        predicted = spelling.column(imported.rows["prediction"][used]).set_axis(places[used]).sort_index()
        if not imported.probabilities:
            for label, rows in predicted.groupby(predicted).indices.items():
                self._column(label)[rows] += 1
        start = 0
        while imported.probabilities:
            self.has_probabilities = True
            piece = imported.probabilities.pop(0)
            own = places[start : start + len(piece)]
            for label, values in zip(piece.columns, piece.to_numpy()[own >= 0].T, strict=True):
                self._column(spelling(label))[own[own >= 0]] += values
            start += len(piece)
        return predicted.reset_index(drop=True)

    def _column(self, label: str) -> np.ndarray:
        if label not in self.sums:
            self.sums[label] = np.zeros(self.examples, np.float32)
        return self.sums[label]

    def matrix(self, labels: list[str]) -> np.ndarray:
        matrix = np.zeros((len(labels), self.examples), np.float32)
        for row, label in enumerate(labels):
            if label in self.sums:
                matrix[row] = self.sums.pop(label) / self.models
        return matrix.T
