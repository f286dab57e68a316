"""The experiments that were run on this audit."""

import msgspec

from auditor.errors import counted
from auditor.experiments.running import Experiments
from auditor.model.settings import PAPER
from auditor.report.document import Cell, Percent, Section, Shaded, Table
from auditor.report.findings import Findings
from auditor.report.sections.scores import SCORES
from auditor.report.words import sentences

Row = dict[str, str | int | float | list[float] | None]  # a list has a value for each layer


class Experiment(msgspec.Struct, frozen=True):
    """What all experiments' results have in common."""

    experiment: str
    title: str
    rows: list[Row]
    encoder: str
    epochs: int
    max_steps: int | None
    seeds: list[int]
    training_examples: int
    test_examples: int
    note: str = ""
    finding: str = ""


class Data(msgspec.Struct, frozen=True):
    experiments: list[object]


def section(found: Findings) -> Section:
    stored = msgspec.to_builtins(list((found.store.state.get(Experiments) or Experiments()).results.values()))
    results = msgspec.convert(stored, list[Experiment])
    return Section(
        "experiments",
        "What did the experiments show?",
        Data(stored),
        [block for result in results for block in (result.finding, experiment_table(result))],
        {result.experiment.capitalize(): result.finding for result in results},
        rests_on_verdicts=False,
    )


def experiment_table(result: Experiment) -> Table:
    names = list(dict.fromkeys(name for row in result.rows for name in row if name != "layers"))
    rows = [[*(_cell(row, name) for name in names), *_shaded_layers(row, result.rows)] for row in result.rows]
    columns = [SCORES.get(name, name.replace("_", " ").capitalize()) for name in names]
    columns += [f"Layer {layer}" for layer in range(len(_layers(result.rows[0])))]
    note = sentences(
        f"{result.encoder}, {counted(result.epochs, 'epoch')} on "
        + counted(result.training_examples, "example")
        + (f" (stopped after {counted(result.max_steps, 'step')})" if result.max_steps else "")
        + f", tested on {result.test_examples:,}; seeds: {', '.join(map(str, result.seeds))}.",
        result.note,
        "the paper" in result.title and f"The paper is {PAPER}.",
    )
    return Table(result.title, columns, rows, note, f"experiment-{result.experiment}")


def _cell(row: Row, name: str) -> Cell:
    value = row.get(name)
    return Percent(value) if isinstance(value, float) else None if isinstance(value, list) else value


def _layers(row: Row) -> list[float]:
    return layers if isinstance(layers := row.get("layers"), list) else []


def _shaded_layers(row: Row, rows: list[Row]) -> list[Cell]:
    """Each measure has a scale of its own."""
    alike = [value for other in rows if other.get("measure") == row.get("measure") for value in _layers(other)]
    return [Shaded(round(value, 3), (value - min(alike)) / (max(alike) - min(alike) or 1)) for value in _layers(row)]
