"""Commands that train or run a model."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from auditor.cli import options as o
from auditor.errors import AuditorError

if TYPE_CHECKING:
    import pandas as pd

SHOWN_PER_GROUP = 8


def train(
    dataset: o.Dataset,
    output: Annotated[Path, Option(metavar="DIR", help="Where to save the model.")],
    data: o.Data = None,
    format: o.Format = None,
    split: o.Split = None,
    negative: o.Negative = None,
    patches: o.Patches = None,
    preset: o.Preset = None,
    encoder: o.Encoder = None,
    heads: o.Heads = None,
    marking: o.Marking = None,
    epochs: o.Epochs = None,
    batch_size: o.BatchSize = None,
    learning_rate: o.LearningRate = None,
    max_steps: o.MaxSteps = None,
    seed: o.ModelSeed = None,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Train a model on the training split, and save it."""
    from auditor.cli import display
    from auditor.model.settings import choose_settings
    from auditor.predictions.routed import is_main_process, train_model
    from auditor.store.datasets import DataOptions
    from auditor.store.folder import Store

    settings = choose_settings(
        preset,
        encoder=encoder,
        heads=heads,
        marking=marking,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        max_steps=max_steps,
        seed=seed,
    )
    train_model(
        Store(audit),
        DataOptions(dataset, data, format, split, negative, patches or ()),
        settings,
        output,
        device,
        display.Terminal(),
    )
    if is_main_process():
        display.say(f"The model is in {output}")
    display.hint(
        audit,
        f"`auditor disagreements DATASET --model {shlex.quote(str(output))}` audits examples that it has not seen.",
    )


def disagreements(
    dataset: o.OptionalDataset = None,
    data: o.Data = None,
    format: o.Format = None,
    split: o.Split = None,
    negative: o.Negative = None,
    patches: o.Patches = None,
    relations: o.Relations = None,
    predictions: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Other models' output: a file or folder. May repeat.")
    ] = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="A model that `auditor train` saved.")] = None,
    preset: o.Preset = None,
    encoder: o.Encoder = None,
    heads: o.Heads = None,
    marking: o.Marking = None,
    epochs: o.Epochs = None,
    batch_size: o.BatchSize = None,
    learning_rate: o.LearningRate = None,
    max_steps: o.MaxSteps = None,
    folds: Annotated[int | None, Option(metavar="N", min=2, help="For out-of-fold prediction. Default: 3.")] = None,
    seed: o.ModelSeed = None,
    entailment_model: o.EntailmentModel = None,
    entailment_budget: o.EntailmentBudget = None,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Train, load or import predictions, and list the confusion pairs."""
    from auditor.cli import display
    from auditor.predictions.routed import is_main_process
    from auditor.store.folder import Store

    opened = display.open_audit(audit, device)
    if dataset or data or not predictions or Store(audit).state.get("dataset", {}).get("has_text"):
        opened.load(dataset, data=data, format=format, split=split, negative=negative, patches=patches or ())
    if relations and not predictions:
        opened.name_relations(relations)
    categories = opened.disagreements(
        predictions=predictions or None,
        model=model,
        negative=negative,
        preset=preset,
        encoder=encoder,
        heads=heads,
        marking=marking,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        max_steps=max_steps,
        folds=folds,
        seed=seed,
    )
    if not is_main_process():
        return
    if relations and predictions:
        opened.name_relations(relations)
    _show_categories(audit, categories)
    # Importing runs no model, so there entailment waits until the suspects are asked for.
    if Store(audit).run["method"] != "imported" or entailment_model or entailment_budget is not None:
        try:
            opened.entail(model=entailment_model, budget=entailment_budget)
        except AuditorError as error:
            display.notice(f"The predictions are stored, but the suspects lack entailment. {error}")
    top = (
        f"--pair {shlex.quote('-'.join(categories.iloc[0][['label', 'prediction']]))} "
        if len(categories)
        else "--estimate 400 "
    )
    display.hint(
        audit,
        f"`auditor sample {top}--output sample.csv` draws examples to review, "
        "and `auditor suspects` lists the likeliest errors.",
    )


def _show_categories(audit: Path, categories: "pd.DataFrame") -> None:
    from auditor.cli import display
    from auditor.predictions.categories import GROUPS, top_categories
    from auditor.report.cells import Table
    from auditor.report.tables import relation_names
    from auditor.signals.listing import audit_relations
    from auditor.store.folder import Store

    store = Store(audit)
    relations = audit_relations(store)
    display.say(
        f"{categories['count'].sum():,} disagreements among {store.dataset['examples']:,} examples, "
        f"in {len(categories):,} categories\n"
    )
    top = top_categories(categories, SHOWN_PER_GROUP).to_dict("records")
    for group in GROUPS:
        rows = [
            [
                f"{row['label']}-{row['prediction']}",
                row["count"],
                row["mirror"],
                relation_names({each: relations[each].name for each in (row["label"], row["prediction"])}),
            ]
            for row in top
            if row["group"] == group
        ]
        if rows:
            total = categories["count"][categories["group"] == group].sum()
            display.show(
                Table(
                    f"{group}: {total:,}", ["Label-prediction", "Count", "Mirror", "Relations"], rows
                ).without_empty_columns()
            )


def experiment(
    name: Annotated[
        str, Argument(metavar="NAME", help="granularity, type-subsets, shortcuts, heads or re-representation.")
    ],
    dataset: o.OptionalDataset = None,
    data: o.Data = None,
    format: o.Format = None,
    split: o.Split = None,
    negative: o.Negative = None,
    patches: o.Patches = None,
    preset: o.Preset = None,
    encoder: o.Encoder = None,
    epochs: o.Epochs = None,
    batch_size: o.BatchSize = None,
    learning_rate: o.LearningRate = None,
    max_steps: o.MaxSteps = None,
    seed: o.ModelSeed = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Train each model this many times, and average.")] = 1,
    limit: Annotated[
        int | None, Option(metavar="N", min=2, help="Use at most this many examples of each split.")
    ] = None,
    device: o.Device = None,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Run one of the paper's experiments, and add it to the report."""
    from auditor.cli import display
    from auditor.experiments.running import check_experiment
    from auditor.report.tables import experiment_table

    check_experiment(name)
    opened = display.open_audit(audit, device).load(
        dataset, data=data, format=format, split=split, negative=negative, patches=patches or ()
    )
    result = opened.experiment(
        name,
        seeds=seeds,
        limit=limit,
        preset=preset,
        encoder=encoder,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        max_steps=max_steps,
        seed=seed,
    )
    if as_json:
        display.say_json(result)
    else:
        display.show(experiment_table(result))
        if result.get("finding"):
            display.say(result["finding"])
    display.hint(audit, "`auditor report` includes this experiment.")


def explain(
    n: Annotated[
        int, Option("-n", metavar="N", min=1, help="How many of the top suspects, besides all samples.")
    ] = 100,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Find the words that an H1 or H3 model's predictions rest on."""
    from auditor.cli import display

    found = display.open_audit(audit, device).explain(n)
    display.say(
        f"Over {found['examples']:,} examples, "
        "removing the three most credited words lowers the prediction's probability by "
        f"{found['fall_without_credited_words']:.3f}; removing three at random, "
        f"by {found['fall_without_random_words']:.3f}."
    )
    display.hint(audit, "`auditor report` and `auditor review` shade these words.")
