"""The change that we would make to each example, its chance of being right, and the batch that it would join."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from auditor.corpus.examples import Directed, of_documents
from auditor.corpus.relations import Relations
from auditor.fixes.acceptance import REMOVE, Trial
from auditor.fixes.kinds import OTHER_REMOVALS, Kind
from auditor.fixes.rules import SOME_RELATION, Bodies, Rules, chance_of_purity
from auditor.signals.ranking import Fitted, Ranker
from auditor.signals.taught import Finding, Taught

CONFIRMATIONS, CONFIRMED_SHARE = 10, 0.95  # verdicts that named the suggestion, before we relabel without a rule
DOUBTED = 0.35  # the mean chance of a wrong label from which a relation may be wrong throughout
STEADINESS = 12.0  # in verdicts: how closely a relation that is not keeps to its signals
ALL_WRONG, BELIEF = 0.997, 0.9  # of such a relation's labels, and the most of a row's doubt that this can take away
LIKELY = 0.8  # a change that is this likely to be right counts towards a batch's size, and needs no new rule
SURE = 0.95  # a rule's change that needs no more scouting
OWN_BATCH = 20  # likely removals of one label
NO_RULE = -1
# We start as if so many had failed where the ranking forecast so many: of labels, and of missing relations, which it
# tends to be too sure of.
FAILED_BEFORE, FORECAST_BEFORE = (5.0, 1.5), (5.0, 0.3)
TELLING = 0.7  # lower forecasts say little about the top of the list


@dataclass(frozen=True)
class Outlook:
    """By row. New labels are numbers among the trial's relations, or REMOVE."""

    targets: np.ndarray
    adds: np.ndarray  # the target comes beside the label, and not in its place
    batches: np.ndarray  # their names
    kinds: dict[str, Kind]  # by those names
    right: np.ndarray  # the chance that a reviewer confirms the change
    finds: np.ndarray  # the chance that a review mends anything
    wrong: np.ndarray  # the ranking's chance that the label is
    is_ruled: np.ndarray  # a rule proposes the change
    suggestions: np.ndarray  # the likeliest other label, whether or not it is the target
    is_open: np.ndarray  # it has no answer, and is in no batch that is accepted
    may_change: np.ndarray  # it has no answer, and its batch is neither withdrawn nor refuted
    twins: np.ndarray  # a number that exact duplicates share
    scouts: Callable[[int], np.ndarray]  # at most so many rows whose verdicts may reveal a rule


@dataclass(frozen=True)
class _Changes:
    """By row, filled in step by step."""

    targets: np.ndarray
    adds: np.ndarray
    right: np.ndarray
    rules: np.ndarray  # the number of the one that proposes it

    def keep(self, listed: pd.DataFrame, wrong: np.ndarray) -> None:
        """A change stays as it was first proposed, even if we would now make another."""
        rows, targets = listed["row"].to_numpy(), listed["target"].to_numpy()
        otherwise = np.where(targets == REMOVE, wrong[rows], self.right[rows].clip(max=LIKELY))
        self.right[rows] = np.where(self.targets[rows] == targets, self.right[rows], otherwise)
        self.targets[rows], self.adds[rows] = targets, listed["adds"]


class Surveyor:
    """What stays the same from round to round."""

    def __init__(self, ranker: Ranker, relations: Relations) -> None:
        self.ranker, self.relations = ranker, relations
        self.labels, self.label_names = pd.factorize(ranker.examples["label"])
        self.bodies = Bodies(ranker.examples, ranker.negative, ranker.signals["sentence"].to_numpy())
        untaught = ranker.fit(Taught())
        self.lacking = np.where(ranker.missing, untaught.probability, untaught.further)

    def look_ahead(
        self, trial: Trial, taught: Taught, taken: np.ndarray, barred: Collection[str], random: np.random.Generator
    ) -> tuple[Outlook, Trial]:
        """`taken` rows are changed already, and `barred` batches get no more.

        The trial comes back with every suggested relation among its own.
        """
        doubted = set(trial.doubted)  # an answer that may be a slip teaches nothing yet
        findings = {row: each for row, each in taught.findings.items() if row not in doubted}
        fitted, slips = self.ranker.fit(replace(taught, findings=findings)), trial.repeats.expected_rate
        numbers = {relation: number for number, relation in enumerate(trial.relations)}

        def number_of(relation: Directed) -> int:
            return numbers.setdefault(relation, len(numbers)) if relation.label else REMOVE

        names, found = pd.factorize(fitted.suggestions["label"])
        ways = np.array([number_of(Directed(name, turned)) for name in found for turned in (False, True)])
        suggestions = ways[2 * names + fitted.suggestions["reversed"].to_numpy()]
        wrong, rules = self._wrong(fitted), Rules(self.bodies, findings, self.lacking, slips)
        borne_out = self._borne_out(wrong, trial, findings)
        targets, right = self._by_ranking(fitted, rules, suggestions, list(numbers), borne_out)
        changes = _Changes(targets, np.zeros(len(right), bool), right, np.full(len(right), NO_RULE))
        self._apply(rules, changes, number_of)
        relations = list(numbers)
        batches, kinds = self._batches(trial, changes, rules, relations)
        listed = trial.listed[trial.listed["row"] >= 0]
        batches[listed["row"]] = listed["batch"].to_numpy()
        changes.keep(listed, wrong)

        twins = self.ranker.signals["twin"].to_numpy()
        is_unseen = np.ones(len(right), bool)
        is_unseen[list(taught.findings)] = False
        is_open = is_unseen.copy()
        is_open[np.isin(twins, twins[taken[taken >= 0]])] = False
        lacks_rule = is_open & (right < np.where(changes.rules == NO_RULE, LIKELY, SURE))
        lacks_rule[listed["row"]] = False
        outlook = Outlook(
            targets=targets,
            adds=changes.adds,
            batches=batches,
            kinds=kinds,
            right=right,
            finds=np.maximum.reduce([wrong, right, fitted.further]),
            wrong=wrong,
            is_ruled=changes.rules != NO_RULE,
            suggestions=np.where(targets == REMOVE, suggestions, targets),
            is_open=is_open,
            may_change=is_unseen & ~pd.Series(batches, dtype=object).isin(barred).to_numpy(),
            twins=twins,
            scouts=partial(rules.scouts, lacks_rule, random=random),
        )
        return outlook, replace(trial, relations=relations)

    def _apply(self, rules: Rules, changes: _Changes, number_of: Callable[[Directed], int]) -> None:
        """A rule takes the rows that it is surer of. Naming the relation beats a removal, which loses the example."""
        for number, rule in enumerate(rules.named):
            if rule.follows == SOME_RELATION and of_documents(self.ranker.examples):
                continue
            target, rows = number_of(rule.follows), rule.rows
            to_beat = changes.right[rows]
            if target != REMOVE:
                to_beat = np.where(changes.targets[rows] == REMOVE, to_beat.clip(max=LIKELY), to_beat)
            else:
                rows, to_beat = (each[changes.targets[rows] == REMOVE] for each in (rows, to_beat))
            rows = rows[rule.right > to_beat]
            changes.targets[rows], changes.adds[rows] = target, ~self.ranker.missing[rows]
            changes.right[rows], changes.rules[rows] = rule.right, number

    def _wrong(self, fitted: Fitted) -> np.ndarray:
        """The ranking's chance of a wrong label, raised in a relation that verdicts show to be wrong throughout."""
        labels, count = self.labels, len(self.label_names)
        usual = (np.bincount(labels, special.expit(self.ranker.prior), count) / np.bincount(labels)).clip(0.01, BELIEF)
        hits, misses = (np.bincount(labels[fitted.decided], each, count) for each in (fitted.wrong, 1 - fitted.wrong))
        holds = chance_of_purity(usual, hits, misses, (STEADINESS * usual, STEADINESS * (1 - usual)), ALL_WRONG)
        believed = holds * (usual >= DOUBTED) * (hits > 1) * (self.label_names != self.ranker.negative)
        # Within a relation the signals keep their say, since a few lucky verdicts must not condemn all of it.
        return _with_doubt_times(fitted.probability, (1 - BELIEF * believed)[labels])

    def _borne_out(self, wrong: np.ndarray, trial: Trial, findings: Mapping[int, Finding]) -> np.ndarray:
        """With each kind's doubt scaled by how often the ranking's forecasts have failed, against how often it said."""
        asks = trial.asks[(trial.asks["look"] == 1) & (trial.asks["forecast"] > TELLING) & (trial.asks["row"] >= 0)]
        asks = asks[asks["row"].isin(list(findings))]
        kinds = self.ranker.missing.astype(int)
        has_failed = [findings[row].wrong is False for row in asks["row"].tolist()]
        failed, forecast = (np.bincount(kinds[asks["row"]], each, 2) for each in (has_failed, 1 - asks["forecast"]))
        return _with_doubt_times(wrong, ((FAILED_BEFORE + failed) / (FORECAST_BEFORE + forecast))[kinds])

    def _by_ranking(
        self, fitted: Fitted, rules: Rules, suggestions: np.ndarray, relations: list[Directed], wrong: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's target and its chance. We relabel where verdicts keep naming the suggestion, and else remove."""
        kinds, findings = self.labels * (len(relations) + 1) + suggestions + 1, fitted.taught.findings
        # What a rule explains says nothing of the rows that only look alike.
        is_left = suggestions != REMOVE
        for rule in rules.named:
            is_left[rule.rows] &= rule.right < LIKELY
        errors = [row for row, finding in findings.items() if finding.wrong and is_left[row]]
        named = [relations[suggestions[row]] in findings[row].holds for row in errors]
        seen, confirmed = (np.bincount(kinds[errors], weights, kinds.max() + 1)[kinds] for weights in (None, named))
        relabels = confirmed >= np.maximum(CONFIRMATIONS, CONFIRMED_SHARE * seen)
        if not self.ranker.missing.any():  # a dataset without a label for no relation does not get one
            relabels &= (fitted.suggestions["label"] != self.ranker.negative).to_numpy()
        right = np.where(relabels, wrong * (confirmed + 1) / (seen + 1.02), wrong)
        if of_documents(self.ranker.examples):  # a pair without a fact is not in the file, so it cannot be removed
            right[self.ranker.missing & ~relabels] = 0
        return np.where(relabels, suggestions, REMOVE), right

    def _batches(
        self, trial: Trial, changes: _Changes, rules: Rules, relations: list[Directed]
    ) -> tuple[np.ndarray, dict[str, Kind]]:
        """[row] its batch's name, and each name's kind. A label's removals stay in the batch that they first had."""
        targets, right, ruled = changes.targets, changes.right, changes.rules
        listed = trial.listed.query(f"row >= 0 and target == {REMOVE}")
        is_apart = np.bincount(self.labels, (targets == REMOVE) & (right > LIKELY)) >= OWN_BATCH
        is_apart[self.labels[listed["row"]]] = listed["batch"] != OTHER_REMOVALS
        is_apart |= self.label_names == self.ranker.negative

        def kind(label: int, target: int, rule: int) -> Kind:
            if rule != NO_RULE:
                return self.bodies.kind(rules.named[rule].body, rules.named[rule].follows)
            if target != REMOVE:
                return Kind(self.label_names[label], relations[target])
            return Kind(self.label_names[label]) if is_apart[label] else Kind()

        alike = (self.labels * (len(relations) + 1) + targets + 1) * (len(rules.named) + 1) + ruled + 1
        codes, firsts = pd.factorize(alike)[0], np.flatnonzero(~pd.Index(alike).duplicated())
        kinds = [kind(self.labels[row], targets[row], ruled[row]) for row in firsts]
        names = [each.name(self.relations) for each in kinds]
        return np.array(names, object)[codes], dict(zip(names, kinds, strict=True))


def _with_doubt_times(chances: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
    return chances / (chances + (1 - chances) * factor)
