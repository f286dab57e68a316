"""The likeliest label of each example that nobody checked, for a release that is meant for training.

The ranking gives the chance that a label is wrong, and a suggestion with the chance that it holds if so. Both are
recalibrated on the verdicts, each forecast by a fit that did not see it. Reviewed examples were picked by these same
scores, so they show how a score fares although they are no random sample. A rule that verdicts named speaks for its
own pairs. A label that is likelier wrong than right gives way to a likely relation, and goes if there is none. A pair
without a relation gets one at a lower chance, since leaving it would teach a model to say nothing.
"""

from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd
from scipy import special

from auditor.corpus.examples import Directed, of_documents, reverse_rows
from auditor.fixes.outlook import Surveyor
from auditor.fixes.rules import SOME_RELATION, Rules
from auditor.signals.ranking import learned_log_odds
from auditor.signals.taught import Finding, Taught

FOLDS = 5
LIKELY = 0.5  # the chance from which a given relation is replaced or removed, or a further fact is added
# F1 is best if a relation is claimed from a chance of half the F1 that can be reached (Lipton et al. 2014). We go a
# little lower, since the audit's model is scored on labels whose noise it has learned.
OF_F1, FAINTEST = 0.4, 0.15
RULE_HOLDS = 0.7  # many rules are tried, so one or two lucky verdicts must not make one
CAUTION = 1.5  # in log-odds: until verdicts show otherwise, labels are taken to be better than the ranking thinks
CAUTION_VERDICTS = 10  # on one kind of label, which halve that caution
KNOTS, REACH, SHIFT = np.arange(-6, 7, 2), 3, 0.7  # in log-odds: where verdicts may move them, and by about how much
BANDS = (0, 0.25, 0.5, 0.75, 1)
SUREST = 0.999
CHANGE = {"row": int, "corrected": "str", "swap": bool, "adds": bool, "probability": float}


class Band(msgspec.Struct, frozen=True):
    """Verdicts whose forecasts lay in one range, and how many of them those expected to say yes."""

    claim: str
    low: float
    high: float
    verdicts: int
    expected: float
    found: int


@dataclass(frozen=True)
class Guesses:
    changes: pd.DataFrame  # row, id, label, corrected, swap, adds, probability. `corrected` is empty for a removal
    stands: np.ndarray  # [row] the chance that its own label is right
    calibration: list[Band]


@dataclass(frozen=True)
class _Forecasts:
    """Of one claim about each row, in log-odds. The reviewed `rows` were forecast without their own verdicts."""

    odds: np.ndarray
    kinds: np.ndarray  # each has a calibration of its own
    rows: np.ndarray
    unseen_odds: np.ndarray
    outcomes: np.ndarray

    def calibrated(self) -> np.ndarray:
        return self._learned(self.odds, self.kinds, np.ones(len(self.rows), bool))

    def bands(self, claim: str) -> list[Band]:
        """The calibration too is fitted without the verdicts that it is scored on."""
        chances, folds = np.zeros(len(self.rows)), np.arange(len(self.rows)) % FOLDS
        for own in (folds == fold for fold in np.unique(folds)):
            chances[own] = self._learned(self.unseen_odds[own], self.kinds[self.rows[own]], ~own)
        bands, numbers = [], np.digitize(chances, BANDS[1:-1])
        for number in np.unique(numbers).tolist():
            own = numbers == number
            expected, found = float(chances[own].sum()), int(self.outcomes[own].sum())
            bands.append(Band(claim, BANDS[number], BANDS[number + 1], int(own.sum()), expected, found))
        return bands

    def _learned(self, odds: np.ndarray, kinds: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Logistic recalibration, piecewise linear in the log-odds. With no verdicts near, they stay as they are."""
        odds = np.concatenate([self.unseen_odds[known], odds])
        is_kind = np.concatenate([self.kinds[self.rows[known]], kinds])[:, None] == np.unique(self.kinds)
        nearness = (1 - np.abs(odds[:, None] - KNOTS) / REACH).clip(0).astype(np.float32)
        slopes = np.hstack([SHIFT * nearness * own[:, None] for own in is_kind.T])
        learned = learned_log_odds(odds, slopes, [], np.arange(known.sum()), self.outcomes[known])
        return special.expit(learned[known.sum() :])


class Guesser:
    """For a reviewer who `slips` on this share of answers."""

    def __init__(self, surveyor: Surveyor, taught: Taught, slips: float) -> None:
        self.ranker, self.bodies, self.findings = surveyor.ranker, surveyor.bodies, taught.findings
        self.fitted = self.ranker.fit(taught)
        named = Rules(self.bodies, taught.findings, surveyor.lacking, slips).named
        self.rules = [rule for rule in named if rule.follows != SOME_RELATION and rule.right >= RULE_HOLDS]

    def guesses(self, may_change: np.ndarray, model_f1: float) -> Guesses:
        """Of the rows that `may_change`. `model_f1` is that of the audit's predictions, on the given labels."""
        ranker, (doubts, suggested) = self.ranker, self._forecasts()
        wrong = doubts.calibrated()
        offers = self._offers(wrong * suggested.calibrated())
        offers = offers[may_change[offers["row"]]]
        instead = offers[~offers["adds"]]
        wrong[instead["row"]] = np.maximum(wrong[instead["row"]], instead["probability"])

        worth_filling = max(FAINTEST, OF_F1 * model_f1)
        taken = offers[offers["probability"] >= np.where(ranker.missing[offers["row"]], worth_filling, LIKELY)]
        # A document's pair without a fact is not in the file, so it cannot be removed.
        goes = may_change & (wrong >= LIKELY) & ~(ranker.missing & of_documents(ranker.examples))
        gone = np.setdiff1d(np.flatnonzero(goes), taken["row"])
        removals = _changes(gone, "", False, False, wrong[gone])
        changes = pd.concat([taken, removals]).sort_values("row", ignore_index=True)
        calibration = [*doubts.bands("The label is wrong"), *suggested.bands("If so, the suggestion holds")]
        return Guesses(changes.join(ranker.examples[["id", "label"]], on="row"), 1 - wrong, calibration)

    def _offers(self, chances: np.ndarray) -> pd.DataFrame:
        """Each row's likeliest new relation: its suggestion, which has these `chances`, a rule's, or a further fact."""
        ranker, fitted, missing = self.ranker, self.fitted, self.ranker.missing
        names, turned = fitted.suggestions["label"], fitted.suggestions["reversed"].to_numpy()
        # A dataset without a label for no relation does not get one.
        rows = np.flatnonzero((names != "") & (missing.any() | (names != ranker.negative)) & (chances >= FAINTEST))
        further = np.flatnonzero(fitted.further >= LIKELY)
        further_names = ranker.signals["further"].iloc[further].tolist()
        offers = pd.concat(
            [
                _changes(rows, names.iloc[rows].tolist(), turned[rows], False, chances[rows]),
                _changes(further, further_names, False, True, fitted.further[further]),
                *(_changes(rule.rows, *rule.follows, ~missing[rule.rows], rule.right) for rule in self.rules),
            ]
        )
        if offers["swap"].any():  # a reverse pair that is listed speaks for itself
            offers = offers[~offers["swap"] | (reverse_rows(ranker.examples) < 0)[offers["row"]]]
        return offers.sort_values("probability", ascending=False, kind="stable").drop_duplicates("row")

    def _forecasts(self) -> tuple[_Forecasts, _Forecasts]:
        """That the label is wrong, and that the suggestion holds if it is."""
        ranker, fitted = self.ranker, self.fitted
        rows, unseen = self._unseen()
        findings = [self.findings[row] for row in rows.tolist()]
        wrong = np.array([each.wrong for each in findings], float)
        caution = self._caution()
        odds, unseen_odds = _odds(fitted.probability) - caution, _odds(unseen["wrong"]) - caution[rows]
        doubts = _Forecasts(odds, ranker.missing, rows, unseen_odds, wrong)
        relations = map(Directed, unseen["label"], unseen["reversed"])
        holds = np.array([_holds(*each) for each in zip(findings, relations, strict=True)], float)
        named = ~np.isnan(holds)
        odds = _odds(fitted.suggestions["confidence"])
        return doubts, _Forecasts(odds, ranker.missing, rows[named], _odds(unseen["confidence"])[named], holds[named])

    def _caution(self) -> np.ndarray:
        """[row] what to take off its log-odds. The ranking expects noise, and alone cannot tell that data is clean."""
        missing = self.ranker.missing
        # Where few pairs have no relation, someone chose that label, and it is not just what was left over.
        at_first = np.where(missing & (missing.mean() < 0.5), 2 * CAUTION, CAUTION)
        verdicts = np.bincount(missing[self.fitted.decided], minlength=2)[missing.astype(int)]
        return at_first * CAUTION_VERDICTS / (CAUTION_VERDICTS + verdicts)

    def _unseen(self) -> tuple[np.ndarray, pd.DataFrame]:
        """The reviewed rows, and what fits without their verdicts say of them. A rule's pairs are unlike the rest."""
        rows, taught = np.sort(self.fitted.decided), self.fitted.taught
        if not len(rows):
            return rows, self.fitted.suggestions.iloc[:0].assign(wrong=0.0)
        reviewed, tables = self.ranker.subset(rows), []
        # A sentence's verdicts go together, since most of the examples that are guessed have none in theirs.
        folds = pd.factorize(reviewed.signals["sentence"].mask(lambda each: each == 0, -rows))[0] % FOLDS
        answers = {at: taught.answers[row] for at, row in enumerate(rows.tolist()) if row in taught.answers}
        for fold in np.unique(folds):
            others = {at: self.findings[rows[at]] for at in np.flatnonzero(folds != fold).tolist()}
            fitted = reviewed.fit(Taught(others, answers))
            tables.append(fitted.suggestions.assign(wrong=fitted.probability)[folds == fold])
        is_ruled = np.isin(rows, [row for rule in self.rules for row in rule.rows]) & reviewed.missing
        return rows[~is_ruled], pd.concat(tables).sort_index()[~is_ruled]


def _holds(finding: Finding, relation: Directed) -> bool | None:
    """None unless the label is wrong, and the verdict says what holds instead."""
    if not (finding.wrong and relation.label and (finding.holds or relation in finding.rejected)):
        return None
    return relation in finding.holds


def _odds(chances: np.ndarray | pd.Series) -> np.ndarray:
    return special.logit(np.asarray(chances, float).clip(1 - SUREST, SUREST))


def _changes(*columns: object) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(CHANGE, columns, strict=True))).astype(CHANGE)
