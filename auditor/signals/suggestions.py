"""The relation to suggest in place of each label. Verdicts teach rules, which may name relations that no label has."""

from collections import Counter, defaultdict
from collections.abc import Mapping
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
        self.relations = [Directed(name, is_reversed) for name in names for is_reversed in (False, True)]
        self.codes = 2 * codes + signals["suggestion_reversed"].to_numpy()
        self.confidence = signals["suggestion_confidence"].to_numpy(float)
        self.rule_codes, self.rule_names = pd.factorize(signals["suggestion_rule"])
        by_label = pd.factorize(labels)[0] + 1
        # What a rule of its own explains is not carried over to examples that only look alike.
        likeness = [by_label, self.codes, groups["types"], *(groups[each.column] for each in GROUPS if each.pure)]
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
        named = [each.holds for each in corrected.values()] + [each.holds for each in taught.answers.values()]
        relations = list(dict.fromkeys([*self.relations, *(relation for holds in named for relation in holds)]))
        numbers = {relation: number for number, relation in enumerate(relations)}
        codes, confidence = self.codes.copy(), self.confidence.copy()
        rule_codes, rule_names = self.rule_codes.copy(), list(self.rule_names)
        for rule in self.rules:
            members: dict[int, list[int]] = defaultdict(list)
            for row in corrected:
                members[rule.codes[row]].append(row)
            members.pop(0, None)
            touched = np.flatnonzero(np.isin(rule.codes, list(members)))
            for code, places in pd.Series(touched).groupby(rule.codes[touched]).indices.items():
                rows, findings = touched[places], [corrected[row] for row in members[code]]
                held = Counter(numbers[relation] for each in findings for relation in each.holds)
                for number in np.unique(codes[rows]):
                    own = rows[codes[rows] == number]
                    confidence[own] = _share(held[number], confidence[own], relations[number], findings)
                for number, count in held.most_common(1):
                    share = _share(count, np.zeros(1), relations[number], findings)
                    won = rows[share > confidence[rows]]
                    codes[won], confidence[won], rule_codes[won] = number, share, -1
                    if count >= RULE_VERDICTS:
                        rule_codes[rows[codes[rows] == number]] = len(rule_names)
                        rule_names.append(rule.name.format(*(column.iloc[rows[0]] for column in rule.columns)))
        for row, (number, trust) in _judges_offers(taught, corrected, numbers).items():
            if trust > confidence[row] and number != codes[row]:
                codes[row], confidence[row], rule_codes[row] = number, trust, -1
        return _as_table(relations, codes, confidence, [*rule_names, ""], rule_codes)


def _share(held: int, prior: np.ndarray, relation: Directed, findings: list[Finding]) -> np.ndarray:
    """A verdict that only rejects the label says nothing of what holds."""
    trials = sum(bool(each.holds) or relation in each.rejected for each in findings)
    return (held + PRIOR_VERDICTS * prior) / (trials + PRIOR_VERDICTS)


def _judges_offers(
    taught: Taught, corrected: Mapping[int, Finding], numbers: Mapping[Directed, int]
) -> dict[int, tuple[int, float]]:
    """What a language model named in place of a label, trusted as far as people have named the same."""
    named = {row: each.holds[0] for row, each in taught.answers.items() if each.holds and each.doubt > 0.5}
    agreed = [named[row] in each.holds for row, each in corrected.items() if row in named and each.holds]
    share = (sum(agreed) + PRIOR_VERDICTS / 2) / (len(agreed) + PRIOR_VERDICTS)
    return {row: (numbers[relation], share) for row, relation in named.items()}


def _as_table(
    relations: list[Directed], codes: np.ndarray, confidence: np.ndarray, rules: list[str], rule_codes: np.ndarray
) -> pd.DataFrame:
    labels, is_reversed = zip(*relations, strict=True)
    pair_codes, pairs = pd.factorize(codes * len(rules) + rule_codes % len(rules))
    parts = (divmod(pair, len(rules)) for pair in pairs.tolist())
    names = [f"{relations[relation]} {rules[rule]}" if rules[rule] else "" for relation, rule in parts]
    return pd.DataFrame(
        {
            "label": pd.Categorical(labels)[codes],
            "reversed": np.array(is_reversed)[codes],
            "confidence": confidence,
            "rule": pd.Categorical(names)[pair_codes],
        }
    )
