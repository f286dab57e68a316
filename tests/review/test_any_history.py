"""Whatever was answered before, and wherever: an answer changes the release in its own claims, and in no others."""

import json
import random
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from helpers import decided, row, stored_verdicts, write

from auditor import Audit
from auditor.corpus.examples import Directed
from auditor.page.desk import Desk
from auditor.page.messages import Answer
from auditor.review.opinions import CONFLICT
from auditor.review.queues import Reviewer
from auditor.review.sheets import as_sheet
from auditor.store.folder import Store

TEXT = "Pisa lies in Italy , near Ulm ."
NAMES = ["Pisa", "Italy", "Ulm"]
RELATIONS = ["P17", "P131", "P19"]
EITHER_WAY = [Directed(each, turned) for each in RELATIONS for turned in (False, True)]
STEPS = 14


class Claim(NamedTuple):
    head: str
    tail: str
    label: str


# Two labels of one pair, a pair in both directions, exact duplicates, and a pair that keeps every label in use.
FACTS = [Claim("Pisa", "Italy", "P17"), Claim("Pisa", "Italy", "P131"), Claim("Ulm", "Italy", "P17")]
ROWS = [*FACTS, Claim("Italy", "Ulm", "P0"), Claim("Pisa", "Ulm", "P19"), Claim("Pisa", "Ulm", "P19")]
UNTOUCHED = [row(f"Rome has {label} Oslo", "Rome", "Oslo", label) for label in ["P0", *RELATIONS]]


def sentences():
    rows = [*(row(TEXT, *each) for each in ROWS), *UNTOUCHED]
    return write("data.csv", pd.DataFrame(rows).assign(id=[f"e{at}" for at in range(len(rows))]).to_csv(index=False))


def documents():
    def document(title, text, names, facts):
        words = text.split()
        places = [{"name": name, "sent_id": 0, "pos": [words.index(name), words.index(name) + 1]} for name in names]
        return {
            "title": title,
            "sents": [words],
            "vertexSet": [[{**each, "type": "LOC"}] for each in places],
            "labels": [{"h": names.index(h), "t": names.index(t), "r": r, "evidence": [0]} for h, t, r in facts],
        }

    untouched = document("Rome", "Rome has Oslo", ["Rome", "Oslo"], [("Rome", "Oslo", each) for each in RELATIONS])
    return write("data.json", [document("Pisa", TEXT, NAMES, FACTS), untouched])


def claims_in(table):
    return [
        Claim(each.text[each.head_start : each.head_end], each.text[each.tail_start : each.tail_end], each.label)
        for each in table.itertuples()
    ]


class Said(NamedTuple):
    """An answer on one example. A `complete` one is a list of all that holds."""

    id: str
    own: Claim
    holds: list[Directed]
    rejected: list[Directed]
    complete: bool

    @property
    def written(self):
        if self.complete:
            return "|".join(map(str, self.holds)) or "P0"
        return "|".join([*(f"at least {each}" for each in self.holds), *(f"not {each}" for each in self.rejected)])

    def claims(self, relations):
        head, tail, _ = self.own
        return {Claim(*((tail, head) if turned else (head, tail)), label) for label, turned in relations}


class History:
    """Random answers by `reviewers`. What each should do to the release is worked out without the product's code."""

    def __init__(self, dataset, seed, reviewers):
        self.audit, self.suffix, self.reviewers = Audit().load(dataset), dataset.suffix, reviewers
        self.random, self.count, self.log = random.Random(seed), 0, []
        self.listed = set()  # the claims that complete lists were about; confirming the label can take a list back
        self.answered = set()  # ids
        self.waiting = set()  # claims that were confirmed, and could not be released then
        self.release = self.exported()

    def exported(self):
        """The release's facts. No row may stand in it more often than duplicates did in the input."""
        self.count += 1
        self.audit.export(path := Path(f"release-{self.count}{self.suffix}"))
        if self.suffix == ".csv":
            claims = claims_in(pd.read_csv(path))
        else:
            facts = json.loads(path.read_text())[0]["labels"]
            claims = [Claim(NAMES[each["h"]], NAMES[each["t"]], each["r"]) for each in facts]
        claims = [each for each in claims if each.head in NAMES]
        may_repeat = {"Pisa", "Ulm"} if self.suffix == ".csv" else None
        assert all(claims.count(each) <= (2 if set(each[:2]) == may_repeat else 1) for each in claims)
        self.path = path
        return {each for each in claims if each.label != "P0"}

    def rows(self):
        examples = self.audit.examples
        return {id: each for id, each in zip(examples["id"], claims_in(examples), strict=True) if each.head in NAMES}

    def step(self):
        if self.random.random() < 0.15 or not (rows := self.rows()):
            return self.revise()
        id = self.random.choice(sorted(rows))
        route = self.random.choice([self.on_the_page, self.in_a_sheet, self.in_python])
        relations = [Directed(each, self.random.random() < 0.2) for each in RELATIONS]
        named = self.random.sample(relations, self.random.choice([1, 1, 2]))
        holds = [each for each in named if self.random.random() < 0.6]
        complete = route != self.on_the_page and self.random.random() < 0.4
        said = Said(id, rows[id], holds, [each for each in named if each not in holds and not complete], complete)
        reviewer, stored = self.random.choice(self.reviewers), len(stored_verdicts())
        self.log.append(f"{reviewer} {route.__name__}: {said.written} on {id}, {rows[id]}")
        was_disputed, before = self.is_disputed(), self.release
        record, undo = route(said, reviewer)
        record()
        ledger, self.release = stored_verdicts(), self.exported()
        record()
        assert stored_verdicts() == ledger
        if not (was_disputed or self.is_disputed()):
            self.check(said, rows, before, spares_others=route == self.on_the_page and bool(holds))
        self.waiting |= said.claims(holds) - self.release
        if len(ledger) > stored and self.random.random() < 0.2:
            self.log.append("undo")
            undo()
            self.release = self.exported()
            assert self.release == before
        else:
            self.answered.add(id)
            self.listed |= said.claims(EITHER_WAY) if complete else set()

    def is_disputed(self):
        return any(each.judgement == CONFLICT for each in decided().values())

    def check(self, said, rows, before, *, spares_others):
        holds, rejected = said.claims(said.holds), said.claims(said.rejected)
        others = {each for each in rows.values() if each != said.own}
        if said.complete:
            rejected = said.claims(map(Directed, RELATIONS)) - holds - others
        if spares_others:  # on the page, another example's fact does not go because it was not ticked
            rejected -= {each for each in others if each[:2] == said.own[:2]}
        about = holds | rejected
        if said.complete:
            about |= said.claims(EITHER_WAY) - others
        if said.own in holds:
            about |= self.listed
        assert before - self.release <= about and self.release - before <= about | self.waiting
        # A sentence gets a further relation only once its label is judged.
        may_wait = self.suffix == ".csv" and said.own.label != "P0" and said.own not in about
        assert may_wait or holds <= self.release
        duplicates = {id for id, each in rows.items() if each[:2] == said.own[:2] and [*rows.values()].count(each) > 1}
        if not duplicates & self.answered - {said.id}:
            assert not rejected & self.release  # or else a duplicate may keep its own verdict

    def revise(self):
        self.log.append("revise")
        first, kept = self.path, len(stored_verdicts())
        self.audit.revise(first)
        self.exported()
        assert self.path.read_bytes() == first.read_bytes() and len(stored_verdicts()) >= kept
        self.answered = {each.example for each in stored_verdicts()}

    def on_the_page(self, said, reviewer):
        holds, offered = list(map(str, said.holds)), list(map(str, said.holds + said.rejected))
        answer = Answer(example=said.id, holds=holds, offered=offered, token=f"t{self.count}", seen=10**6)

        def at_the_desk(action, argument):
            with closing(Desk(Store(Path("audit")))) as desk:
                action(desk, Reviewer(reviewer, desk.decisions), argument)

        return lambda: at_the_desk(Desk.record, answer), lambda: at_the_desk(Desk.undo, stored_verdicts()[-1].id)

    def in_a_sheet(self, said, reviewer):
        again = [said.id] if self.random.random() < 0.5 else []
        sheet = as_sheet(decided(), pd.DataFrame({"id": [said.id], "sentence": ""}), again)
        path = write("sheet.csv", sheet.assign(verdict=said.written).to_csv(index=False))
        return lambda: self.audit.verdicts(path, reviewer=reviewer), self.audit.undo_verdicts

    def in_python(self, said, reviewer):
        table = pd.DataFrame({"id": [said.id], "verdict": said.written})
        return lambda: self.audit.verdicts(table, reviewer=reviewer), self.audit.undo_verdicts


@pytest.mark.parametrize("seed", [2, 6, 48, 54, 139])
@pytest.mark.parametrize("dataset", [sentences, documents])
def test_an_answer_changes_only_its_claims_and_a_revision_onto_the_export_changes_nothing(dataset, seed):
    history = History(dataset(), seed, ["Ann", "Ben"] if seed % 3 == 2 else ["Ann"])
    try:
        for _ in range(STEPS):
            history.step()
        history.revise()
    except AssertionError as error:
        error.add_note("\n".join(history.log))
        raise
