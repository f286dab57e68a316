"""An audit, for programs and notebooks. Each method does what the command of the same name does."""

import getpass
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.relations import read_relation_details
from auditor.errors import AuditorError
from auditor.experiments import running as experiments
from auditor.fixes import release
from auditor.model.settings import choose_settings, settings_from
from auditor.predictions import routed as models
from auditor.predictions.categories import count_categories, parse_pair, top_categories
from auditor.predictions.imports import import_predictions
from auditor.progress import SILENT, Progress
from auditor.review import lookups, sampling, scores
from auditor.review.estimates import error_rate, reviewed_estimate
from auditor.review.outputs import refuse_to_overwrite
from auditor.review.policy import judge, wrong_by_row
from auditor.review.sheets import Recorded, record_verdicts
from auditor.signals import stored as signals
from auditor.signals.listing import Listing
from auditor.store.datasets import DataOptions, as_paths, store_dataset
from auditor.store.folder import Store
from auditor.store.ledger import HUMAN

PathLike = str | Path
SOURCES = (HUMAN, "model", "simulated")


class Audit:
    """One dataset's predictions, samples and verdicts, kept in a folder."""

    def __init__(self, folder: PathLike = "audit", *, progress: Progress = SILENT, device: str | None = None) -> None:
        self.folder, self.progress, self.device = Path(folder), progress, device

    def load(
        self,
        dataset: PathLike | pd.DataFrame | None,
        *,
        data: PathLike | None = None,
        format: str | None = None,
        split: str | None = None,
        negative: str | None = None,
        patches: Sequence[PathLike] = (),
    ) -> "Audit":
        """Stores a dataset in the audit: a path, a known name with `data`, or a DataFrame in the table format."""
        options = DataOptions(dataset, Path(data) if data else None, format, split, negative, as_paths(patches))
        store = Store(self.folder)
        if dataset is None and data:
            raise AuditorError("--data goes with the dataset's name, as in `wikidata --data PATH`.")
        if dataset is None:
            store.require_dataset()
        with models.exclusively(store):
            models.main_process_first(lambda: store_dataset(store, options, self.progress), store, self.device)
        return self

    @property
    def examples(self) -> pd.DataFrame:
        """The audited examples in the table format, with `prediction` and cleanlab's `flagged` once they exist."""
        store = Store(self.folder)
        known = store.predictions.filter(["prediction", "confidence", "flagged"]) if "run" in store.state else {}
        return store.examples.assign(**known)

    def name_relations(self, table: PathLike) -> None:
        """Takes relations' names, descriptions and wording from a table, for display and for entailment."""
        self._existing().record(user_relations=read_relation_details(Path(table)))

    def resolve_types(
        self,
        *,
        endpoint: str | None = None,
        contact: str | None = None,
        refresh: bool = False,
        file: PathLike | None = None,
    ) -> pd.DataFrame:
        """Fills in missing types from Wikidata, or from a `file` written earlier. Returns a row per entity."""
        store = self._existing()
        with store.computing():
            return lookups.resolve_types(
                store, lookups.Service(endpoint, contact, refresh), Path(file) if file else None, self.progress
            )

    def disagreements(
        self,
        *,
        predictions: PathLike | Sequence[PathLike] | pd.DataFrame | None = None,
        model: PathLike | None = None,
        negative: str | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """Imports `predictions`, loads a `model` or trains one, and returns the categories, largest first.

        `settings` are those of the command, such as `preset`, `encoder` and `seed`. With no arguments, an audit
        keeps the way it last got its predictions. `negative` is for predictions that come without a dataset.
        """
        settings = {name: value for name, value in settings.items() if value is not None}
        if (predictions is not None) + (model is not None) + bool(settings.keys() - {"seed"}) > 1:
            raise AuditorError("Choose one: --predictions, --model, or the options for training a model.")
        if negative is not None and Store(self.folder).state.get("dataset", {}).get("has_text", False):
            self.load(None, negative=negative)
        store = Store(self.folder) if predictions is not None else self._existing()
        with models.exclusively(store):
            last = store.state.get("run", {})
            if predictions is not None:
                given = predictions if isinstance(predictions, pd.DataFrame) else as_paths(predictions)
                import_predictions(store, given, negative, self.progress)
            elif model or settings or not last:
                models.predict_audit(
                    store, Path(model) if model else choose_settings(**settings), self.device, self.progress
                )
            elif models.types_changed(store):
                recipe = Path(last["model"]) if "model" in last else settings_from(last["settings"])
                models.predict_audit(store, recipe, self.device, self.progress)
            if not models.is_main_process():
                return pd.DataFrame()
            signals.update_signals(store, None, self.device, self.progress)
        return count_categories(store.examples["label"], store.predictions["prediction"], store.negative)

    def use_probabilities(
        self, probabilities: np.ndarray | pd.DataFrame, labels: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Takes your own out-of-sample probabilities: a column per label, and rows in order or indexed by id."""
        table, ids = pd.DataFrame(probabilities), self._existing().examples["id"]
        names = list(table.columns if labels is None else labels)
        if table.shape != (len(ids), len(names)) or (labels is None and not isinstance(probabilities, pd.DataFrame)):
            raise AuditorError(
                f"The probabilities need a row for each of the {len(ids):,} examples, and a label for each column."
            )
        by_id = table.index.name == "id" or not pd.api.types.is_integer_dtype(table.index)
        table = table.set_axis([f"prob_{name}" for name in names], axis=1)
        return self.disagreements(predictions=table.assign(id=table.index if by_id else ids.to_numpy()))

    def entail(self, *, model: str | None = None, budget: int | None = None) -> None:
        """Brings the suspects' signals up to date, entailment included. A `budget` of 0 claims leaves it out."""
        store = self._existing()
        choice = signals.chosen_entailment(store, model, budget)
        if store.state.get("signals", {}).get("key") != signals.signals_key(store, choice) or budget is not None:
            with store.computing():
                signals.update_signals(store, choice, self.device, self.progress)

    def suspects(self, n: int = 0, *, kind: str | None = None) -> pd.DataFrame:
        """Unreviewed examples, most likely wrong first; all of them for 0. `kind` is missing or unsupported."""
        self.entail()
        store = self._existing()
        return _for_review(store, Listing(store).suspects(wrong_by_row(judge(store)), n, kind))

    def sample(self, pair: str | None = None, *, n: int = 10, seed: int = 0) -> pd.DataFrame:
        """Draws and stores `n` examples of one category, such as P0-P17, or of each of the top ones."""
        store = self._existing()
        labels, predictions = store.examples["label"], store.predictions["prediction"]
        if pair:
            pairs = [parse_pair(pair, [*store.run["labels"], store.negative], store.negative)]
        else:
            top = top_categories(count_categories(labels, predictions, store.negative))
            pairs = list(zip(top["label"], top["prediction"], strict=True))
        ids = [id for sample in sampling.draw_categories(store, pairs, n, seed) for id in sample.examples]
        if pair and not ids:
            raise AuditorError(
                f"No example is labelled {pairs[0][0]} and predicted {pairs[0][1]}. "
                "`auditor disagreements` lists the pairs."
            )
        return _for_review(store, Listing(store).rows(store.rows_of(ids)))

    def estimate_sample(self, n: int, *, seed: int = 0) -> pd.DataFrame:
        """Draws and stores `n` examples from the whole dataset, for its error rate. Review them in order."""
        store = self._existing()
        stored = store.table("signals", ["score"]) if store.run else None
        doubt = (Listing(store).signals if stored is None else stored)["score"].to_numpy()
        return _for_review(
            store, Listing(store).rows(store.rows_of(sampling.draw_estimate(store, doubt, n, seed).examples))
        )

    def verdicts(
        self,
        table: PathLike | pd.DataFrame,
        *,
        reviewer: str | None = None,
        source: str = HUMAN,
        adjudicate: bool = False,
    ) -> Recorded:
        """Records the verdicts in a table with `id` and `verdict`. `source` is human, model or simulated."""
        if source not in SOURCES:
            raise AuditorError(f"--source is one of {', '.join(SOURCES)}.")
        given = table if isinstance(table, pd.DataFrame) else Path(table)
        name = (reviewer or "").strip() or (default_reviewer() if source == HUMAN else source)
        return record_verdicts(self._existing(), given, name, source=source, adjudicates=adjudicate)

    def error_rate(self) -> dict[str, Any] | None:
        """The share of wrong labels: `estimate`, `low`, `high` and more. None until an estimate sample is reviewed."""
        store = self._existing()
        return error_rate(reviewed_estimate(store, judge(store)))

    def statements(
        self, *, n: int = 5000, endpoint: str | None = None, contact: str | None = None, refresh: bool = False
    ) -> dict[str, Any]:
        """Asks Wikidata what links the entities of the top `n` suspects and of all samples."""
        store = self._existing()
        with store.computing():
            result = lookups.fetch_statements(store, lookups.Service(endpoint, contact, refresh), n, self.progress)
            had_entailment = store.state.get("signals", {}).get("entailment")
            signals.update_signals(
                store,
                signals.chosen_entailment(store, None, None) if had_entailment else None,
                self.device,
                self.progress,
            )
        return result

    def evaluate(self, *, corrected: bool = False) -> dict[str, Any]:
        """Precision, recall, f1, macro_f1 and accuracy, as fractions; each imported model's are under `models`."""
        store = self._existing()
        judged = judge(store) if corrected else None
        return scores.evaluate(store, judged, reviewed_estimate(store, judged) if judged else None)

    def report(self, output: PathLike | None = None, *, tables: PathLike | None = None) -> dict[str, Any]:
        """Returns the report as data. Writes it to `output`, and its tables into the folder `tables`, if given."""
        from auditor.report import findings, table_files
        from auditor.report import writing as report

        store = self._existing()
        found = findings.findings(store)
        if output:
            refuse_to_overwrite(Path(output), store)
            report.write_report(found, Path(output))
        if tables:
            table_files.write_tables(report.report_tables(found), Path(tables))
        return found

    def export(self, output: PathLike, *, patch: bool = False, machine_verdicts: bool = False) -> release.Exported:
        """Writes the audited split with corrected labels, in its own format, or else a patch."""
        return release.export(self._existing(), Path(output), as_patch=patch, machine_verdicts=machine_verdicts)

    def experiment(self, name: str, *, seeds: int = 1, limit: int | None = None, **settings: Any) -> dict[str, Any]:
        """Runs one of the paper's experiments, on at most `limit` examples of each split."""
        experiments.check_experiment(name)
        store = self._existing()
        with store.computing():
            return experiments.run_experiment(store, name, settings, seeds, limit, self.device, self.progress)

    def explain(self, n: int = 100) -> dict[str, Any]:
        """Finds the words that predictions rest on, for the top `n` suspects and all samples."""
        store = self._existing()
        with store.computing():
            return experiments.explain(store, lookups.rows_of_interest(store, n), self.device, self.progress)

    def _existing(self) -> Store:
        store = Store(self.folder)
        store.require_dataset()
        return store


def default_reviewer() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "reviewer"


def _for_review(store: Store, table: pd.DataFrame) -> pd.DataFrame:
    table.insert(list(table.columns).index("sentence") + 1, "verdict", "")
    return table.assign(note="", fingerprint=store.dataset["fingerprint"]).reset_index(drop=True)
