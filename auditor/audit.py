"""An audit, for programs, notebooks and the commands. Each method does what the command of the same name does."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec
import numpy as np
import pandas as pd

from auditor.arguments import Dataset, PathLike, Paths, as_paths, data_options, options_from, takes
from auditor.corpus.options import DataOptions
from auditor.errors import AuditorError
from auditor.estimates.error_rate import error_rate
from auditor.estimates.evaluation import evaluate
from auditor.estimates.relations import relations_with_noise
from auditor.experiments import running
from auditor.fixes import rounds
from auditor.fixes.batches import taught_for_suspects
from auditor.model.options import ModelOptions, PredictionOptions, TrainingOptions
from auditor.model.processes import main_process_first, read_together
from auditor.model.settings import choose_settings
from auditor.overview import Overview, annotated_examples, overview, rows_of_interest
from auditor.predictions import classifying, current
from auditor.predictions.guesses import guesses_of, predict_if_useful
from auditor.predictions.matrices import named_classes, probability_table
from auditor.progress import SILENT, Progress, is_main_process
from auditor.ranking.suspects import Listing
from auditor.relations import read_relation_details
from auditor.release.export import Exported, export
from auditor.review import label_studio as studio
from auditor.review import recording, sampling
from auditor.review.outputs import outputs, remember_input
from auditor.review.policy import Decisions
from auditor.review.rewording import describe
from auditor.review.second_looks import ask_again, awaiting_a_look
from auditor.review.sheet_claims import remember_claims
from auditor.review.sheets import as_sheet
from auditor.review.standing import verdict_table
from auditor.revising.revise import revise
from auditor.signals import reading as reader
from auditor.signals.stored import audit_relations
from auditor.store.contents import ReaderChoice
from auditor.store.datasets import load_dataset
from auditor.store.folder import Store
from auditor.store.given import remember_given
from auditor.store.ledger import HUMAN
from auditor.wikidata import enriching

if TYPE_CHECKING:
    from auditor.page.server import ReviewPage
    from auditor.review.judge.run import Judged

Table: TypeAlias = PathLike | pd.DataFrame


class Audit:
    """One dataset's predictions, samples and verdicts, kept in a folder."""

    def __init__(self, folder: PathLike = "audit", *, progress: Progress = SILENT, device: str | None = None) -> None:
        self.folder, self.progress, self.device = Path(folder), progress, device
        self._changing: Store | None = None
        self._reader_due: ReaderChoice | None = None

    @contextmanager
    def together(self) -> Iterator["Audit"]:
        """Changes to the dataset, types and predictions in the block are one: after a mistake, none is made.

        If they give the reader work, it runs once they are stored.
        """
        if self._changing:
            with self._changing.changing():
                yield self
            return
        self._changing, self._reader_due = self._store(), None
        try:
            with self._changing.changing():
                yield self
        finally:
            self._changing = None
        if due := self._reader_due:
            try:
                self.entail(model=due.model, budget=due.budget)
            except AuditorError as error:
                self.progress.notice(f"The changes are stored, but the reader could not run. {error}")

    @takes(DataOptions)
    def load(self, dataset: Dataset | None, **reading: Any) -> "Audit":
        """Stores a dataset in the audit: a path, a known name with `data`, a DataFrame or a Hugging Face dataset."""
        options = data_options(reading)
        if dataset is None and options.data is None:
            self._existing()
        with main_process_first(self.device), self.together():
            load_dataset(self._store(), dataset, options)
            if dataset is not None:
                remember_given(self._store(), dataset)
        return self

    @takes(DataOptions)
    def revise(self, dataset: Dataset, **reading: Any) -> dict[str, Any]:
        """Moves the audit to a new version of its dataset. Verdicts follow their examples by content."""
        options = data_options(reading)
        store = self._existing()
        with store.changing():
            revised = revise(store, dataset, options)
            remember_given(store, dataset)
        return msgspec.to_builtins(revised)

    @property
    def overview(self) -> Overview:
        """What the audit holds so far."""
        return overview(self._store())

    @property
    def examples(self) -> pd.DataFrame:
        """The audited examples in the table format, with their verdicts, and their predictions and scores if any."""
        return annotated_examples(self._existing())

    def name_relations(self, table: Table) -> None:
        """Takes relations' names, wording and guidelines from a table. Labels that it does not list keep theirs.

        If the reader has run, it reads the new wording.
        """
        self._existing()
        with self.together():
            _reword(self._store(), table)
            if reader.has_started(self._store()):
                self._read_afterwards()

    def relations(self, output: PathLike | None = None) -> pd.DataFrame:
        """Each relation's count, wording, where that came from, and error rate. `name_relations` takes it back."""
        decisions = Decisions(self._existing())
        table = relations_with_noise(decisions)
        outputs(decisions.store, replacing="relations").write_table(_path(output), table)
        if decisions.caveat:
            self.progress.notice(decisions.caveat)
        return table

    def resolve_types(
        self,
        *,
        endpoint: str | None = None,
        contact: str | None = None,
        refresh: bool = False,
        file: PathLike | None = None,
        output: PathLike | None = None,
    ) -> pd.DataFrame:
        """Fills in missing types from Wikidata, or from a `file` written earlier. Returns a row per entity."""
        store = self._existing()
        door = outputs(store, replacing="types")
        door.check_table(_path(output))
        with store.changing():
            table = enriching.resolve_types(store, enriching.Service(endpoint, contact, refresh), _path(file))
            remember_input(store, "types", _path(file))
        door.write_table(_path(output), table)
        return table

    @takes(DataOptions, ModelOptions)
    def train(self, dataset: Dataset, output: PathLike, **options: Any) -> Path:
        """Trains on the dataset's training split, with any types that this audit has, and saves the model."""
        reading, training = options_from(options, DataOptions, ModelOptions)
        classifying.train_model(
            self._store(), dataset, DataOptions(**reading), choose_settings(**training), Path(output)
        )
        return Path(output)

    @takes(DataOptions, PredictionOptions)
    def disagreements(
        self,
        dataset: Dataset | None = None,
        *,
        predictions: Paths | pd.DataFrame | None = None,
        model: PathLike | None = None,
        relations: Table | None = None,
        entailment_model: str | None = None,
        entailment_budget: int | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Imports `predictions`, loads a `model` or trains one, and returns the categories, largest first.

        With no arguments, an audit keeps the way it last got its predictions. The reader runs too, except that after
        an import it waits until it is needed or asked for.
        """
        reading, training = options_from(options, DataOptions, PredictionOptions)
        if (predictions is not None) + (model is not None) + bool(training.keys() - {"seed"}) > 1:
            raise AuditorError("Choose one: --predictions, --model, or the options for training a model.")
        with self.together():
            store = self._store()
            if dataset is not None or "data" in reading or predictions is None or overview(store).has_text:
                self.load(dataset, **reading)
            if predictions is not None:  # first, since they may be what brings the labels
                given = predictions if isinstance(predictions, pd.DataFrame) else as_paths(predictions)
                with main_process_first(self.device):
                    current.use_imported(store, given, reading.get("negative"))
            if relations is not None:  # a mistake in them is found before any training
                self.name_relations(relations)
            if model is not None:
                current.use_model(store, Path(model))
            elif predictions is None:
                current.predict(store, training)
            if not overview(store).is_imported or entailment_model or entailment_budget is not None:
                self._read_afterwards(entailment_model, entailment_budget)
        if not is_main_process():
            return pd.DataFrame()
        categories, relations = current.categories_of(store), audit_relations(store)
        names = {label: relations[label].name for label in {*categories["label"], *categories["prediction"]}}
        return categories.assign(**{f"{side}_name": categories[side].map(names) for side in ("label", "prediction")})

    def use_probabilities(
        self, probabilities: np.ndarray | pd.DataFrame, labels: Sequence[Any] | None = None
    ) -> pd.DataFrame:
        """Takes your own out-of-sample probabilities: a row per example or loaded row, and a column per label.

        `labels` names the columns, and integer classes that you have not described yet. Without it the columns are in
        the order of the dataset's classes, or sorted.
        """
        store = self._existing()
        table = probability_table(store, probabilities, labels)
        classes = named_classes(store, () if labels is None else labels)
        unnamed = {*store.examples["label"].unique()} - audit_relations(store).known.keys()
        with self.together():
            if names := [(number, name) for number, name in classes.items() if number in unnamed]:
                _reword(self._store(), pd.DataFrame(names, columns=["id", "name"]))
            return self.disagreements(predictions=table)

    def entail(self, *, model: str | None = None, budget: int | None = None) -> None:
        """Has the reader check what the sentences state. A `budget` of 0 claims leaves it out."""
        read_together(lambda: reader.read_claims(self._existing(), model, budget), self.device)

    @takes(DataOptions)
    def suspects(
        self,
        n: int = 0,
        *,
        dataset: Dataset | None = None,
        kind: str | None = None,
        output: PathLike | None = None,
        relations: Table | None = None,
        entailment_model: str | None = None,
        entailment_budget: int | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Unreviewed examples, most likely wrong first; all of them for 0. `kind` is missing or unsupported.

        A `dataset` starts the audit. A classifier is trained only where it would add to the ranking.
        """
        if dataset is not None or reading or relations is not None:
            self._start(dataset, relations, reading)
        outputs(self._existing()).check_table(_path(output))
        predict_if_useful(self._store())
        self.entail(model=entailment_model, budget=entailment_budget)
        store = self._existing()
        decisions = Decisions(store)
        return _handed_out(decisions, Listing(store).suspects(taught_for_suspects(decisions), n, kind), output)

    def sample(
        self,
        pair: str | None = None,
        *,
        n: int = 10,
        seed: int = 0,
        output: PathLike | None = None,
        label_studio: PathLike | None = None,
    ) -> pd.DataFrame:
        """Draws and stores `n` examples of one category, such as P0-P17, or of each of the top ones."""
        store = self._existing()
        outputs(store).check_table(_path(output))
        rows = store.rows_of(sampling.draw_categories(store, pair, n, seed))
        if label_studio:
            outputs(store).write_set(Path(label_studio), studio.project(store, studio.dealt_together(store, rows)))
        return _handed_out(Decisions(store), Listing(store).rows(rows), output)

    def estimate_sample(
        self, n: int, *, seed: int = 0, output: PathLike | None = None, label_studio: PathLike | None = None
    ) -> pd.DataFrame:
        """Draws and stores `n` examples from the whole dataset, for its error rate. Review them in order.

        The reader finishes first, since the strata follow the ranking. Call this again once the verdicts are recorded:
        answers that need a second look come back empty.
        """
        store = self._existing()
        outputs(store).check_table(_path(output))
        decisions = Decisions(store)
        rows = store.rows_of(sampling.draw_estimate(decisions, n, seed))
        if label_studio:
            outputs(store).write_set(Path(label_studio), studio.project(store, rows))
        return _handed_out(decisions, Listing(store).rows(rows), output, awaiting_a_look(decisions), blind=True)

    def review(self, *, port: int = 0, reviewer: str | None = None) -> "ReviewPage":
        """Serves the review page on 127.0.0.1 in the background, at its `url`, until its `stop` is called."""
        from auditor.page.server import ReviewPage

        store = self._existing()
        page = ReviewPage(store, port, reviewer)
        if not reader.is_ranked(store):
            self.progress.notice(
                "The reader has not finished, so the ranking of suspects is weaker. Run `auditor suspects` to finish "
                "it. The page will then update itself."
            )
        return page

    @takes(DataOptions)
    def clean(
        self,
        dataset: Dataset | None = None,
        *,
        relations: Table | None = None,
        port: int = 0,
        reviewer: str | None = None,
        **reading: Any,
    ) -> "ReviewPage":
        """Loads the dataset, and serves the page of `review` from its first step, while the labels are scored."""
        from auditor.page.server import ReviewPage

        self._start(dataset, relations, reading)
        return ReviewPage(self._existing(), port, reviewer, leads=True)

    def verdicts(
        self, table: Table, *, reviewer: str | None = None, source: str = HUMAN, adjudicate: bool = False
    ) -> recording.Recorded:
        """Records the verdicts in a table with `id` and `verdict`. `source` is human, model or simulated."""
        store, given = self._existing(), _table(table)
        return recording.record_sheet(store, given, reviewer, source=source, adjudicates=adjudicate)

    def list_verdicts(self, output: PathLike | None = None) -> pd.DataFrame:
        """Every verdict, with its reviewer, source, note and standing."""
        store = self._existing()
        outputs(store).write_table(_path(output), table := verdict_table(store))
        return table

    def undo_verdicts(self) -> recording.Undone:
        """Withdraws the last file or table that was recorded."""
        return recording.undo_last_sheet(self._existing())

    def judge(
        self,
        endpoint: str,
        model: str,
        n: int | None = None,
        *,
        concurrency: int = 4,
        requests_per_minute: float | None = None,
        max_tokens: int = 200,
        ask_again: bool = False,
        dry_run: bool = False,
    ) -> "Judged":
        """Has a language model at `endpoint` answer for at most `n` examples in all, 3,000 by default."""
        from auditor.review.judge.client import Server
        from auditor.review.judge.run import judge

        server = Server(endpoint, model, max_tokens, requests_per_minute)
        return judge(self._existing(), server, n, concurrency=concurrency, ask_again=ask_again, dry_run=dry_run)

    def error_rate(self, *, machine_verdicts: bool = False) -> dict[str, Any] | None:
        """The share of wrong labels: `estimate`, `low`, `high` and more. None until a random sample is reviewed."""
        return msgspec.to_builtins(error_rate(Decisions(self._existing(), machine_verdicts=machine_verdicts)))

    def statements(
        self, *, n: int = 5000, endpoint: str | None = None, contact: str | None = None, refresh: bool = False
    ) -> dict[str, Any]:
        """Asks Wikidata what links the entities of the top `n` suspects and of all samples."""
        store, service = self._existing(), enriching.Service(endpoint, contact, refresh)
        with store.changing():
            return enriching.fetch_statements(store, service, rows_of_interest(store, n), guesses_of(store).labels)

    def evaluate(self, *, corrected: bool = False, machine_verdicts: bool = False) -> dict[str, Any]:
        """Precision, recall, f1, macro_f1 and accuracy, as fractions; each imported model's are under `models`."""
        store = self._existing()
        decisions = Decisions(store, machine_verdicts=machine_verdicts) if corrected else None
        return msgspec.to_builtins(evaluate(store, decisions))

    def report(
        self, output: PathLike | None = None, *, tables: PathLike | None = None, machine_verdicts: bool = False
    ) -> dict[str, Any]:
        """Returns the report as data. Writes it to `output`, and its tables into the folder `tables`, if given."""
        from auditor.report.writing import write_report

        decisions = Decisions(self._existing(), machine_verdicts=machine_verdicts)
        return write_report(decisions, _path(output), _path(tables))

    def fix(
        self,
        *,
        reviews: int | None = None,
        precision: float | None = None,
        cut: int | None = None,
        output: PathLike | None = None,
        withdraw: str | Sequence[str] = (),
        restore: str | Sequence[str] = (),
        seed: int | None = None,
    ) -> rounds.Fixing:
        """Returns the next round's `sheet`, and where the changes stand. Call it until `to_review` is 0.

        The audit remembers the budget of `reviews`, 300 at first, and any `precision` that is to be promised. A call
        that picks one of the `points` as the `cut`, or withdraws or restores a batch, draws no round.
        """
        store = self._existing()
        outputs(store).check_table(_path(output))
        withdraw, restore = ([names] if isinstance(names, str) else names for names in (withdraw, restore))
        done = rounds.fix(
            store, reviews=reviews, precision=precision, cut=cut, withdraw=withdraw, restore=restore, seed=seed
        )
        remember_claims(store, done.sheet)
        outputs(store).write_table(_path(output), done.sheet)
        return done

    def fix_status(self) -> rounds.Fixing:
        """As `fix`, but it only looks: it draws no round and changes no setting."""
        return rounds.fixing_state(self._existing())

    def export(
        self,
        output: PathLike | None = None,
        *,
        patch: bool = False,
        changes: PathLike | None = None,
        drop_rejected: bool = True,
        reviewed_only: bool = False,
        best_guess: bool = False,
        machine_verdicts: bool = False,
    ) -> Exported | Any:
        """Writes the audited split with the verdicts and the accepted batches applied, or else a patch.

        With no `output` it returns the release as the kind of thing that was loaded, with its index and types.
        With `best_guess` it is for training: the examples that nobody checked get their likeliest label.
        """
        return export(
            self._existing(),
            _path(output),
            patch=patch,
            changes=_path(changes),
            drop_rejected=drop_rejected,
            reviewed_only=reviewed_only,
            guess=best_guess,
            machine_verdicts=machine_verdicts,
        )

    @takes(DataOptions, TrainingOptions)
    def experiment(
        self,
        name: str,
        dataset: Dataset | None = None,
        *,
        test: Dataset | None = None,
        seeds: int | None = None,
        limit: int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Runs an experiment, on at most `limit` examples of each split, and keeps its result for the report.

        With a `test` set, `cleaning` scores models that were trained on each release there.
        """
        reading, training = options_from(options, DataOptions, TrainingOptions)
        with self.together():
            self.load(dataset, **reading)
            return running.run_experiment(self._store(), name, training, seeds, limit, test)

    def explain(self, n: int = 100) -> dict[str, Any]:
        """Finds the words that predictions rest on, for the top `n` suspects and all samples."""
        store = self._existing()
        with store.changing():
            return msgspec.to_builtins(running.explain(store, rows_of_interest(store, n)))

    def __repr__(self) -> str:
        return "\n".join(
            [f"Audit({str(self.folder)!r})", *(f"  {name}: {text}" for name, text in self._facts().items())]
        )

    def _repr_html_(self) -> str:
        rows = "".join(f"<tr><th>{name}</th><td>{escape(text)}</td></tr>" for name, text in self._facts().items())
        return f"<table><caption>Audit in {escape(str(self.folder))}</caption>{rows}</table>"

    def _facts(self) -> dict[str, str]:
        if (about := self.overview).dataset is None:
            return {"dataset": "none yet: call load()"}
        decisions = Decisions(self._store())
        rate, reviewed = error_rate(decisions), decisions.reviewed
        wrong = sum(bool(each.wrong) for each in reviewed.values())
        return {
            "dataset": f"{about.dataset.name}, {about.dataset.examples:,} examples",
            "predictions": about.predictions or "none: disagreements() makes them",
            "reviewed": f"{len(reviewed):,} examples, {wrong:,} found wrong. {decisions.caveat}".strip(),
            "wrong labels": f"{rate.estimate:.1%} (95% interval {rate.low:.1%} to {rate.high:.1%})"
            if rate
            else "not measured: review an estimate_sample()",
        }

    def _start(self, dataset: Dataset | None, relations: Table | None, reading: dict[str, Any]) -> None:
        with self.together():
            self.load(dataset, **reading)
            if relations is not None:
                _reword(self._store(), relations)

    def _read_afterwards(self, model: str | None = None, budget: int | None = None) -> None:
        due = self._reader_due or ReaderChoice()
        self._reader_due = ReaderChoice(model or due.model, due.budget if budget is None else budget)

    def _store(self) -> Store:
        return self._changing or Store(self.folder, self.progress, self.device)

    def _existing(self) -> Store:
        return self._store().existing()


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _table(table: Table) -> Path | pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else Path(table)


def _reword(store: Store, table: Table) -> None:
    with store.changing():
        given = _table(table)
        labels = {*store.examples["label"].unique(), *guesses_of(store).labels}
        describe(store, read_relation_details(given, labels, audit_relations(store)))
        remember_input(store, "relations", given)


def _handed_out(
    decisions: Decisions,
    table: pd.DataFrame,
    output: PathLike | None,
    again: Collection[str] = (),
    *,
    blind: bool = False,
) -> pd.DataFrame:
    sheet = as_sheet(decisions, table, again, blind=blind)
    remember_claims(decisions.store, sheet)
    ask_again(decisions, set(table["id"]).intersection(again))
    outputs(decisions.store).write_table(_path(output), sheet)
    return sheet
