"""How the figures were made, and from what."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from auditor import __version__
from auditor.errors import counted
from auditor.estimates.error_rate import ErrorRate
from auditor.model.settings import PAPER
from auditor.presentation.tables import Table
from auditor.presentation.words import joined
from auditor.release.methods import methods_paragraph
from auditor.report.document import Block, Section
from auditor.report.findings import Findings
from auditor.signals.stored import ReadSoFar, trusted_small_model
from auditor.store.database import now
from auditor.store.folder import Store

ESTIMATOR = (
    "The error rate comes from a stratified random sample of the whole dataset, including the labels that the model "
    "agrees with. Each stratum's share of wrong labels is weighted by its size. Intervals are 95% score intervals, the "
    "stratified form of Wilson's. They allow for chance, for undecided verdicts and for the slips that second looks "
    "measure. They assume that the reviewers are otherwise right."
)
STRATA = (
    "Labels are grouped into strata by how much the ranking doubts them, from doubt 1, the least. Doubted strata are "
    "sampled more heavily, so the sample has a higher share of errors than the dataset."
)


def section(found: Findings) -> Section:
    about, paragraph = found.dataset, methods_paragraph(found.decisions, found.outcome)
    data = {
        "auditor": __version__,
        "created": now(),
        "synthetic": found.store.is_demo,
        "dataset": about,
        "examples": about.examples,
        "sentences": about.sentences,
        "skipped": about.skipped,
        "run": found.predictions and found.predictions.run,
        "signals": _reader_used(found.store),
        "methods_paragraph": paragraph,
    }
    blocks: list[Block] = [
        "This paragraph describes the release that `auditor export` writes. You can use it in a paper.",
        paragraph,
    ]
    blocks += [ESTIMATOR, _strata(found.rate)] if found.rate else []
    return Section("method", "Method and provenance", data, [*blocks, _provenance(found)])


def _reader_used(store: Store) -> dict[str, Any] | None:
    """`claims` is what was spent, in claims that its `model` reads."""
    if (read := store.state.get(ReadSoFar)) is None:
        return None
    plan = {name: getattr(read.plan, name) for name in ("model", "revision", "language", "budget")}
    return plan | {"claims": read.claims, "small_model": trusted_small_model(store)}


def _strata(rate: ErrorRate) -> Table:
    rows = [(each.name, each.size, each.reviewed, each.wrong) for each in rate.strata]
    columns = ["Stratum", "Examples", "Reviewed", "Wrong"]
    drawn = f"Seed: {rate.seed}." if rate.seed >= 0 else "`auditor fix` drew it, with strata for its list of changes."
    return Table("The sample's strata", columns, rows, f"{STRATA} {drawn}", "strata", folded=True)


def _provenance(found: Findings) -> Table:
    about, read, judged = found.dataset, found.store.state.get(ReadSoFar), found.reviews
    run = found.predictions.run if found.predictions else None
    facts = {
        "Data": f"{about.file} ({about.format} format), SHA-256 {about.checksum}"
        if about.has_text
        else "the ids and labels that came with the predictions",
        "Fingerprint": about.fingerprint,
        "No relation": about.negative if about.negative in found.label_counts else "the dataset has no such label",
        "Training split": about.training and f"{about.training.file}, SHA-256 {about.training.checksum}",
        "Predictions": run and joined(", ", run.method, found.ensemble, run.created, run.device and f"on {run.device}"),
        "Imported from": run and ", ".join(run.models),
        "Model": run and run.settings and _pairs(asdict(run.settings) | {"heads": "+".join(run.settings.heads)}),
        "Reader": read and f"{read.plan.model}, on a budget of {counted(read.claims, 'claim')}",
        "Reader's language": read and read.plan.language,
        "Reader's revision": read and read.plan.revision,
        "Small reader": read and trusted_small_model(found.store),
        "Reviewers": _pairs(judged.reviewers),
        "Rulings": _pairs(judged.rulings),
        "Model-labelled": _pairs(judged.models),
        "Software": run and _pairs(run.versions),
        "Report": f"auditor {__version__}, {now()}",
        "The paper": f"Re-Representation in Sentential Relation Extraction with Sequence Routing Algorithm, by {PAPER}",
    }
    rows = [(part, text) for part, text in facts.items() if isinstance(text, str) and text]
    return Table("Provenance", ["Part", "Source"], rows, name="provenance")


def _pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} ({value})" for name, value in values.items() if value is not None)
