"""Commands that train or run a model."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from auditor.cli import display
from auditor.cli import options as o

if TYPE_CHECKING:
    import pandas as pd

GROUPS = {
    "P0-P*": "Labelled no relation, predicted a relation",
    "P*-P0": "Labelled a relation, predicted none",
    "P*-P*": "Labelled one relation, predicted another",
}


def train(
    dataset: o.Dataset,
    output: Annotated[Path, Option(metavar="DIR", help="Where to save the model.")],
    reading: o.ForData,
    training: o.ForModel,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Train a model on the training split, and save it."""
    opened = display.open_audit(audit, device)
    opened.train(dataset, output, **reading, **training)
    display.say(f"The model is in {output}")
    display.hint(
        audit,
        f"`auditor disagreements DATASET --model {shlex.quote(str(output))}` audits examples that it has not seen.",
    )


def disagreements(
    *,
    dataset: o.OptionalDataset = None,
    reading: o.ForData,
    relations: o.Relations = None,
    predictions: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Other models' output: a file or folder. May repeat.")
    ] = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="A model that `auditor train` saved.")] = None,
    training: o.ForPrediction,
    entailment_model: o.EntailmentModel = None,
    entailment_budget: o.EntailmentBudget = None,
    n: Annotated[
        int, Option("-n", metavar="N", min=0, help="How many categories to list in each group; 0 for all.")
    ] = 8,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Train a model or import predictions, and list where they and the labels differ."""
    with display.open_audit(audit, device).together() as opened:  # so the pairs are shown before the reader starts
        categories = opened.disagreements(
            dataset,
            predictions=predictions or None,
            model=model,
            relations=relations,
            entailment_model=entailment_model,
            entailment_budget=entailment_budget,
            **reading,
            **training,
        )
        if (about := opened.overview.dataset) and display.is_main_process():
            _show_categories(categories, about.examples, n)
    pair = "-".join(categories.iloc[0][["label", "prediction"]]) if len(categories) else ""
    display.hint(
        audit,
        "`auditor sample --estimate 400` measures the noise, and `auditor fix` removes it. "
        + (f"`auditor sample --pair {shlex.quote(pair)}` draws from one pair, and " if pair else "")
        + "`auditor suspects` lists the likeliest errors.",
    )


def _show_categories(categories: "pd.DataFrame", examples: int, shown: int) -> None:
    total = categories["count"].sum()
    display.say(f"{total:,} disagreements among {examples:,} examples, in {len(categories):,} categories\n")
    for group, title in GROUPS.items():
        own = categories[categories["group"] == group]
        top = own.head(shown) if shown else own
        if len(top):
            has_names = (top["label_name"] != top["label"]) & (top["prediction_name"] != top["prediction"])
            table = top.assign(
                pair=top["label"] + "-" + top["prediction"],
                relations=(top["label_name"] + " → " + top["prediction_name"]).where(has_names, ""),
            ).rename(columns={"pair": "label-prediction", "mirror": "the other way round"})
            display.show_frame(
                f"{title} ({group}): {own['count'].sum():,}",
                table[["label-prediction", "count", "the other way round", "relations"]],
                f"-n 0 lists the other {len(own) - len(top):,}." if len(top) < len(own) else "",
            )


def experiment(
    *,
    name: Annotated[
        str,
        Argument(metavar="NAME", help="cleaning, granularity, type-subsets, shortcuts, heads or re-representation."),
    ],
    dataset: o.OptionalDataset = None,
    reading: o.ForData,
    training: o.ForTraining,
    test: Annotated[
        str | None, Option(metavar="DATASET", help="For cleaning: score the models on this test set.")
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", min=1, help="Train each model N times. Default: 3 for cleaning, otherwise 1.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=2, help="Use at most this many examples of each split.")
    ] = None,
    device: o.Device = None,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Run an experiment, and add it to the report."""
    from auditor.presentation.experiments import experiment_table

    opened = display.open_audit(audit, device)
    result = opened.experiment(name, dataset, test=test, seeds=seeds, limit=limit, **reading, **training)
    if as_json:
        display.say_json(result)
    else:
        display.show(experiment_table(result))
        if result.get("finding"):
            display.say(result["finding"])
    display.hint(audit, "`auditor report` includes this experiment.")


def explain(
    n: Annotated[
        int, Option("-n", metavar="N", min=1, help="How many top suspects to explain, besides the samples.")
    ] = 100,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Find the words that predictions rest on, for a model with --heads h1 or h3."""
    from auditor.presentation.words import removal_test

    display.say(removal_test(display.open_audit(audit, device).explain(n)))
    display.hint(audit, "`auditor report` and `auditor review` shade these words.")
