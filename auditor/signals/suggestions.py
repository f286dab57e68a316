"""The relation to suggest in place of each label. Verdicts teach rules, which may name relations that no label has."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.signals.detectors import GROUPS
from auditor.signals.taught import Finding, Taught

PRIOR_VERDICTS = 2.0  # what the suggestion so far is worth against a group's verdicts
RULE_VERDICTS = 2  # with fewer, a correction is not yet a rule


class Rule(NamedTuple):
    """Examples of one code tend to need one correction. `name` has a {} for each of the columns."""

    codes: np.ndarray
    name: str
    columns: list[pd.Series]


class Suggester:
    def __init__(
        self, labels: pd.Series, signals: pd.DataFrame, negative: str, groups: Mapping[str, np.ndarray]
    ) -> None:
        codes, names = pd.factorize(signals["suggestion"])
        codes = 2 * codes + signals["suggestion_reversed"].to_numpy()
        relations = (Directed(name, is_reversed) for name in names for is_reversed in (False, True))
        rule_codes, rules = pd.factorize(signals["suggestion_rule"])
        numbers = {relation: number for number, relation in enumerate(relations)}
        self.untaught = Draft(numbers, list(rules), codes, signals["suggestion_confidence"].to_numpy(float), rule_codes)
        by_label = pd.factorize(labels)[0] + 1
        # What a rule of its own explains is not carried over to examples that only look alike.
        likeness = [by_label, codes, groups["types"], *(groups[each.column] for each in GROUPS if each.pure)]
        alike = pd.Series(by_label).groupby(likeness).ngroup().to_numpy() + 1
        between = (" for " + signals["types"] + " pairs").where(signals["types"] != "", "")
        # From the broadest to the narrowest, each on top of the last.
        self.rules = [
            Rule(by_label * (labels != negative).to_numpy(), "in place of {}", [labels]),
            Rule(alike, "in place of {} where {} is suggested{}", [labels, signals["suggestion"], between]),
            *(Rule(groups[each.column], each.rule, [signals[each.column]]) for each in GROUPS if each.rule),
        ]

    def suggest(self, taught: Taught, counts: np.ndarray) -> pd.DataFrame:
        """Only the verdicts of rows where `counts` is true are learned from."""
        corrected = {row: each for row, each in taught.findings.items() if each.wrong and counts[row]}
        draft = deepcopy(self.untaught)
        for rule in self.rules:
            by_code: dict[int, list[Finding]] = defaultdict(list)
            for row, finding in corrected.items():
                by_code[rule.codes[row]].append(finding)
            touched = np.flatnonzero(np.isin(rule.codes, list(by_code)) & (rule.codes > 0))
            for code, places in pd.Series(touched).groupby(rule.codes[touched]).indices.items():
                draft.learn(rule, touched[places], by_code[code])
        # What a language model named is trusted as far as people have named the same.
        named = {row: each.holds[0] for row, each in taught.answers.items() if each.holds and each.doubt > 0.5}
        agreed = [named[row] in each.holds for row, each in corrected.items() if row in named and each.holds]
        trust = (sum(agreed) + PRIOR_VERDICTS / 2) / (len(agreed) + PRIOR_VERDICTS)
        for row, relation in named.items():
            draft.offer(np.array([row]), relation, trust)
        return draft.as_table()


@dataclass
class Draft:
    """Per example, a number among `relations`, its confidence, and a number among `rules` or -1."""

    relations: dict[Directed, int]
    rules: list[str]
    codes: np.ndarray
    confidence: np.ndarray
    rule_codes: np.ndarray

    def learn(self, rule: Rule, rows: np.ndarray, findings: list[Finding]) -> None:
        """From the `findings` of the rule's group at `rows`."""
        held, relations = Counter(relation for each in findings for relation in each.holds), list(self.relations)

        def weighed(relation: Directed) -> float:
            """A verdict that only rejects the label says nothing of what holds."""
            return PRIOR_VERDICTS + sum(bool(each.holds) or relation in each.rejected for each in findings)

        for number in np.unique(self.codes[rows]):
            own, relation = rows[self.codes[rows] == number], relations[number]
            self.confidence[own] = (held[relation] + PRIOR_VERDICTS * self.confidence[own]) / weighed(relation)
        for relation, count in held.most_common(1):
            if count >= RULE_VERDICTS:
                self.offer(rows, relation, count / weighed(relation))
                self.rule_codes[rows[self.codes[rows] == self.relations[relation]]] = len(self.rules)
                self.rules.append(rule.name.format(*(column.iloc[rows[0]] for column in rule.columns)))

    def offer(self, rows: np.ndarray, relation: Directed, confidence: float) -> None:
        number = self.relations.setdefault(relation, len(self.relations))
        won = rows[(confidence > self.confidence[rows]) & (self.codes[rows] != number)]
        self.codes[won], self.confidence[won], self.rule_codes[won] = number, confidence, -1

    def as_table(self) -> pd.DataFrame:
        relations, rules = list(self.relations), [*self.rules, ""]
        labels, is_reversed = zip(*relations, strict=True)
        pair_codes, pairs = pd.factorize(self.codes * len(rules) + self.rule_codes % len(rules))
        parts = (divmod(pair, len(rules)) for pair in pairs.tolist())
        names = [f"{relations[relation]} {rules[rule]}" if rules[rule] else "" for relation, rule in parts]
        return pd.DataFrame(
            {
                "label": pd.Categorical(labels)[self.codes],
                "reversed": np.array(is_reversed)[self.codes],
                "confidence": self.confidence,
                "rule": pd.Categorical(names)[pair_codes],
            }
        )
