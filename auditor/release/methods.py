"""A paragraph of methods for a paper, with this audit's figures, versions and citations."""

from collections.abc import Callable, Iterator
from pathlib import PurePath

from auditor import __version__
from auditor.errors import counted
from auditor.estimates.error_rate import error_rate, provisional
from auditor.model.settings import PAPER, REVISIONS
from auditor.predictions.classifying import OUT_OF_FOLD
from auditor.predictions.current import has_predictions, predictions_of
from auditor.release.outcome import GUESS, VERDICT, Counts, Outcome
from auditor.review.policy import Decisions
from auditor.review.reviewers import reviews
from auditor.signals.reading import has_ranking
from auditor.signals.stored import ReadSoFar, trusted_small_model
from auditor.stats.intervals import Interval, Rate
from auditor.store.folder import Store

Quote = Callable[[str], str]  # makes a name that the user chose safe for the page


def methods_paragraph(decisions: Decisions, outcome: Outcome, quoted: Quote = str) -> str:
    """It tells only of the steps that were taken."""
    store = decisions.store
    about = store.dataset
    opening = (
        f"We audited the {counted(about.examples, 'example')} of {quoted(about.name)} (split {quoted(about.split)}, "
        f"fingerprint {about.fingerprint}) with auditor {__version__}, which builds on {PAPER}."
    )
    return " ".join([opening, *_ranking(store, quoted), *_reviewing(decisions), *_changing(outcome)])


def _ranking(store: Store, quoted: Quote) -> Iterator[str]:
    if not has_ranking(store):
        return

    def model(name: str, revision: str | None) -> str:
        name = PurePath(name).name if PurePath(name).is_absolute() else name  # a path would tell of the user's machine
        return f"{quoted(name)} (revision {revision[:7]})" if revision else quoted(name)

    sources = ["by patterns in the labels"]
    if has_predictions(store):
        run, source = predictions_of(store).run, "imported predictions"
        if settings := run.settings:
            way = f"in {settings.folds}-fold cross-validation" if run.method == OUT_OF_FOLD else "on other sentences"
            source = f"a classifier on {model(settings.encoder, settings.revision)}, trained {way}"
        sources.insert(0, f"by the self-confidence (Northcutt et al., 2021) of {source}")
    if (read := store.state.get(ReadSoFar)) and read.claims:
        reader = model(read.plan.model, read.plan.revision)
        if small := trusted_small_model(store):
            reader += f" together with {model(small, REVISIONS.get(small))}"
        sources.append(f"by the entailment model {reader}, on a budget of {counted(read.claims, 'claim')}")
    yield f"Labels were ranked {', and '.join(filter(None, [', '.join(sources[:-1]), sources[-1]]))}."


def _reviewing(decisions: Decisions) -> Iterator[str]:
    judged = reviews(decisions)
    if not judged.examples:
        yield "No label was checked by a person."
        return
    yield f"We have verdicts on {counted(judged.seen, 'example')}, from {counted(judged.people, 'reviewer')}."
    if judged.duplicates:
        yield f"Those verdicts also decided {counted(judged.duplicates, 'other example')} of the same pairs."
    if judged.caveat:
        yield judged.caveat
    if judged.agreement_in_words:
        yield judged.agreement_in_words
    if rate := error_rate(decisions):
        yield (
            f"{rate.basis.capitalize()} put the share of wrong labels at {_share(rate)}, by the "
            "stratified form of the score interval (Wilson, 1927)."
        )
        if caveat := provisional(decisions):
            yield caveat


def _changing(outcome: Outcome) -> Iterator[str]:
    changes, precision = outcome.changes, outcome.precision
    if len(by_verdicts := changes[changes["by"] == VERDICT]):
        yield f"Verdicts made {counted(len(by_verdicts), 'change')} ({Counts.of(by_verdicts)})."
    if share := precision.share:
        yield (
            f"A model that had learnt from the verdicts made {counted(precision.changes, 'further change')}. By checks "
            f"drawn at random, {share.estimate:.1%} of those are right ({precision.confidence:.0%} interval "
            f"{share.low:.1%} to {share.high:.1%})."
        )
    if len(guessed := changes[changes["by"] == GUESS]):
        yield (
            f"For training only, we made {counted(len(guessed), 'change')} that nobody checked "
            f"({Counts.of(guessed)}), by the estimated probability of each label."
        )
    if changes.empty:
        yield "No label was changed."
    elif outcome.left:
        yield f"The share of wrong labels in the release is an estimated {_share(outcome.left)}."


def _share(rate: Rate | Interval) -> str:
    return f"{rate.estimate:.1%} (95% interval {rate.low:.1%} to {rate.high:.1%})"
