"""Which proposed changes their checks vouch for. It needs no store, so simulations run this very code.

The proposed changes form one list. At some time after each toss, the bound may show that at most a tenth of a prefix of
that list is wrong. The longest prefix that was ever shown so is accepted. That depends only on the checks up to that
time, so later checks, later verdicts and withdrawals leave it alone, unless verdicts refute more of it than the bound
allowed. A check that fails is asked again until two answers in a row agree, and those decide it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.signals.taught import Finding
from auditor.stats.bound import RISK, Bound, Tosses, bounds_over_time, chance_for
from auditor.stats.slips import Repeats

REMOVE = -1  # in place of a new label's number
# A change gives its `row` the relation numbered `target`: in place of its label or, if it `adds`, beside it.
CHANGE = {"row": int, "target": int, "adds": bool, "batch": "str"}
# `had_passed` is a check's outcome when the dataset was last revised, which counts if the revision changed its example.
TOSS = {**CHANGE, "round": int, "stake": float, "penalty": float, "drawn": bool, "forecast": float, "had_passed": bool}
# `look` is how many answers the row has once it is answered. If it is `watched`, an answer against the change that is
# `offered` is asked again. The `forecast` is the ranking's chance of a wrong label, and NaN under a rule.
ASK = {"row": int, "round": int, "look": int, "offered": int, "watched": bool, "forecast": float}


def table_of(types: Mapping[str, object], **columns: object) -> pd.DataFrame:
    return pd.DataFrame(columns, columns=list(types)).astype(types)


def _is_unsettled(answers: list[bool | None]) -> bool:
    """No, yes, no and so on."""
    return bool(answers) and all(answer is bool(at % 2) for at, answer in enumerate(answers))


@dataclass(frozen=True)
class Accepted:
    bound: Bound | None = None  # at the time of the acceptance
    size: int = 0
    most_wrong: int = 0

    @property
    def places(self) -> np.ndarray:
        return self.bound.places[: self.size] if self.bound else np.empty(0, int)


@dataclass(frozen=True)
class Trial:
    """The rounds so far, with their answers. A row that a new version of the dataset lacks has a negative number."""

    tosses: pd.DataFrame = field(default_factory=lambda: table_of(TOSS))
    asks: pd.DataFrame = field(default_factory=lambda: table_of(ASK))
    relations: Sequence[Directed] = ()  # the new labels, by number
    findings: Mapping[int, Finding] = field(default_factory=dict)  # what stands
    looks: Mapping[int, Sequence[Finding]] = field(default_factory=dict)  # each answer in order; a ruling is them all

    @property
    def rounds(self) -> int:
        return int(self.asks["round"].max()) + 1 if len(self.asks) else 0

    def extended(self, tosses: pd.DataFrame, asks: pd.DataFrame) -> "Trial":
        """With another round."""
        tosses, asks = (pd.concat(parts, ignore_index=True) for parts in ([self.tosses, tosses], [self.asks, asks]))
        return replace(self, tosses=tosses, asks=asks)

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The list of proposed changes, by place."""
        return self.tosses.drop_duplicates("row")[[*CHANGE, "round"]].reset_index(drop=True)

    @cached_property
    def waiting(self) -> pd.DataFrame:
        """The asks that lack their answer, a row's earliest alone."""
        given = np.array([len(self.looks.get(row, ())) for row in self.asks["row"].tolist()], int)
        # An answer that was undone may have been what called for a later look.
        is_due = (self.asks["look"] == 1) | self.asks["row"].isin(self.doubted)
        return self.asks[(given < self.asks["look"]) & (self.asks["row"] >= 0) & is_due].drop_duplicates("row")

    def confirms(self, finding: Finding | None, target: int = REMOVE, adds: bool = False) -> bool | None:
        """False is an answer that a slip could give to a right change. None neither confirms it nor could be that."""
        if finding is None or (finding.wrong is None and not finding.is_open):
            return None
        if target != REMOVE and self.relations[target] in finding.holds and (adds or finding.wrong):
            return True
        if finding.wrong and not adds:
            return True if target == REMOVE else None
        return False

    @cached_property
    def _answers(self) -> dict[int, list[bool | None]]:
        """For each watched row, what its answers say of its change."""
        watched = self.asks["row"][self.asks["watched"]].tolist()
        checks = self.tosses.loc[self.tosses["drawn"], ["row", "target", "adds"]]
        changes = {row: (target, adds) for row, target, adds in checks.itertuples(index=False)}
        return {
            row: [self.confirms(each, *changes.get(row, ())) for each in self.looks.get(row, ())]
            for row in dict.fromkeys([*watched, *changes])
        }

    @cached_property
    def doubted(self) -> list[int]:
        """The rows whose answer may be a slip, until another look settles it."""
        return [row for row, answers in self._answers.items() if _is_unsettled(answers)]

    @property
    def repeats(self) -> Repeats:
        answers = [each for each in self._answers.values() if each and each[0] is not None]
        again = [each[1] for each in answers if each[0] is False and each[1:]]
        return Repeats(len(answers), sum(each[0] is False for each in answers), len(again), again.count(True))

    def _verdicts_on(self, changes: pd.DataFrame) -> np.ndarray:
        """[change] 1 where the verdict that stands confirms it, 0 where it is decided otherwise, and else NaN."""
        says = np.full(len(changes), np.nan)
        known = np.flatnonzero(changes["row"].isin(list(self.findings)))
        columns = (changes[name].to_numpy()[known].tolist() for name in ("row", "target", "adds"))
        for at, row, target, adds in zip(known, *columns, strict=True):
            finding = self.findings[row]
            if (confirmed := self.confirms(finding, target, adds)) is not None or finding.holds:
                says[at] = bool(confirmed)
        return says

    @cached_property
    def coins(self) -> Tosses:
        tosses, drawn = self.tosses, self.tosses["drawn"].to_numpy()
        failed = drawn.copy()
        failed[drawn] = (self._verdicts_on(tosses[drawn]) != 1) | tosses["row"][drawn].isin(self.doubted)
        failed &= ~((tosses["row"] < 0) & tosses["had_passed"]).to_numpy()
        places = pd.Index(self.listed["row"]).get_indexer(tosses["row"])
        return Tosses(places, tosses["stake"].to_numpy(), tosses["penalty"].to_numpy(), drawn, failed)

    @cached_property
    def checks(self) -> pd.DataFrame:
        """The tosses that drew a check. Each `stands_for` so many changes that were passed over."""
        table = self.tosses.assign(failed=self.coins.failed)[self.coins.drawn]
        is_settled = table["row"].isin(list(self.findings)) & ~table["row"].isin(self.doubted)
        return table.assign(is_settled=is_settled, stands_for=1 / chance_for(table["stake"], table["penalty"]) - 1)

    def refuted(self, precision: float, counted: np.ndarray) -> set[str]:
        """The batches that their `counted` [check] show to be under the precision, so that none hides among good ones.

        It is a binomial test on the checks' effective number (Kish 1965).
        """
        from scipy.special import betainc

        batches, names = pd.factorize(self.checks["batch"])
        weights = self.checks["stands_for"].to_numpy() * counted
        total, squares, failed = (
            np.bincount(batches, each, len(names)) for each in (weights, weights**2, weights * self.checks["failed"])
        )
        doubtful = failed > 0
        size, failures = (each[doubtful] * total[doubtful] / squares[doubtful] for each in (total, failed))
        return set(names[doubtful][betainc(failures, size - failures + 1, 1 - precision) < RISK])

    def barred(self, precision: float) -> set[str]:
        """The batches that stand refuted by checks that are settled."""
        return self.refuted(precision, self.checks["is_settled"].to_numpy())

    def accepted(self, precision: float) -> Accepted:
        is_refuted, best, reach = self._verdicts_on(self.listed) == 0, Accepted(), -1
        is_gone = ((self.listed["row"] < 0) | self.listed["row"].isin(list(self.findings))).to_numpy()
        rounds, may_join = self.tosses["round"].to_numpy(), cache(partial(self._may_join, precision))
        for whole in bounds_over_time(self.coins, len(self.listed)):
            if not len(whole.places):
                continue
            # Later rounds pass over a change that a verdict has replaced. Its low stake would only loosen the bound.
            is_stale = is_gone[whole.places] & (whole.stakes < np.maximum.accumulate(whole.stakes[::-1])[::-1])
            is_eligible = may_join(rounds[whole.tosses - 1]).copy()
            is_eligible[best.places] = True
            bound = whole.only(is_eligible[whole.places] & ~is_stale)
            most_wrong, sizes = bound.most_wrong, np.arange(1, len(bound.places) + 1)
            is_shown = most_wrong <= (1 - precision) * sizes + 1e-9
            for last in np.flatnonzero(is_shown & (is_refuted[bound.places].cumsum() <= most_wrong))[-1:]:
                if (bound.places[last], -most_wrong[last]) > (reach, -best.most_wrong):
                    best, reach = Accepted(bound, int(sizes[last]), int(most_wrong[last])), bound.places[last]
        return best

    def _may_join(self, precision: float, last_round: int) -> np.ndarray:
        """[place] False for the changes of a batch that was refuted by the end of that round."""
        refuted = self.refuted(precision, self.checks["round"].to_numpy() <= last_round)
        return ~self.listed["batch"].isin(refuted).to_numpy()

    def likely_wrong_share(self, accepted: Accepted) -> float:
        """As the checks in that part of the list estimate it (Hájek 1971). It is 0 without any."""
        reach, checks = accepted.places.max(initial=-1), self.checks
        checks = checks[checks["is_settled"] & (self.coins.places[checks.index] <= reach)]
        return float(np.average(checks["failed"], weights=checks["stands_for"])) if len(checks) else 0.0
