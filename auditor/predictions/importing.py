"""Taking other models' predictions as the audit's: reading their tables, checking them, and averaging them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.labels import NEGATIVE_NAMES, choose_negative, negative_label, predicate_key
from auditor.corpus.listing import list_sources
from auditor.errors import AuditorError, some
from auditor.files import limits
from auditor.files.digests import checksum, digest
from auditor.files.ids import confusable_ids, unknown_id
from auditor.files.records import column_name, literal
from auditor.files.sources import Source
from auditor.files.tables import content_hash, table_batches, text_column
from auditor.predictions.matrices import class_names
from auditor.predictions.runs import IMPORTED, Files, Run, save_carried, save_run
from auditor.relations import PROPERTY
from auditor.relations.relation import canonical_label
from auditor.store.datasets import load_labels_alone
from auditor.store.folder import Store
from auditor.store.versions import earlier_examples

PREDICTED = ("prediction", "label_pred")
GOLD = ("label", "label_true")
NESTED = ("probabilities", "probs")
PREFIX = re.compile(r"(?:probabilities|probability|probs|prob|p)[_.: ](.+)", re.IGNORECASE)
TABLE_ENDINGS = (".csv", ".tsv", ".json", ".jsonl", ".txt", ".parquet", ".xlsx")


@dataclass
class Imported:
    """One model's output. `rows` has id, prediction and label, indexed by row number."""

    name: str
    origin: str
    rows: pd.DataFrame
    probabilities: list[pd.DataFrame]  # in consecutive pieces, a column per label; empty without probabilities


class Spelling:
    """Maps a label in any spelling, a class's number, or a usual name for no relation to the dataset's spelling."""

    def __init__(
        self, labels: Sequence[str] = (), negative: str | None = None, classes: Callable[[], list[str]] = list
    ) -> None:
        self.known = {label.casefold(): label for label in labels}
        self.respelled = {predicate_key(label): label for label in labels}
        self.negative, self.classes = negative, cache(classes)

    def __call__(self, label: str) -> str:
        if label.isdecimal() and label not in self.known and int(label) < len(self.classes()):
            label = self.classes()[int(label)]
        if self.negative and label.casefold() not in self.known and label.casefold() in NEGATIVE_NAMES:
            label = self.negative
        if label.casefold() not in self.known:
            label = self.respelled.get(predicate_key(label), label)
        return self.known.setdefault(label.casefold(), canonical_label(label))

    def of_column(self, heading: str) -> str | None:
        """The known label that a heading names, in which spaces, hyphens and underscores are alike."""
        if heading.casefold() in self.known:
            return self.known[heading.casefold()]
        alike = (label for label in self.known.values() if column_name(label) == column_name(heading))
        return next(alike, None)

    def column(self, labels: pd.Series) -> pd.Series:
        return labels.map({label: self(label) if label else "" for label in labels.value_counts().index}).astype("str")


Importer = Callable[[Spelling], Imported]  # reads one model's output when it is needed


def open_predictions(
    store: Store, given: pd.DataFrame | Sequence[Path], negative: str | None
) -> tuple[list[Importer], Files]:
    """An importer for each model, and their files. An audit without a dataset takes its examples from the first."""
    importers, files = _importers(given)
    if not (store.has_dataset and store.dataset.has_text):
        _adopt_labels(store, importers[0](Spelling()), negative)
    return importers, files


def import_again(store: Store, files: Files, folder: Path) -> None:
    """Brings back lost predictions from their files, or says why it cannot."""
    if files.paths and all(Path(path).exists() for path in files.paths):
        importers, now = _importers(list(map(Path, files.paths)))
        if files.content in (None, now.content):
            return import_predictions(store, importers, files.version, folder)
    raise AuditorError(
        f"The predictions in {store.folder} are missing, and cannot be read again: their file has "
        "changed or moved, or they were given in memory. "
        "The verdicts are safe. Import them again, with `auditor disagreements --predictions PATH`."
    )


def import_predictions(store: Store, importers: list[Importer], version: str | None, folder: Path) -> None:
    """Checks the models' predictions, and saves their average in `folder`. One without probabilities is a vote.

    With a `version`, they have the ids of that earlier version of the dataset, against which they were checked.
    """
    examples = earlier_examples(store, version).reset_index() if version else store.examples
    spelling = Spelling(examples["label"].unique().tolist(), store.negative, partial(class_names, store))
    average = _Average(len(examples))
    models = pd.DataFrame()
    with store.progress.task("Reading predictions", len(importers)) as advance:
        for read in importers:
            imported = read(spelling)
            ids = imported.rows["id"]
            places = np.where(ids.duplicated(), -1, pd.Index(examples["id"]).get_indexer(ids))
            if not version:
                _check_rows(store, imported, places)
                _check_labels(store, imported, spelling)
            models[imported.name] = average.add(imported, places, spelling)
            advance(1)
    run = Run(IMPORTED, sorted(spelling.known.values()), list(models), average.has_probabilities)
    probabilities = average.matrix(run.labels)
    # A lone model's own choice stands, even where it is not its likeliest label.
    columns = pd.DataFrame({"prediction": models.iloc[:, 0]}) if len(importers) == 1 else models[[]]
    if version:
        save_carried(store, folder, version, run, probabilities, columns=columns, models=models)
    else:
        save_run(store, folder, run, probabilities, columns=columns, models=models)


def _importers(predictions: pd.DataFrame | Sequence[Path]) -> tuple[list[Importer], Files]:
    if isinstance(predictions, pd.DataFrame):
        table = predictions.reset_index(drop="id" in predictions.columns)
        if "id" not in table:
            raise AuditorError("The predictions need a column or an index named id.")
        content = table.astype({name: "str" for name in table.columns if table[name].dtype == object})
        files = Files((), digest(list(table.columns), content_hash(content)))
        return [partial(_from_table, "predictions", "The predictions", table)], files
    sources = _prediction_sources(predictions)
    checksums = {source.path.resolve(): checksum(source.path) for source in sources.values()}
    files = Files(tuple(map(str, checksums)), digest(list(checksums.values())))
    return [partial(_read_predictions, name, source) for name, source in sources.items()], files


def _prediction_sources(paths: Sequence[Path]) -> dict[str, Source]:
    """By model name."""
    sources = []
    for path in paths:
        listed = list_sources(path)
        tables = [
            each
            for each in listed
            if each.path == path and not each.member or each.name.casefold().removesuffix(".gz").endswith(TABLE_ENDINGS)
        ]
        if not tables:
            raise AuditorError(f"{path} holds no predictions. They are tables with the columns id and prediction.")
        sources += tables
    sources = list(dict.fromkeys(sources))
    stems = [source.stem for source in sources]
    return {source.stem if stems.count(source.stem) == 1 else str(source): source for source in sources}


def _read_predictions(name: str, source: Source, spelling: Spelling) -> Imported:
    labels = map(column_name, [*spelling.known, "p0", "no_relation"])
    label_columns = [prefix + label for label in labels for prefix in ("", "p_", "prob_", "probability_")]
    pieces = [
        _from_table(name, str(source), batch, spelling)
        for batch in table_batches(source, [["id"], [*PREDICTED, *NESTED, *label_columns]])
    ]
    if not pieces:
        raise AuditorError(f"{source} has no rows of predictions.")
    probabilities = [part for piece in pieces for part in piece.probabilities]
    if 0 < len(probabilities) < len(pieces):
        raise AuditorError(f"{source} has probabilities on some rows only. Give them on all rows or none.")
    rows = pd.concat([piece.rows for piece in pieces])
    return Imported(name, str(source), rows, probabilities)


def _from_table(name: str, origin: str, table: pd.DataFrame, spelling: Spelling) -> Imported:
    plain = table.rename(columns=column_name)
    plain = plain.loc[:, ~plain.columns.duplicated()]
    predicted, gold = (
        spelling.column(text_column(plain, next((name for name in names if name in plain), names[0])))
        for names in (PREDICTED, GOLD)
    )
    probabilities = _probabilities(origin, table, plain, spelling)
    if probabilities is not None:
        predicted = predicted.where(predicted != "", probabilities.idxmax(axis=1)).astype("str")
    rows = pd.DataFrame({"id": text_column(plain, "id"), "prediction": predicted, "label": gold})
    for column in ("id", "prediction"):
        if (empty := rows.index[rows[column] == ""]).size:
            raise AuditorError(f"{origin}, row {some(empty)}: the {column} is empty. Fill it in.")
    _check_label_count(origin, len(spelling.known))
    return Imported(name, origin, rows, [] if probabilities is None else [probabilities])


def _probabilities(origin: str, table: pd.DataFrame, plain: pd.DataFrame, spelling: Spelling) -> pd.DataFrame | None:
    """From an object per row, or from columns named `P17` or `prob_P17`."""
    if nested := next((name for name in NESTED if name in plain), None):
        labels, matrix = _unnested(origin, plain[nested])
    else:
        named = {heading: label for heading in table.columns if (label := _label_of(heading, spelling))}
        if len(named) < 2:
            return None
        labels, matrix = list(named.values()), _numbers(table[list(named)])
    totals = matrix.sum(1)
    # Less than 1 is a model's top few; rounding allows a little more.
    bad = ~((matrix >= 0).all(1) & (totals > 0) & (totals < 1.05))
    if bad.any():
        raise AuditorError(
            f"{origin}, row {some(table.index[bad])}: the probabilities must be numbers from 0 to 1 that sum to 1. "
            "If they are logits, apply softmax first."
        )
    return pd.DataFrame(matrix, table.index, [spelling(str(label).strip()) for label in labels], copy=False)


def _unnested(origin: str, cells: pd.Series) -> tuple[list[str], np.ndarray]:
    """The labels that the objects name, and the probabilities [row, label]. An object may name just its top few."""
    objects = [_object(origin, row, cell) for row, cell in cells.items()]
    codes, labels = pd.factorize(np.fromiter(chain.from_iterable(objects), object))
    _check_label_count(origin, len(labels))
    values = pd.DataFrame({"value": [value for each in objects for value in each.values()]}).fillna(0)
    matrix = np.zeros((len(objects), len(labels)), np.float32)
    matrix[np.repeat(np.arange(len(objects)), list(map(len, objects))), codes] = _numbers(values)[:, 0]
    return labels.tolist(), matrix


def _check_label_count(origin: str, count: int) -> None:
    if count > limits.LABELS:
        raise AuditorError(f"{origin} has over {limits.LABELS:,} labels, the limit. Check its prediction column.")


def _label_of(heading: object, spelling: Spelling) -> str | None:
    """The label whose probabilities a column holds. Spaces and quotes around a heading are no part of it."""
    bare = str(heading).strip().strip('"').strip()
    if label := spelling.of_column(bare):
        return label
    if bare.casefold() in NEGATIVE_NAMES or re.fullmatch(r"[Pp]\d+", bare):
        return bare
    if prefixed := PREFIX.fullmatch(bare):
        return spelling.of_column(prefixed[1]) or prefixed[1]
    return None


def _numbers(values: pd.DataFrame) -> np.ndarray:
    if not all(map(pd.api.types.is_numeric_dtype, values.dtypes)):
        values = values.astype("str").apply(lambda column: pd.to_numeric(column.str.replace(",", "."), errors="coerce"))
    return values.to_numpy(np.float32)


def _object(origin: str, row: object, value: Any) -> dict[str, float]:
    if not isinstance(parsed := literal(value.strip() if isinstance(value, str) else value), dict):
        raise AuditorError(
            f'{origin}, row {row}: the probabilities must name their labels, as in {{"P17": 0.9, "P0": 0.1}}.'
        )
    return parsed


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
            "Its probability is taken as 0. If the model does predict it, add the column."
        )


def _check_rows(store: Store, imported: Imported, places: np.ndarray) -> None:
    """`places` has each row's example. Only a repeat, or an example that was skipped, may have -1."""
    rows, examples = imported.rows, store.examples

    def refuse(where: np.ndarray, problem: Callable[[pd.Series], str]) -> None:
        if where.any():
            more = f" ({where.sum():,} rows in all)" if where.sum() > 1 else ""
            raise AuditorError(f"{imported.origin}, row {rows.index[where][0]}: {problem(rows[where].iloc[0])}{more}.")

    repeated = rows["id"].duplicated().to_numpy()
    skipped = store.data.part("skipped")["id"] if store.dataset.skipped else []
    refuse((places < 0) & ~repeated & ~rows["id"].isin(skipped).to_numpy(), lambda row: unknown_id(row["id"]))
    suspect = ~rows.duplicated().to_numpy() | rows["id"].isin(confusable_ids(examples["id"])).to_numpy()
    refuse(
        repeated & suspect,
        lambda row: f"the id {row['id']!r} stands twice. Keep one, or check that a spreadsheet has not changed ids",
    )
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
