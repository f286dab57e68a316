"""What needs no audit folder."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from auditor.arguments import Dataset, PathLike, data_options, takes
from auditor.audit import Audit, Table
from auditor.corpus.checks import check_splits, examples_as_read, finding_rows, findings_in
from auditor.corpus.correcting import patched_release
from auditor.corpus.datasets import opened, read_splits
from auditor.corpus.in_memory import with_class_names
from auditor.corpus.options import DataOptions, FileOptions
from auditor.corpus.parts import WHOLE
from auditor.corpus.snapshots import input_paths
from auditor.errors import AuditorError
from auditor.predictions.guesses import predict_if_useful
from auditor.predictions.matrices import listed_examples
from auditor.progress import SILENT, Progress
from auditor.ranking.suspects import Listing
from auditor.ranking.taught import Taught
from auditor.review.outputs import outputs_beside
from auditor.store.folder import Store
from auditor.store.given import given_frame
from auditor.store.versions import version_contents


@takes(DataOptions)
def check(
    dataset: Dataset,
    *,
    output: PathLike | None = None,
    findings: PathLike | None = None,
    audit: PathLike = "audit",
    progress: Progress = SILENT,
    **reading: Any,
) -> dict[str, Any]:
    """Reads a dataset, and returns its statistics and structural faults. No model runs.

    `dataset` is a path, a known name or a table in memory, and the other keywords say how to read it. The result has
    the counts of all splits, those of each under `splits`, the `findings`, and the `skipped_examples`.
    `output` gets the examples of every split as they were read, and `findings` the table of that function. Neither
    may be an input of the audit in `audit`.
    """
    if output is not None and findings is not None and Path(output).resolve() == Path(findings).resolve():
        raise AuditorError(f"{output} cannot hold both the examples and the findings. Give each its own file.")
    options = data_options(reading)
    splits, negative = read_splits(dataset, options, progress)
    found = findings_in(splits)
    if output is not None or findings is not None:
        with opened(dataset, options) as source:
            door = outputs_beside(Store(Path(audit)), input_paths(source))
            if output is not None:
                door.write_table(Path(output), examples_as_read(splits))
            if findings is not None:
                door.write_table(Path(findings), finding_rows(found))
    return check_splits(splits, negative, found) | {
        "skipped_examples": pd.concat([each.skipped for each in splits]).to_dict("records")
    }


@takes(DataOptions)
def rank(
    data: Dataset,
    pred_probs: np.ndarray | pd.DataFrame | None = None,
    labels: Sequence[Any] | None = None,
    *,
    relations: Table | None = None,
    entailment_model: str | None = None,
    entailment_budget: int | None = None,
    progress: Progress = SILENT,
    device: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Every example of `data`, most likely wrong first, under its row's own index. Nothing is kept on disk.

    `pred_probs` and `labels` are as for `Audit.use_probabilities`. With them no model runs, unless the reader is
    named or given a budget. `attrs["skipped"]` lists the rows that could not be read, with the reasons.
    """
    if not isinstance(data, str | Path | Mapping):
        reading["split"] = reading.get("split") or WHOLE
    if labels is not None:
        data = with_class_names(data, labels, tuple(data_options(reading).columns.items()))
    if pred_probs is not None and entailment_model is None:
        entailment_budget = entailment_budget or 0
    with TemporaryDirectory() as folder:
        audit = Audit(folder, progress=progress, device=device).load(data, **reading)
        if relations is not None:
            audit.name_relations(relations)
        if pred_probs is not None:
            audit.use_probabilities(pred_probs, labels)
        predict_if_useful(Store(audit.folder, progress, device))
        audit.entail(model=entailment_model, budget=entailment_budget)
        return _under_own_index(Store(audit.folder, progress))


def _under_own_index(store: Store) -> pd.DataFrame:
    listing = Listing(store)
    listing.signals = listing.signals.assign(twin=np.arange(len(store.examples)))  # so that duplicates are listed too
    suspects, listed = listing.suspects(Taught(), 0), listed_examples(store)
    frame = given_frame(store)
    index = pd.Index(listed["place"].to_numpy()) if frame is None else frame.index[listed["place"]]
    is_skipped = listed["is_skipped"].to_numpy()
    own = pd.Index(listed["id"][~is_skipped]).get_indexer(suspects["id"])
    suspects = suspects.set_axis(index[~is_skipped][own])
    reasons = dict(store.data.part("skipped")[["id", "reason"]].to_numpy())
    suspects.attrs["skipped"] = list(zip(index[is_skipped], listed["id"][is_skipped].map(reasons), strict=True))
    return suspects


@takes(FileOptions)
def apply_patch(
    dataset: Dataset,
    patch: PathLike,
    output: PathLike,
    *,
    audit: PathLike = "audit",
    progress: Progress = SILENT,
    **reading: Any,
) -> int:
    """Writes the split that the patch is for, with the patch applied. Returns the number of changes.

    If the patch is for a version that `audit` was revised from, that helps to find its examples.
    """
    options = data_options(reading, FileOptions)
    store = Store(Path(audit))
    earlier = partial(version_contents, store)
    release, inputs = patched_release(dataset, options, Path(patch), Path(output), progress, earlier)
    outputs_beside(store, inputs).write(release.files)
    for notice in release.notices:
        progress.notice(notice)
    return len(release.differences)


@takes(DataOptions)
def findings(dataset: Dataset, *, progress: Progress = SILENT, **reading: Any) -> pd.DataFrame:
    """A row for each example in each of `check`'s findings, with its `finding`, `split` and `id`.

    `other_id` and `other_split` name its twin: the example that it repeats, contradicts, or shares a sentence or pair
    with. They are empty for other findings.
    """
    return finding_rows(findings_in(read_splits(dataset, data_options(reading), progress)[0]))
