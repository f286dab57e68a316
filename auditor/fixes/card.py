"""The data card that goes with a release."""

import re
from collections.abc import Mapping

import pandas as pd

from auditor import __version__
from auditor.errors import plain
from auditor.fixes.batches import Settled
from auditor.fixes.changes import VERDICT
from auditor.review.estimates import error_rate
from auditor.review.policy import Decisions
from auditor.review.reviewers import reviews
from auditor.stats.intervals import Interval

METHOD = (
    "A model ranked the examples by how likely their label is to be wrong. Changes from the top of that ranking were "
    "proposed in rounds. Each round was fixed first, and then checked on examples drawn from it at random; a check "
    "that was unsure, disputed or skipped counted as failed. The bound on precision holds however many rounds there "
    "were. It is for the batches together, and measures agreement with these reviewers. A verdict on an example "
    "outranks its batch. Since a model chose the batches, score models on the original labels or on the verdicts too."
)


def data_card(
    decisions: Decisions, settled: Settled, changes: pd.DataFrame, after: Interval | None, unresolved: int
) -> str:
    about = decisions.store.dataset
    kept = about.examples - int((changes["corrected"] == "").sum())
    parts = [
        f"# {_text(about.name)}, with corrected labels",
        f"Made by auditor {__version__} from the split {_text(about.split)} (fingerprint {about.fingerprint}). "
        f"It keeps {kept:,} of the {about.examples:,} examples.",
        "## Wrong labels",
        _noise(decisions, after),
        "## What changed",
        *_changed(settled, changes, unresolved),
        "## Who judged",
        _judges(decisions),
        "## Method",
        METHOD if (changes["by"] != VERDICT).any() else "Each change rests on a verdict on that example.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _noise(decisions: Decisions, after: Interval | None) -> str:
    if (before := error_rate(decisions)) is None:
        return "Not measured: no reviewed random sample covers this version of the dataset."
    rates = {"Before": before, "In this release": after}
    return (
        "| | Share | 95% interval |\n|---|--:|--:|\n"
        + "".join(
            f"| {name} | {rate.estimate:.1%} | {rate.low:.1%} to {rate.high:.1%} |\n"
            for name, rate in rates.items()
            if rate
        )
        + f"\nFrom {before.reviewed:,} verdicts on a stratified random sample, less the errors that were fixed."
    )


def _changed(settled: Settled, changes: pd.DataFrame, unresolved: int) -> list[str]:
    checks = {batch.name: f"{batch.confirmed:,} of {batch.checks:,}" for batch in settled.batches}
    counts = (changes["corrected"] == "").groupby(changes["by"]).agg(["size", "sum"])
    rows = [
        f"| {'Verdicts, one by one' if by == VERDICT else _text(by)} | {size - removed:,} | {removed:,} "
        f"| {checks.get(by, '')} |"
        for by, size, removed in counts.sort_values("size", ascending=False, kind="stable").itertuples()
    ]
    return [
        "\n".join(["| Ground | Relabelled | Removed | Random checks that agreed |", "|---|--:|--:|--:|", *rows])
        if rows
        else "Nothing.",
        settled.promise if (changes["by"] != VERDICT).any() else "",
        f"{unresolved:,} labels that verdicts reject or dispute are left as they were." if unresolved else "",
    ]


def _judges(decisions: Decisions) -> str:
    judged = reviews(decisions)
    if not judged.examples:
        return "Nobody."
    agreement = judged.agreement
    sentences = [
        f"{judged.examples:,} examples have verdicts, from {_counted(judged.reviewers or judged.rulings)}.",
        judged.rulings and f"Disputes were ruled on by {_counted(judged.rulings)}.",
        agreement
        and agreement.alpha is not None
        and f"On {agreement.examples:,} judged twice, Krippendorff's alpha is {agreement.alpha:.2f}.",
        judged.models and f"Model-labelled answers from {_counted(judged.models)} only guided the ranking.",
        judged.caveat,
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)


def _counted(names: Mapping[str, int]) -> str:
    return ", ".join(f"{_text(name)} ({count:,})" for name, count in names.items())


def _text(text: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(plain(str(text)).split()))
