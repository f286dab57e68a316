"""The change that we would make to each example, and its chance of being right."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from auditor.corpus.examples import Directed
from auditor.fixes.evidence import REMOVE, Evidence
from auditor.fixes.scouting import Rules
from auditor.signals.ranking import Effects, Fitted, Ranker

RULES = "inverse_from"  # the ranking's groups that tend to be all wrong or mostly right
TRIES = 12  # rules that the first round looks at
UNPROVEN = 0.85  # the most that we believe of a kind of error, or of a rule, that verdicts have not borne out
PROOF = 3  # errors of a kind
CONFIRMATIONS, CONFIRMATIONS_OF_A_RULE, CONFIRMED_SHARE = 10, 3, 0.95
DOUBTED = 0.35  # the mean chance of a wrong label from which a relation may be wrong throughout
BELIEF = 0.9  # the most of a row's doubt that its relation's record can take away
UNSEEN_MISSES = 0.02
FORECAST_WEIGHT = 3  # in failed checks: how much the ranking's word counts against its record


@dataclass(frozen=True)
class Outlook:
    """New labels are numbers among the evidence's relations, or REMOVE."""

    targets: np.ndarray  # [row] the change
    right: np.ndarray  # [row] the chance that a reviewer confirms it
    suggestions: np.ndarray  # [row] the likeliest other label, whether or not it is the target
    promising: np.ndarray  # [row] under a rule that has held so far
    twins: np.ndarray  # [row] a number that exact duplicates share
    scouts: np.ndarray  # rows whose verdicts may reveal a batch
    suspects: np.ndarray  # rows, first to review first


def look_ahead(
    fitted: Fitted, evidence: Evidence, twins: np.ndarray, random: np.random.Generator
) -> tuple[Outlook, Evidence]:
    """The evidence comes back with every suggested relation among its own."""
    ranker = fitted.ranker
    names, found = pd.factorize(fitted.suggestions["label"])
    ways = [Directed(name, turned) for name in found for turned in (False, True)]
    relations = list(dict.fromkeys([*evidence.relations, *(way for way in ways if way.label)]))
    evidence = replace(evidence, relations=relations)
    numbers = np.array([relations.index(way) if way.label else REMOVE for way in ways])
    suggestions = numbers[2 * names + fitted.suggestions["reversed"].to_numpy()]
    suggestions = np.where(evidence.targets == REMOVE, suggestions, evidence.targets)

    prior = special.expit(ranker.prior)
    rules, spoilt = (
        Rules(groups, prior, fitted.decided, fitted.wrong) for groups in (ranker.groups[RULES], _doubted(ranker, prior))
    )
    targets, named = _changes(evidence, pd.factorize(ranker.examples["label"])[0], suggestions, rules.promising)
    right = _with_doubt_times(_wrong(fitted, rules, spoilt) * named, _surprise(evidence))
    unseen, tries = ~evidence.seen & ~evidence.proposed, 0 if evidence.rounds else TRIES
    scouts = np.concatenate([each.scouts(unseen, tries, random) for each in (spoilt, rules)])
    promising = rules.promising | spoilt.promising
    return Outlook(targets, right, suggestions, promising, twins, scouts, fitted.order()[0]), evidence


def _doubted(ranker: Ranker, prior: np.ndarray) -> Effects:
    """The relations that the signals doubt most. Such a label is itself a rule."""
    labels, rows = Effects(ranker.relations.codes * ~ranker.missing, 0), np.arange(len(prior))
    is_doubted = labels.counts(rows, prior) >= DOUBTED * labels.counts(rows)
    return Effects(labels.codes * is_doubted[labels.codes], 0)


def _wrong(fitted: Fitted, rules: Rules, spoilt: Rules) -> np.ndarray:
    """The ranking's chance of a wrong label, lowered where no verdict bears it out and raised where a rule holds."""
    kinds, unruled = fitted.ranker.kinds, rules.codes == 0
    errors = kinds.counts(fitted.decided, fitted.wrong * unruled[fitted.decided])
    wrong = np.where(
        unruled & (errors >= PROOF)[kinds.codes], fitted.probability, fitted.probability.clip(max=UNPROVEN)
    )
    # Within a relation the signals keep their say, since a few lucky verdicts must not condemn all of it.
    believed = (spoilt.holds * (spoilt.hits > 1))[spoilt.codes] * spoilt.promising
    return np.where(rules.promising, rules.wrong, _with_doubt_times(wrong, 1 - BELIEF * believed))


def _with_doubt_times(chances: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
    return chances / (chances + (1 - chances) * factor)


def _changes(
    evidence: Evidence, labels: np.ndarray, suggestions: np.ndarray, promising: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """We relabel where verdicts keep naming the suggestion. Also the chance that the next error's verdict agrees."""
    pairs = 2 * (labels * (len(evidence.relations) + 1) + suggestions + 1) + promising
    errors = [row for row, finding in evidence.findings.items() if finding.wrong and suggestions[row] != REMOVE]
    named = [evidence.relations[suggestions[row]] in evidence.findings[row].holds for row in errors]
    seen, confirmed = (np.bincount(pairs[errors], weights, pairs.max() + 1)[pairs] for weights in (None, named))
    relabel = confirmed >= np.maximum(
        np.where(promising, CONFIRMATIONS_OF_A_RULE, CONFIRMATIONS), CONFIRMED_SHARE * seen
    )
    targets = np.where(evidence.proposed, evidence.targets, np.where(relabel, suggestions, REMOVE))
    return targets, np.where(targets == REMOVE, 1, (confirmed + 1) / (seen + 1 + UNSEEN_MISSES))


def _surprise(evidence: Evidence) -> float:
    """How many times more often checks have failed than we forecast."""
    rounds = [each for each in evidence.rounds if each.attempt == evidence.attempt]
    failed = sum((evidence.right[each.draw.checks] != 1).sum() for each in rounds)
    forecast = sum((1 - each.forecasts[each.draw.drawn]).sum() for each in rounds)
    return (FORECAST_WEIGHT + failed) / (FORECAST_WEIGHT + forecast)
