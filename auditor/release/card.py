"""The data card that goes with a release. It is made to be published, so it names no reviewer and links nowhere."""

import hashlib
import os
import re
from pathlib import Path

import pandas as pd

from auditor import __version__
from auditor.corpus.formats import FORMATS
from auditor.corpus.formats.base import NO_SHARED_SENTENCE
from auditor.errors import counted, plain
from auditor.estimates.error_rate import error_rate, provisional
from auditor.estimates.fact_counts import fact_counts
from auditor.files.outputs import as_written
from auditor.fixes.batches import Settled
from auditor.release.methods import methods_paragraph
from auditor.release.outcome import GUESS, VERDICT, Counts, Outcome, counts_by_relation, slips_in_words
from auditor.review.policy import Decisions
from auditor.review.reviewers import reviews
from auditor.store.contents import Guidelines
from auditor.store.folder import Store

METHOD = (
    "A model gave each label, and each relation that might take its place, a probability, and learnt from the "
    "verdicts. Its list of likely changes was then frozen. A random sample decided how far down the list to go, and "
    "measured how many of the changes are right. It cannot see a mistake that the reviewers repeat. A verdict on an "
    "example outranks the list. Since a model chose the changes, score models on the original labels or on the "
    "verdicts too."
)
PROBABILITIES = (
    "`label_probability` is the chance that a label is right. It is 1 where a verdict gave or confirmed the label. "
    "Otherwise it is a model's, which has learnt from the verdicts, and may be far off if there are few. "
    "`auditor export --best-guess --changes FILE` lists every guess, with `guess` in its column `by`."
)
MOST_RELATIONS = 50
FOR_TRAINING = (
    "**This file is for training, and not for testing.** It has labels that a model guessed and nobody checked. Many "
    "of those are wrong, and a score on them would reward agreeing with that model."
)
GROUNDS = {VERDICT: "Verdicts, one by one", GUESS: "Guesses, unchecked"}


def data_card(decisions: Decisions, settled: Settled, outcome: Outcome, folder: Path, *, is_guessed: bool) -> str:
    """`folder` is where the card will be."""
    about = decisions.store.dataset
    parts = [
        f"# {_code(about.name)}, with {'guessed labels for training' if is_guessed else 'corrected labels'}",
        f"{FOR_TRAINING} {outcome.grounds_in_words}" if is_guessed else "",
        f"Made by auditor {__version__} from the split {_code(about.split)} (fingerprint {about.fingerprint}). "
        f"The input has {counted(about.examples, 'example')}, and this release has {outcome.examples:,}.",
        _in_facts(decisions, outcome),
        _not_audited(decisions.store),
        "## Wrong labels",
        _noise(decisions, outcome),
        "## What changed",
        *_changed(settled, outcome),
        *(["## The probabilities", PROBABILITIES] if is_guessed else []),
        *_guidelines(decisions.store),
        "## Who judged",
        _judges(decisions),
        slips_in_words(outcome.slips),
        "## Method",
        METHOD
        if outcome.in_bulk
        else f"Each {'checked ' if is_guessed else ''}change rests on a verdict on that example.",
        "For a paper:",
        f"> {methods_paragraph(decisions, outcome, _code)}",
        "## Files",
        "This card describes the files with these SHA-256 checksums, and no others.",
        _table(["File", "SHA-256"], _checksums(outcome, folder), numbers=False),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _in_facts(decisions: Decisions, outcome: Outcome) -> str:
    if not decisions.store.dataset.has_documents:
        return ""
    facts, counts = fact_counts(decisions), outcome.counts
    sentences = [
        "An example is a fact of a document, or a pair of its entities that has none.",
        "So even a small share of wrong labels can mean that most facts are missing.",
        f"The input has {counted(facts.given, 'fact')}, "
        f"and this release has {facts.given + counts.added - counts.removed:,}.",
    ]
    if missing := facts.missing:
        sentences.append(
            f"The input lacks an estimated {missing.estimate:,.0f} (95% interval {missing.low:,.0f} to "
            f"{missing.high:,.0f})."
        )
    else:
        sentences.append("The input lacks {} facts. {}".format(*facts.least_missing))
    if (rules := FORMATS[decisions.store.dataset.format].documents) and rules.may_join_mentions:
        sentences.append(
            "Where entities are single mentions, a pair without a fact was audited only within a sentence."
        )
    return " ".join(sentences)


def _not_audited(store: Store) -> str:
    about = store.dataset
    if not about.skipped:
        return ""
    skipped = store.data.part("skipped").iloc[: about.skipped]
    reasons = skipped["reason"].str.split(":").str[0].value_counts()
    listed = "; ".join(f"{_code(reason)} ({count:,})" for reason, count in reasons.items())
    what = "Pairs, facts and mentions" if about.has_documents else "Labels"
    sentences = [f"{what} that were never audited, and are in none of the figures below: {about.skipped:,}."]
    if NO_SHARED_SENTENCE in reasons:
        sentences.append("Nor was any pair audited whose entities share no sentence, and most pairs do not.")
    return " ".join([*sentences, f"The reasons: {listed}."])


def _noise(decisions: Decisions, outcome: Outcome) -> str:
    if (before := error_rate(decisions)) is None:
        return "Not measured: no reviewed random sample covers this version of the dataset."
    rows = [
        [name, f"{rate.estimate:.1%}", f"{rate.low:.1%} to {rate.high:.1%}"]
        for name, rate in (("Before", before), ("In this release", outcome.left))
        if rate
    ]
    source = f"From {before.basis}"
    if outcome.left:
        remark = f"{source}."
    elif outcome.grounds[GUESS]:
        remark = f"{source}. What is left is not measured, since no sample covers guesses."
    else:
        remark = f"{source}. What is left is not measured: that takes people's verdicts alone."
    return f"{_table(['', 'Share', '95% interval'], rows)}\n\n{remark} {provisional(decisions)}".rstrip()


def _changed(settled: Settled, outcome: Outcome) -> list[str]:
    checks = {batch.name: f"{batch.confirmed:,} of {batch.checks:,}" for batch in settled.batches if batch.checks}

    def row(title: str, changes: pd.DataFrame, checked: str = "") -> list[str]:
        counts = Counts.of(changes)
        return [title, f"{counts.relabelled:,}", f"{counts.removed:,}", f"{counts.added:,}", checked]

    grounds = sorted(outcome.changes.groupby("by"), key=lambda ground: -len(ground[1]))
    rows = [row(GROUNDS.get(by) or _code(by), own, checks.get(by, "")) for by, own in grounds]
    columns = ["Changed by", "Relabelled", "Removed", "Added", "Random checks that agreed"]
    stay = f"Labels that are rejected, doubted or disputed, and stay as they were: {len(outcome.unresolved):,}."
    return [
        _table(columns, [*rows, row("All", outcome.changes)]) if rows else "Nothing.",
        str(outcome.precision),
        _by_relation(settled.store, outcome),
        stay if outcome.unresolved else "",
        *outcome.release.notices,
    ]


def _by_relation(store: Store, outcome: Outcome) -> str:
    counts = counts_by_relation(store, outcome.changes)
    rows = [
        [_code(label), f"{before:,}", f"{after:,}"] for label, before, after in counts.head(MOST_RELATIONS).itertuples()
    ]
    if len(others := counts.iloc[MOST_RELATIONS:]):
        rows.append([f"{len(others):,} more that changed", *(f"{total:,}" for total in others.sum())])
    return _table(["Relation", "Before", "After"], rows) if rows else ""


def _guidelines(store: Store) -> list[str]:
    labels = store.state.or_default(Guidelines).labels
    rows = [[_code(label), _code(guideline)] for label, guideline in sorted(labels.items())]
    return ["## Guidelines", _table(["Relation", "What counts"], rows, numbers=False)] if rows else []


def _judges(decisions: Decisions) -> str:
    judged = reviews(decisions)
    if not judged.examples:
        return "Nobody."
    sentences = [f"Examples with verdicts: {judged.seen:,}. Reviewers: {judged.people:,}."]
    if judged.duplicates:
        sentences.append(f"Other examples of the same pairs that those verdicts also decide: {judged.duplicates:,}.")
    if judged.rulings:
        sentences.append(f"Disputes that were ruled on: {sum(judged.rulings.values()):,}.")
    if judged.agreement_in_words:
        sentences.append(judged.agreement_in_words)
    if judged.models:
        sentences.append(f"Model-labelled answers, which only guided the ranking: {sum(judged.models.values()):,}.")
    return " ".join([*sentences, judged.caveat]).strip()


def _checksums(outcome: Outcome, folder: Path) -> list[list[str]]:
    return [
        [_code(Path(os.path.relpath(path, folder)).as_posix()), hashlib.sha256(as_written(path, content)).hexdigest()]
        for path, content in outcome.release.files.items()
    ]


def _table(columns: list[str], rows: list[list[str]], *, numbers: bool = True) -> str:
    rule = ["---", *["--:" if numbers else "---"] * (len(columns) - 1)]
    lines = ([cell.replace("|", r"\|") for cell in cells] for cells in [columns, rule, *rows])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _code(text: object) -> str:
    """Users' text goes in a code span, the one place where Markdown makes neither markup nor links of it."""
    words = " ".join(plain(str(text)).split())
    if "`" not in words:
        return f"`{words}`"
    fence = max(re.findall("`+", words), key=len) + "`"
    return f"{fence} {words} {fence}"
