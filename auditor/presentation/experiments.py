"""The table of an experiment's result."""

from collections.abc import Mapping
from typing import Any

from auditor.errors import counted
from auditor.model.settings import PAPER
from auditor.presentation.scores import SCORES
from auditor.presentation.tables import Cell, Percent, Shaded, Table
from auditor.presentation.words import sentences

ONE_SEED = "With one seed, the intervals leave out the luck of training."
Row = dict[str, str | int | float | list[float] | None]  # a list has a value for each layer


def experiment_table(result: Mapping[str, Any]) -> Table:
    rows, steps, seeds = result["rows"], result["max_steps"], result["seeds"]
    names = list(dict.fromkeys(name for row in rows for name in row if name != "layers"))
    cells = [[*(_cell(row, name) for name in names), *_shaded_layers(row, rows)] for row in rows]
    columns = [SCORES.get(name, name.replace("_", " ").capitalize().replace("f1", "F1")) for name in names]
    columns += [f"Layer {layer}" for layer in range(len(_layers(rows[0])))]
    note = sentences(
        f"{result['encoder']} was trained for {counted(result['epochs'], 'epoch')} on "
        f"{counted(result['training_examples'], 'example')}, and tested on {result['test_examples']:,}.",
        steps and f"Training was stopped after {counted(steps, 'step')}.",
        f"Seeds: {', '.join(map(str, seeds))}.",
        result.get("note"),
        result["experiment"] == "cleaning" and len(seeds) == 1 and ONE_SEED,
        "follows" in result and f"The experiment follows {result['follows']} of {PAPER}.",
    )
    return Table(result["title"], columns, cells, note, f"experiment-{result['experiment']}")


def _cell(row: Row, name: str) -> Cell:
    value = row.get(name)
    return Percent(value) if isinstance(value, float) else None if isinstance(value, list) else value


def _layers(row: Row) -> list[float]:
    return layers if isinstance(layers := row.get("layers"), list) else []


def _shaded_layers(row: Row, rows: list[Row]) -> list[Cell]:
    """Each measure has a scale of its own."""
    alike = [value for other in rows if other.get("measure") == row.get("measure") for value in _layers(other)]
    return [Shaded(round(value, 3), (value - min(alike)) / (max(alike) - min(alike) or 1)) for value in _layers(row)]
