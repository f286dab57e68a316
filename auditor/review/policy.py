"""What the verdicts decide. The rate, the suspects, the scores and the export all read it from here.

People decide, and a model's answers are evidence. A reviewer's opinion is their latest answer on each claim. Opinions
that contradict each other are a conflict, and a ruling stands above them all until another ruling replaces it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from zlib import crc32

import pandas as pd

from auditor.corpus.examples import Correction, Directed
from auditor.ranking.taught import ModelAnswer, Taught
from auditor.review.habits import Habits, find_habits, questions_asked
from auditor.review.opinions import CONFLICT, combine, opinion, uncorrected
from auditor.review.pairs import Pair, PairRow, answers_on, in_one_direction, rows_of_pairs
from auditor.review.rewording import as_it_counts
from auditor.signals.signal import MISSING, UNSUPPORTED
from auditor.store.folder import Store
from auditor.store.ledger import HUMAN, MODEL, SIMULATED, SOURCES, Judgement, Verdict, read_verdicts, withdrawn_ids

WRONG_RELATION = "wrong relation"
ERROR_KINDS = MISSING, UNSUPPORTED, WRONG_RELATION


@dataclass(frozen=True)
class Decision:
    """About an example that has a verdict."""

    row: int
    label: str
    negative: str
    judgement: Judgement
    opinions: dict[str, Verdict]  # by `Verdict.person`: their last answer, with the judgement that all theirs leave
    ruling: Verdict | None
    through: frozenset[str]
    answers: list[Verdict]  # one for each time that it was asked, oldest first, with only what was said then
    is_shared: bool = False  # they were given on an exact duplicate, or on another example of the same pair

    def truth_of(self, relation: Directed) -> bool | None:
        return self.judgement.truth_of(relation, self.negative)

    @property
    def deciders(self) -> list[Verdict]:
        return [self.ruling] if self.ruling else list(self.opinions.values())

    @property
    def wrong(self) -> bool | None:
        """None for unsure, bad-span, a conflict and an answer that may be by habit."""
        return is_wrong(self.judgement, self.label, self.negative)

    @property
    def is_open(self) -> bool:
        """The verdicts are about other relations only, so the label is still to be judged."""
        return self.judgement.status == "decided" and self.wrong is None

    @property
    def looks(self) -> list[Verdict]:
        """Its answers, without those that were only about other relations than its label."""
        return [
            each
            for each in self.answers
            if each.judgement.status != "decided" or is_wrong(each.judgement, self.label, self.negative) is not None
        ]

    @property
    def kind(self) -> str | None:
        """Of a wrong label. A rejected relation is unsupported, unless some other is known to hold."""
        if not self.wrong:
            return None
        if self.label == self.negative:
            return MISSING
        return WRONG_RELATION if self.truth_of(Directed(self.negative)) is False else UNSUPPORTED

    @property
    def summed_answers(self) -> list[Verdict]:
        """Its own answers, each as all that its reviewer then held. These decide the same without any other row."""
        given: dict[str | None, list[Verdict]] = defaultdict(list)  # by person, and the rulings under None
        for each in self.answers if not self.is_shared else ():
            if not (each.adjudicates and each.judgement.status == "unsure"):
                given[None if each.adjudicates else each.person].append(each)
        summed = []
        for person, own in given.items():
            summed += [opinion(own[:count], self.label, self.negative) for count in range(1, len(own))]
            summed.append(replace(own[-1], judgement=self.opinions[person].judgement if person else self.judgement))
        return [replace(each, replaces=True) for each in summed]

    @property
    def correction(self) -> Correction | None:
        if not self.wrong or not self.judgement.holds:
            return None
        first, *others = self.judgement.holds
        return Correction(*first, tuple(each for each in others if each.label != self.negative))

    @property
    def lacks_label(self) -> bool:
        """The label cannot stand, and no other was given."""
        return self.judgement.status == "bad-span" or bool(self.wrong and not self.judgement.holds)


class Decisions(Mapping[str, Decision]):
    """By example id. With `machine_verdicts`, models decide where no person has answered."""

    def __init__(self, store: Store, *, machine_verdicts: bool = False) -> None:
        self.store, self.negative = store, store.negative
        self.sources = SOURCES if machine_verdicts else (HUMAN, SIMULATED) if store.is_demo else (HUMAN,)
        self.verdicts: dict[int, Verdict] = {}  # all that are not withdrawn, as they were given, oldest first
        self.evidence: dict[str, Decision] = {}  # what those say who do not decide
        self._decided: dict[str, Decision] = {}
        self.habits = Habits()
        self._despite_habits: dict[str, Decision] = {}
        self._history: dict[tuple[str, str], dict[int, Verdict]] = defaultdict(dict)
        self._mirrors = store.mirrors
        self.refresh()

    def __getitem__(self, id: str) -> Decision:
        return self._despite_habits.get(id) or self._decided[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._decided)

    def __len__(self) -> int:
        return len(self._decided)

    @property
    def reviewed(self) -> dict[str, Decision]:
        """Without the examples whose verdicts left the label itself unjudged."""
        return {id: each for id, each in self.items() if not each.is_open}

    def history(self, id: str, version: str = "") -> list[Verdict]:
        """The example's verdicts and notes from every source, as they count. With a `version`, those set aside."""
        return list(self._history.get((id, version), {}).values())

    def is_outdated(self, verdict: Verdict) -> bool:
        """Whether some of it no longer counts, since it was given under a wording that has been turned round."""
        counted = self._history.get((verdict.example, verdict.version), {}).get(verdict.id, verdict)
        return counted.judgement != verdict.judgement

    def next_look(self, id: str) -> str:
        """A name for asking about the example now. It changes with each answer, and does not tell if there was one."""
        last = self._decided[id].answers[-1].id if id in self._decided else 0
        return format(crc32(f"{id} {last}".encode()), "08x")

    def refresh(self) -> bool:
        """Takes in what has been added or withdrawn since, by any command. Returns whether there was any."""
        gone = [self.verdicts.pop(id) for id in withdrawn_ids(self.store.database) & self.verdicts.keys()]
        new = read_verdicts(self.store.database, after=next(reversed(self.verdicts), 0))
        self.verdicts |= {verdict.id: verdict for verdict in new}
        for verdict in gone:
            del self._history[verdict.example, verdict.version][verdict.id]
        for verdict in new:
            self._history[verdict.example, verdict.version][verdict.id] = as_it_counts(self.store, verdict)
        if touched := {verdict.example for verdict in [*gone, *new] if not verdict.version}:
            self._decide_again(touched)
            self._look_for_habits()
        return bool(touched)

    def _answers(self, row: PairRow, sources: Collection[str]) -> list[Verdict]:
        given = uncorrected(
            each for each in self.history(row.id) if each.source in sources and each.judgement.is_answer
        )
        return [in_one_direction(each, row, self._mirrors, self.negative) for each in given]

    def _decide_again(self, ids: set[str]) -> None:
        others = [source for source in SOURCES if source not in self.sources]
        for rows in rows_of_pairs(self.store, ids):
            for results, ranks in ((self._decided, [[HUMAN], self.sources]), (self.evidence, [others])):
                pairs = [{row: self._answers(row, sources) for row in rows} for sources in ranks]
                for row in rows:
                    results.pop(row.id, None)
                    if found := next(filter(None, (_decide(row, pair, self.negative) for pair in pairs)), None):
                        results[row.id] = found

    def _look_for_habits(self) -> None:
        """Only an example that one person has answered can be by habit. A ruling, or a model's answer, is not."""
        own = {
            each.row: (id, each.answers[0].person, each.label == self.negative, len(said), said[0], said[-1])
            for id, each in self._decided.items()
            if not (each.is_shared or each.ruling) and len(each.opinions) == 1 and each.answers[0].source != MODEL
            if (said := [is_wrong(one.judgement, each.label, self.negative) for one in each.looks])
            if said[0] is not None
        }
        answers = pd.DataFrame(own.values(), own.keys(), ["id", "person", "missing", "looks", "first", "last"]).astype(
            {"last": float}
        )
        self.habits = habits = find_habits(questions_asked(self.store).join(answers, on="row", how="inner"))
        self._despite_habits = {
            **{id: replace(self._decided[id], answers=self._decided[id].looks[1:]) for id in habits.replaced},
            **{
                id: replace(each, judgement=Judgement("doubted"))
                for id, each in self._decided.items()
                if each.answers[-1].example in habits.doubted
            },
        }

    def taught(self) -> Taught:
        verdicts = {each.row: each.judgement for each in self.values()}
        answers = {
            each.row: ModelAnswer(doubt, each.judgement.holds)
            for each in self.evidence.values()
            if (doubt := model_doubt(each)) is not None
        }
        return Taught(verdicts, answers)

    @property
    def caveat(self) -> str:
        """For every output that rests on these decisions. Empty when they are all people's, and none is doubted."""
        return f"{self.machine_caveat} {self.habits}".strip()

    @property
    def machine_caveat(self) -> str:
        sources = [each.deciders[0].source for each in self.values() if each.deciders[0].source != HUMAN]
        if not sources:
            return ""
        kinds = " and ".join("simulated" if name == SIMULATED else "model-labelled" for name in sorted(set(sources)))
        share = "All" if len(sources) == len(self) else f"{len(sources):,} of the"
        return f"{share} {len(self):,} examples decided here are {kinds}, and not judged by people."


def is_wrong(judgement: Judgement, label: str, negative: str) -> bool | None:
    holds = judgement.truth_of(Directed(label), negative)
    return None if holds is None or judgement.status != "decided" else not holds


def model_doubt(evidence: Decision) -> float | None:
    """The mean of the models' probabilities that the label is wrong. None if none of them could tell."""
    doubts = [
        float(wrong) if verdict.doubt is None else verdict.doubt
        for verdict in evidence.deciders
        if (wrong := is_wrong(verdict.judgement, evidence.label, evidence.negative)) is not None
    ]
    return sum(doubts) / len(doubts) if doubts else None


def _decide(row: PairRow, pair: Pair, negative: str) -> Decision | None:
    """From the row's own answers, and from what answers on the pair's other rows say of the same claims."""
    own, answers = pair[row], answers_on(row, pair, negative)
    by_person: dict[str, list[Verdict]] = defaultdict(list)
    for each in answers:
        if not each.adjudicates:
            by_person[each.person].append(each)
    opinions = {person: opinion(given, row.label, negative) for person, given in by_person.items()}
    # Whoever is unsure of a dispute has not ruled on it.
    rulings = [each for each in answers if each.adjudicates and each.judgement.status != "unsure"]
    ruling = opinion(rulings, row.label, negative) if rulings else None
    if not (opinions or ruling):
        return None
    judgement = _settled(list(opinions.values()), ruling, row.label, negative)
    through = frozenset(kind for each in own for kind in each.through)
    return Decision(
        row.row, row.label, negative, judgement, opinions, ruling, through, own or answers, is_shared=not own
    )


def _settled(opinions: list[Verdict], ruling: Verdict | None, label: str, negative: str) -> Judgement:
    """Opinions stand on the claims that a ruling is not about, unless they still conflict."""
    if not ruling:
        return combine([each.judgement for each in opinions], negative)
    overruled = [opinion([each, ruling], label, negative).judgement for each in opinions]
    judgement = combine(overruled or [ruling.judgement], negative)
    return ruling.judgement if judgement == CONFLICT else judgement
