"""Rules over the graph of a document or a sentence, such as "A is in B, and B is in C, so A is in C".

A rule's *body* is a path of one or two labelled relations from A to C, with the types of A and C. Noisy
labels tend to omit what such a rule implies throughout, so they cannot tell which bodies make rules. We count where
each body occurs, have a few of those pairs reviewed, and let the verdicts name the relation that follows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from auditor.corpus.examples import Directed, of_documents
from auditor.fixes.kinds import NOTHING, Kind
from auditor.signals.taught import Finding

FEWEST_PAIRS = 8  # a smaller rule would not repay the reviews that find it
OWN_TYPES = 25  # pairs from which two entity types make a body of their own; rarer types share one
MOST_STEPS = 30  # from one entity; a hub's further relations would make the join quadratic
PURE = 0.995  # the share of its pairs for which a rule that holds is right
ONE_STEP, LIKELIEST = 0.2, 0.8  # before any verdict: the least chance that one step makes a rule, and the most of any
OTHERWISE = 0.5, 3.0  # the beta distribution of that share, for a body that makes none
EXPLAINS = 0.5  # the chance that it holds from which a rule takes its pairs from the others
ENOUGH = 4  # verdicts that agree, after which checks take over
WORTH_A_LOOK = 2.5  # the changes that a review must be expected to open up
SOME_RELATION = NOTHING  # what a verdict names that only says that a relation is missing
BODY = ["first", "second", "head_type", "tail_type"]
NO_STEP = OTHER_TYPES = -1


def chance_of_purity(
    prior: np.ndarray, hits: np.ndarray, misses: np.ndarray, otherwise: tuple[np.ndarray | float, ...], pure: float
) -> np.ndarray:
    """By Bayes' rule, that a group's share of hits is `pure`, and not drawn from the beta distribution `otherwise`."""
    a, b = otherwise
    if_pure = hits * np.log(pure) + misses * np.log1p(-pure)
    return special.expit(special.logit(prior) + if_pure - special.betaln(a + hits, b + misses) + special.betaln(a, b))


class Bodies:
    """Where each body occurs. A step is twice a label's number, plus 1 if it goes from tail to head.

    A match is the row that would get the new relation: one without a relation or, in documents, a pair's first fact.
    """

    def __init__(self, examples: pd.DataFrame, negative: str, sentences: np.ndarray) -> None:
        codes, self.labels = pd.factorize(examples["label"])
        self.is_related = (examples["label"] != negative).to_numpy()
        heads, tails = _entities(examples, sentences)
        types, self.types = pd.factorize(pd.concat([examples["head_type"], examples["tail_type"]]))
        pairs = pd.DataFrame({"head": heads, "tail": tails, "step": 2 * codes, "row": np.arange(len(examples))})
        pairs["head_type"], pairs["tail_type"] = np.split(types, 2)
        facts = pairs[self.is_related & (heads != tails)][["head", "tail", "step"]].drop_duplicates()
        candidates = pairs.drop_duplicates(["head", "tail"]) if of_documents(examples) else pairs[~self.is_related]
        matches = _paths(facts, candidates).merge(candidates.drop(columns="step"), on=["head", "tail"])
        matches = matches[["row", *BODY]].drop_duplicates()
        self._stated = matches.loc[matches["second"] == NO_STEP, ["row", "first"]]
        matches.loc[_sizes(matches) < OWN_TYPES, ["head_type", "tail_type"]] = OTHER_TYPES
        matches = matches[_sizes(matches) >= FEWEST_PAIRS]
        self.rows, self.numbers = matches["row"].to_numpy(), matches.groupby(BODY, sort=False).ngroup().to_numpy()
        self.table = matches[BODY].drop_duplicates().reset_index(drop=True)

    def lacks(self, relation: Directed) -> np.ndarray:
        """[match] False where the labels already give its pair this relation."""
        step = 2 * self.labels.get_indexer([relation.label])[0] + relation.reversed
        return ~np.isin(self.rows, self._stated["row"][self._stated["first"] == step], kind="table")

    def kind(self, number: int, follows: Directed) -> Kind:
        *steps, head, tail = self.table.iloc[number].tolist()
        path = tuple(Directed(self.labels[step // 2], bool(step % 2)) for step in steps if step != NO_STEP)
        types = tuple("" if each == OTHER_TYPES else self.types[each] for each in (head, tail))
        return Kind(new=follows, steps=path, types=types)


def _entities(examples: pd.DataFrame, sentences: np.ndarray) -> list[np.ndarray]:
    """Numbers for the heads and the tails, which are shared only within a document or a sentence."""
    if of_documents(examples):
        return [examples[f"{role}_key"].to_numpy() for role in ("head", "tail")]
    width = int(examples[["head_end", "tail_end"]].to_numpy().max()) + 1
    spans = ((examples[f"{role}_start"], examples[f"{role}_end"]) for role in ("head", "tail"))
    return [(sentences.astype(np.int64) * width + start.to_numpy()) * width + end.to_numpy() for start, end in spans]


def _sizes(matches: pd.DataFrame) -> pd.Series:
    return matches.groupby(BODY)["row"].transform("size")


def _paths(facts: pd.DataFrame, candidates: pd.DataFrame) -> pd.DataFrame:
    """Those from a candidate's head, of one step or of two that end at a candidate's tail."""
    backward = facts.rename(columns={"head": "tail", "tail": "head"}).assign(step=facts["step"] + 1)
    steps = pd.concat([facts, backward], ignore_index=True)
    first = steps[steps["head"].isin(candidates["head"])].rename(columns={"step": "first"})
    second = steps[steps["tail"].isin(candidates["tail"])].groupby("head", sort=False).head(MOST_STEPS)
    second = second.rename(columns={"head": "middle", "step": "second"})
    chains = first.rename(columns={"tail": "middle"}).merge(second, on="middle").drop(columns="middle")
    return pd.concat([first.assign(second=NO_STEP), chains[chains["head"] != chains["tail"]]])


@dataclass(frozen=True)
class NamedRule:
    body: int
    follows: Directed
    rows: np.ndarray  # the pairs of the body that lack the relation
    hits: int
    misses: int
    holds: float  # the chance that it does

    @property
    def right(self) -> float:
        """The chance that it is right about one more pair."""
        a, b = OTHERWISE
        return self.holds * PURE + (1 - self.holds) * (a + self.hits) / (a + b + self.hits + self.misses)


class Rules:
    """What the `findings` make of the bodies, for a reviewer who `slips` on this share of answers.

    `lacking` [row] is the signals' chance that its pair lacks a relation. A chain needs their support to be tried.
    """

    def __init__(self, bodies: Bodies, findings: Mapping[int, Finding], lacking: np.ndarray, slips: float) -> None:
        self.bodies, self.pure = bodies, PURE * (1 - slips)
        self.findings = {row: each for row, each in findings.items() if each.wrong is not None or each.is_open}
        usual = np.bincount(bodies.numbers, lacking[bodies.rows]) / np.bincount(bodies.numbers)
        self.prior = (usual**2).clip(np.where(bodies.table["second"] == NO_STEP, ONE_STEP, 1e-4), LIKELIEST)
        self.is_reviewed = np.isin(bodies.rows, list(self.findings))

    @cached_property
    def named(self) -> list[NamedRule]:
        """The rules that verdicts on a body's pairs have named, surest first.

        Bodies overlap, so each rule is judged only on the pairs that no surer rule for its relation explains.
        """
        bodies = self.bodies
        says = {row: self._named_by(row) for row in bodies.rows[self.is_reviewed].tolist()}
        rules = []
        for relation in {relation for named in says.values() for relation in named}:
            outcomes = np.full(len(bodies.is_related), np.nan)
            outcomes[list(says)] = [self._bears_out(row, relation, named) for row, named in says.items()]
            outcomes, is_open = outcomes[bodies.rows], bodies.lacks(relation)
            while rule := self._surest(relation, outcomes, is_open):
                rules.append(rule)
                is_open &= ~np.isin(bodies.rows, rule.rows) if rule.holds > EXPLAINS else bodies.numbers != rule.body
        return sorted(rules, key=lambda rule: (-rule.right, rule.body, rule.follows))

    def _surest(self, relation: Directed, outcomes: np.ndarray, is_open: np.ndarray) -> NamedRule | None:
        """Both arrays are by match. None if no body has more hits than misses."""
        numbers = self.bodies.numbers
        hits, misses = (np.bincount(numbers[is_open & (outcomes == each)], None, len(self.prior)) for each in (1, 0))
        holds = chance_of_purity(self.prior, hits, misses, OTHERWISE, self.pure) * (hits > misses)
        if not holds[best := int(holds.argmax())]:
            return None
        rows = self.bodies.rows[is_open & (numbers == best)]
        return NamedRule(best, relation, rows, int(hits[best]), int(misses[best]), float(holds[best]))

    def _named_by(self, row: int) -> set[Directed]:
        finding, is_related = self.findings[row], self.bodies.is_related[row]
        if not is_related and not finding.wrong:
            return set()
        return set(finding.holds) or ({SOME_RELATION} if not is_related else set())

    def _bears_out(self, row: int, relation: Directed, named: set[Directed]) -> bool | None:
        """None if the verdict does not say: a bare `wrong` names no relation, and `label` denies no further one."""
        finding = self.findings[row]
        if relation in named or (relation == SOME_RELATION and named and not self.bodies.is_related[row]):
            return True
        is_denied = finding.complete or relation in finding.rejected
        return False if is_denied or (finding.wrong is False and not self.bodies.is_related[row]) else None

    def scouts(self, is_wanted: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
        """Rows whose verdicts may find a rule, or bear one out, best first. A rule gains the rows that are wanted.

        They are drawn at random, since a body's likeliest pairs would say little about its others.
        """
        bodies = self.bodies
        tried = np.bincount(bodies.numbers, self.is_reviewed, len(self.prior))
        # One pair with nothing new all but settles a body, unless the reviewer slips.
        holds = chance_of_purity(self.prior, 0 * tried, tried, OTHERWISE, self.pure)
        gains = holds * np.bincount(bodies.numbers, is_wanted[bodies.rows], len(self.prior))
        largest = np.argsort(-gains)[: 3 * most]  # one review can try several bodies
        wanted = [(gains[number], bodies.rows[bodies.numbers == number], 1) for number in largest]
        for rule in self.named:
            if (more := ENOUGH * (1 + rule.misses) - rule.hits) > 0:
                wanted.append((rule.holds * is_wanted[rule.rows].sum() / more, rule.rows, min(more, 2 * rule.hits + 1)))
        scouts: list[int] = []
        for gain, rows, count in sorted(wanted, key=lambda each: -each[0]):
            if gain < WORTH_A_LOOK or len(scouts) >= most:
                break
            count -= int(np.isin(scouts, rows).sum())
            scouts += random.permutation(np.setdiff1d(rows[is_wanted[rows]], scouts))[: max(0, count)].tolist()
        return np.array(scouts[:most], int)
