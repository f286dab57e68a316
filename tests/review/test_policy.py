"""After any history of verdicts, the rate, the suspects, the scores and the export agree on what is decided."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
import pytest
from helpers import LABELS, answers, decided, row, run, truthfully, write
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from auditor import Audit
from auditor.corpus.examples import Directed
from auditor.review.answers import Answers, in_words
from auditor.review.policy import CONFLICT

IDS = ["a", "b", "c", "d"]
TABLE = pd.DataFrame(row(f"{id} Ann saw Rome", "Ann", "Rome", "P19", id=id) for id in IDS)
WORDS = ["P19", "P20", "P0", "unsure"]
SHEETS = st.dictionaries(st.sampled_from(IDS), st.sampled_from(WORDS), min_size=1)


def small_audit(folder="audit", table=TABLE):
    audit = Audit(folder).load(table)
    audit.disagreements(predictions=table[["id"]].assign(prediction="P19"), entailment_budget=0)
    return audit


class Reviewing(RuleBasedStateMachine):
    """The expected state is replayed from the list of recorded sheets, with none of the product's code."""

    def __init__(self):
        super().__init__()
        self.folder = Path(mkdtemp(dir="."))
        self.audit = Audit(shutil.copytree("start", self.folder / "audit"))
        self.sheets, self.recorded = [], []

    def record(self, sheet):
        path, reviewer, role, words = sheet
        options = {"source": "model"} if role == "model" else {"adjudicate": role == "ruling"}
        if self.audit.verdicts(path, reviewer=reviewer, **options).added:
            self.recorded.append((reviewer.lower(), role, self.news(sheet), path))

    def news(self, sheet):
        """A row says nothing if it is what this file said before, or what its reviewer says already."""
        path, reviewer, role, words = sheet
        own = [each for each in self.recorded if each[:2] == (reviewer.lower(), role)]
        said = {id: word for each in own for id, word in each[2].items()}
        before = {id for each in own if each[3] == path for id in each[2]}
        return {
            id: word
            for id, word in words.items()
            if id not in before and (said.get(id) != word or (role == "ruling" and self.ruling(id) not in (word, None)))
        }

    @rule(
        words=SHEETS,
        reviewer=st.sampled_from(["ann", "Ann", "bob"]),
        role=st.sampled_from(["opinion", "opinion", "ruling", "model"]),
    )
    def new_sheet(self, words, reviewer, role):
        path = write(self.folder / f"{len(self.sheets)}.csv", answers(**words).to_csv())
        self.sheets.append((path, reviewer, role, words))
        self.record(self.sheets[-1])

    @precondition(lambda self: self.sheets)
    @rule(number=st.integers(0, 9))
    def old_sheet_again(self, number):
        self.record(self.sheets[number % len(self.sheets)])

    @precondition(lambda self: self.recorded)
    @rule()
    def undo(self):
        self.audit.undo_verdicts()
        self.recorded.pop()

    def ruling(self, id):
        given = [
            words[id] for _, role, words, _ in self.recorded if role == "ruling" and words.get(id, "unsure") != "unsure"
        ]
        return given[-1] if given else None

    def expected(self, id):
        """The true label, "open" for an example that is reviewed and undecided, or None."""
        opinions = {who: words[id] for who, role, words, _ in self.recorded if role == "opinion" and id in words}
        sure = set(opinions.values()) - {"unsure"}
        return self.ruling(id) or (sure.pop() if len(sure) == 1 else "open" if opinions else None)

    @invariant()
    def every_output_agrees(self):
        truth = {id: self.expected(id) for id in IDS}
        labels = [truth[id] if truth[id] in WORDS else "P19" for id in IDS]
        wrong = sum(label != "P19" for label in labels)
        assert set(self.audit.suspects()["id"]) == {id for id in IDS if truth[id] is None}
        assert self.audit.evaluate(corrected=True)["accuracy"] == 1 - wrong / len(IDS)
        self.audit.export(self.folder / "out.parquet")
        kept = [label for label in labels if label != "P0"]  # which this dataset does not have
        assert pd.read_parquet(self.folder / "out.parquet")["label"].tolist() == kept
        sure = sum(word in WORDS for word in truth.values())
        if None not in truth.values() and sure:
            assert self.audit.error_rate()["estimate"] == pytest.approx(wrong / sure)
        elif not sure:
            assert self.audit.error_rate() is None


def test_every_output_agrees_after_any_history():
    small_audit("start").estimate_sample(len(IDS))
    run_state_machine_as_test(Reviewing, settings=settings(max_examples=5, stateful_step_count=10))


def test_a_models_verdicts_are_shown_and_decide_nothing_unless_asked_to(audit):
    sample = truthfully(audit.estimate_sample(200))
    audit.verdicts(sample[:100])
    before = audit.error_rate(), audit.evaluate(corrected=True), set(audit.suspects()["id"])
    audit.verdicts(sample.assign(verdict="wrong"), source="model")
    assert (audit.error_rate(), audit.evaluate(corrected=True), set(audit.suspects()["id"])) == before
    assert (audit.examples["model_verdict"] == "wrong").sum() >= 200 > (audit.examples["verdict"] != "").sum()
    asked = audit.error_rate(machine_verdicts=True)
    assert asked["estimate"] > before[0]["high"] and "model-labelled" in asked["caveat"]
    for command in ("evaluate --corrected", "export --output out.json", "report --json"):
        assert "model-labelled, and not judged by people" in " ".join(
            run(*command.split(), "--machine-verdicts").out.split()
        )


def test_a_ruling_outlasts_old_sheets_later_opinions_and_unsure_rulings():
    audit = small_audit()
    first = write("first.csv", "id,verdict\na,P20\nb,P20\n")
    audit.verdicts(first, reviewer="first")
    audit.verdicts(answers(a="P0", b="P0"), reviewer="second")
    audit.verdicts(answers(a="P0", b="unsure"), reviewer="first", adjudicate=True)
    assert audit.verdicts(first, reviewer="first").added == 0
    assert audit.verdicts(answers(a="P20"), reviewer="third").overruled == 1
    assert decided()["a"].correction.label == "P0" and decided()["b"].judgement == CONFLICT


def test_a_sheet_that_is_recorded_again_leaves_a_later_revision():
    audit = small_audit()
    audit.verdicts(write("sheet.csv", "id,verdict\na,P20\nb,\n"))
    audit.verdicts(answers(a="P0"))
    recorded = audit.verdicts(write("sheet.csv", "id,verdict\na,P20\nb,P20\n"))
    assert (recorded.added, recorded.outdated) == (1, 1)
    assert [decided()[id].correction.label for id in "ab"] == ["P0", "P20"]


def test_a_dataset_without_a_label_for_no_relation_does_not_get_one():
    audit = small_audit()
    audit.verdicts(answers(a="P0", b="P20", c="P0|P20:reversed"))
    done = audit.export("out.csv")
    assert pd.read_csv("out.csv")["label"].tolist() == ["P20", "P20", "P19"] and done.removed == 1
    assert audit.export("kept.csv", drop_rejected=False).unresolved["id"].tolist() == ["a"]
    assert pd.read_csv("kept.csv")["label"].tolist() == ["P19", "P20", "P20", "P19"]


def test_a_forgotten_source_stops_first_or_is_undone():
    small_audit().verdicts(answers(a="label"))
    assert "--source model" in run("verdicts", write("model.csv", "id,verdict\na,P20\nb,P20\n"), ok=False).err
    run("verdicts", write("model.csv", "id,verdict\nb,P20\nc,P20\n"))
    assert "Withdrew 2 verdicts" in run("verdicts", "--undo").out
    assert {id: each.wrong for id, each in decided().items()} == {"a": False}


def test_the_list_of_verdicts_rebuilds_the_same_decisions_elsewhere():
    audit = small_audit()
    audit.verdicts(answers(a="P20", b="wrong").assign(note="=1+1"), reviewer="first")
    audit.verdicts(answers(a="P0", c="").assign(note="hard"), reviewer="first")
    audit.verdicts(answers(b="P20:reversed"), reviewer="second", adjudicate=True)
    audit.verdicts(answers(d="P0"), source="model")
    run("verdicts", "--output", "all.xlsx")
    listed = audit.list_verdicts()
    assert listed["standing"].tolist() == ["revised", "ruled on", "stands", "note", "ruling", "evidence"]
    assert listed["note"][:4].tolist() == ["=1+1", "=1+1", "hard", "hard"]
    small_audit("copy").verdicts("all.xlsx")
    assert {id: each.judgement for id, each in decided("copy").items()} == {
        id: each.judgement for id, each in decided().items()
    }
    assert list(decided("copy").evidence) == ["d"] and audit.verdicts("all.xlsx").added == 0


def test_exact_duplicates_share_a_verdict_unless_they_have_their_own():
    audit = small_audit(table=TABLE.assign(text="x Ann saw Rome", label=["P19", "P19", "P19", "P20"]))
    audit.verdicts(answers(a="P0"))
    assert set(decided()) == {"a", "b", "c"} and audit.suspects()["id"].tolist() == ["d"]
    audit.verdicts(answers(c="label"))
    assert [decided()[id].wrong for id in "ac"] == [True, False]


def test_the_card_does_not_count_duplicates_as_reviewed():
    audit = small_audit(table=TABLE.assign(text="x Ann saw Rome", label=["P19", "P19", "P19", "P20"]))
    audit.verdicts(answers(a="P0"))
    card = audit.export("out.csv").card_path.read_text()
    assert "Examples with verdicts: 1." in card and "on 1 example, from" in card and "2 other examples" in card


RELATIONS = st.lists(st.builds(Directed, st.sampled_from(LABELS[1:]), st.booleans()), unique=True, max_size=3)


@given(RELATIONS, RELATIONS, st.booleans())
def test_facts_in_words_read_back(holds, offered, complete):
    known = Answers(LABELS, "P0")
    facts = known.chosen(holds, () if complete else offered, complete=complete)
    if facts.holds or facts.rejected:
        assert known.judgement(in_words(facts, "P17"), "P17", None) == facts


def released(audit):
    audit.export("out.csv")
    table = pd.read_csv("out.csv").query("id != 'other'")
    return sorted(
        label + ":reversed" * turned
        for label, turned in zip(table["label"], table["head_start"] > table["tail_start"], strict=True)
    )


def pair_audit(*labels):
    """One pair's rows, named a, b and so on."""
    ends = {False: ("Ann", "Rome"), True: ("Rome", "Ann")}
    rows = [
        row("Ann saw Rome", *ends[label.endswith(":reversed")], label.removesuffix(":reversed"), id=id)
        for id, label in zip(IDS, labels, strict=False)
    ]
    return small_audit(table=pd.DataFrame([*rows, row("Bo left Ulm", "Bo", "Ulm", labels[0], id="other")]))


@pytest.mark.parametrize(
    ("said", "held"),
    [
        (["at least P17", "at least P131"], "at least P17|P131"),
        (["P19|P20", "label"], "P19|P20"),
        (["P19|P20", "wrong"], "P20"),
        (["P19|P20", "not P20"], "P19"),
        (["P19|P20", "P17"], "P17"),
        (["P20", "not P20"], "not P19|not P20"),
        (["P20", "label"], "label"),
        (["P20", "wrong"], "P20"),
        (["P0", "at least P20"], "P20"),
        (["label", "not P20"], "P19|not P20"),
        (["P19|P20", "unsure"], "unsure"),
    ],
)
def test_an_answer_changes_only_the_claims_that_it_is_about(said, held):
    audit = pair_audit("P19")
    for verdict in said:
        audit.verdicts(answers(a=verdict))
    assert audit.list_verdicts()["verdict"].iloc[-1] == held == in_words(decided()["a"].judgement, "P19")


def test_an_answer_that_names_another_rows_label_decides_it_and_a_complete_list_does_not():
    audit = pair_audit("P17", "P131")
    audit.verdicts(answers(a="P0"))
    assert released(audit) == ["P131"]
    audit.verdicts(answers(a="not P131"))
    assert released(audit) == []
    audit.verdicts(answers(b="label"))
    assert released(audit) == ["P131"]


@pytest.mark.parametrize(
    ("labels", "first", "second"), [(["P19", "P19"], "P0", "label"), (["P0", "P0:reversed"], "P0", "P19:reversed")]
)
def test_reviewers_conflict_on_a_claim_whichever_row_they_answered(labels, first, second):
    audit = pair_audit(*labels)
    audit.verdicts(answers(a=first), reviewer="Ann")
    assert audit.verdicts(answers(b=second), reviewer="Ben").conflicts == 2
    assert released(audit) == labels
    assert audit.verdicts(answers(a="P19"), reviewer="Cy", adjudicate=True).conflicts == 0
    assert "P19" in released(audit)


@pytest.mark.parametrize(
    ("labels", "said", "left"),
    [
        (["P17", "P131"], {"a": "P131"}, ["P131"]),
        (["P17", "P19"], {"a": "P131", "b": "P131"}, ["P131"]),
        (["P17", "P17:reversed"], {"a": "P17:reversed"}, ["P17:reversed"]),
        (["P0", "P17:reversed"], {"b": "P17:reversed"}, ["P0:reversed", "P17"]),
        (["P0", "P17", "P19"], {"a": "wrong", "b": "P0"}, ["P19"]),
        (["P17", "P19"], {"a": "P17|P20", "b": "P20"}, ["P17", "P20"]),
    ],
)
def test_a_relabelling_makes_no_row_equal_to_another(labels, said, left):
    audit = pair_audit(*labels)
    audit.verdicts(answers(**said))
    assert released(audit) == left
