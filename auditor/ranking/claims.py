"""One model of claims, where a claim is a pair and a relation. Every probability that we show or act on is from here.

Each example's label is a claim, and `proposals` adds those that might take its place. A logistic regression starts
from the signals' log-odds. Verdicts then give a weight to each signal, and to each group of claims: those of one
relation, pair of types, entity or text, and those whose entities a certain path links.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import KEY_COLUMNS, Directed, of_documents, reverse_rows
from auditor.ranking.paths import NO_STEP, find_paths
from auditor.ranking.regression import Design, Term, keyed
from auditor.ranking.taught import Taught
from auditor.signals.detectors import FEATURES
from auditor.signals.signal import KINDS
from auditor.signals.weights import Weights, bundled_weights, prior_log_odds

# How far, in log-odds, a group is expected to differ from its signals: a relation or a path of two steps, a smaller
# group, and a path of one step, which often makes a rule without exceptions. Chosen on the benchmarks of `fix`.
BROAD, NARROW, ONE_STEP = 1.5, 0.7, 3.0
SLOPE = 0.4  # the same for what a signal typically adds
FULL_TRUST = 4.0  # the log-odds of a language model's answer, if its answers agreed perfectly with the signals


class Ranker:
    """What stays the same from fit to fit. `examples` and `signals` have a row per example."""

    def __init__(
        self, examples: pd.DataFrame, signals: pd.DataFrame, negative: str, weights: Weights | None = None
    ) -> None:
        self.examples, self.signals = examples.reset_index(drop=True), signals.reset_index(drop=True)
        self.negative, self.weights, self.in_documents = negative, weights or bundled_weights(), of_documents(examples)
        self.missing = (examples["label"] == negative).to_numpy()
        self.prior = prior_log_odds(signals, self.missing, self.weights)  # of a wrong label
        self.labels, self.label_names = pd.factorize(examples["label"])

    def subset(self, rows: np.ndarray) -> "Ranker":
        """Of these examples alone, numbered from 0."""
        return Ranker(self.examples.iloc[rows], self.signals.iloc[rows], self.negative, self.weights)

    def fit(self, taught: Taught) -> "Fitted":
        return Fitted(self, taught)

    @cached_property
    def is_first(self) -> np.ndarray:
        """[row] False for an exact duplicate of an earlier example."""
        return ~self.signals["twin"].duplicated().to_numpy()

    @cached_property
    def paths(self) -> pd.DataFrame:
        return find_paths(self.examples, self.labels, ~self.missing, self.signals["sentence"].to_numpy())

    @cached_property
    def types(self) -> np.ndarray:
        """[row] a code for its two types."""
        return pd.factorize(self.signals["types"])[0]

    @cached_property
    def suggested(self) -> np.ndarray:
        """[row] a code for the relation that the signals suggest."""
        return pd.factorize(self.signals["suggestion"])[0]

    @cached_property
    def features(self) -> list[np.ndarray]:
        """The signals that this dataset has, each scaled to its typical size."""
        columns = (self.signals[feature.name].to_numpy() for feature in FEATURES if feature.kind in KINDS)
        return [each / max(1, np.sqrt(each @ each / np.count_nonzero(each))) for each in columns if each.any()]

    @cached_property
    def pairs(self) -> np.ndarray:
        """[row] in a document, the first row of its pair, which carries the pair's further facts. Else its own."""
        rows = pd.Series(np.arange(len(self.examples)))
        if self.in_documents:
            rows = rows.groupby([self.examples[key] for key in KEY_COLUMNS]).transform("first")
        return rows.to_numpy()

    @cached_property
    def has_reverse(self) -> np.ndarray:
        """[row] whether the pair with its entities swapped is an example too."""
        return reverse_rows(self.examples) >= 0


class Fitted:
    """The model, once it has learned what was `taught`.

    `probability` [row] is that of a wrong label, and `log_odds` the same as log-odds. `said_wrong` is 1 or 0, by the
    rows whose label a verdict decides. `is_reviewed` [row] also counts a verdict that cannot tell.
    """

    def __init__(self, ranker: Ranker, taught: Taught) -> None:
        from scipy.special import expit

        self.ranker, self.taught = ranker, taught
        undecided = {row for row, judgement in taught.verdicts.items() if judgement.status != "decided"}
        rows, every = np.fromiter(taught.verdicts.keys() - undecided, int), np.arange(len(ranker.prior))
        holds = self.outcomes(rows, list(map(Directed, ranker.examples["label"].iloc[rows].tolist())))
        self.said_wrong = pd.Series(1 - holds, rows).dropna().sort_index()
        self.is_reviewed = np.isin(every, [*self.said_wrong.index, *undecided])
        self._judged, trust = self._judge()
        self.judge_log_odds = trust * self._judged
        self.log_odds = ranker.prior + self.judge_log_odds
        learned = self.said_wrong[ranker.is_first[self.said_wrong.index]]
        if len(learned):
            weights = self.design(learned.index.to_numpy()).fit(learned.to_numpy())
            self.log_odds = self.design(every).log_odds(weights)
        self.probability: np.ndarray = expit(self.log_odds)

    def outcomes(self, rows: np.ndarray, relations: list[Directed]) -> np.ndarray:
        """[claim] 1 if the verdict on its row says that the relation holds, 0 if that it does not, and else NaN."""
        verdicts, negative = self.taught.verdicts, self.ranker.negative
        claims = zip(rows.tolist(), relations, strict=True)
        return np.array([verdicts[row].truth_of(relation, negative) for row, relation in claims], float)

    @cached_property
    def paths(self) -> pd.DataFrame:
        """`Ranker.paths`, with each kind of path once for a pair, and none whose step a verdict has rejected."""
        paths, rejected = self.ranker.paths, self.said_wrong.index[self.said_wrong == 1]
        stands = ~paths["first_row"].isin(rejected) & ~paths["second_row"].isin(rejected)
        return paths[stands].drop_duplicates(["row", "first", "second"])

    def design(self, rows: np.ndarray) -> Design:
        """Of the claims that these examples' labels are wrong. Relations share no weight with "no relation"."""
        ranker, missing = self.ranker, self.ranker.missing[rows].astype(int)
        relations = np.where(missing, ranker.suggested[rows], ranker.labels[rows])
        terms = [
            Term(missing, BROAD),
            Term(keyed(missing, relations), BROAD),
            Term(keyed(missing, ranker.types[rows]), NARROW),
            *(Term(missing, SLOPE * feature[rows]) for feature in ranker.features),
        ]
        for column in ("sentence", "head", "tail"):
            codes = ranker.signals[column].to_numpy()[rows]
            terms.append(Term(keyed(missing, codes), NARROW * (codes > 0)))
        if self.taught.answers:
            terms.append(Term(missing, BROAD * self._judged[rows]))
        if ranker.missing.any():
            paths = pd.DataFrame({"row": rows})[missing == 1].reset_index(names="claim").merge(self.paths, on="row")
            terms.append(path_term(paths))
        return Design(ranker.prior[rows] + self.judge_log_odds[rows], terms)

    def _judge(self) -> tuple[np.ndarray, float]:
        """A language model's doubt [row], from -1 to 1, and its weight before any verdict.

        That follows its correlation with the other signals, so that a model which answers at random gets none.
        """
        judged, answers = np.zeros(len(self.ranker.prior)), self.taught.answers
        rows = np.fromiter(answers, int)
        judged[rows] = [2 * answer.doubt - 1 for answer in answers.values()]
        if len(rows) < 2 or not (np.ptp(judged[rows]) and np.ptp(self.ranker.prior[rows])):
            return judged, 1.0
        return judged, FULL_TRUST * max(0.0, np.corrcoef(judged[rows], self.ranker.prior[rows])[0, 1])


def path_term(paths: pd.DataFrame, *also: str) -> Term:
    """A weight for each kind of path, and each value of the columns `also`. `paths` names each one's `claim`."""
    keys = keyed(*(paths[name].to_numpy() for name in ("first", "second", *also)))
    return Term(keys, np.where(paths["second"] == NO_STEP, ONE_STEP, BROAD), paths["claim"].to_numpy())
