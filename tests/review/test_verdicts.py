"""Verdicts are facts, and are never lost or attached to the wrong example."""

import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest
from helpers import LABELS, answers, decided, noisy_probabilities, run, stored_verdicts, truthfully, write, write_corpus

from auditor import Audit, AuditorError
from auditor.corpus.examples import Directed
from auditor.files.writing import read_json
from auditor.review.answers import Answers, BadAnswer, in_words
from auditor.review.policy import CONFLICT
from auditor.store.contents import Synthetic
from auditor.store.folder import Store
from auditor.store.ledger import Judgement, Verdict, add_verdicts


@pytest.mark.parametrize(
    ("written", "label", "prediction", "truths"),
    [
        ("Label", "P17", "P19", (False, True, False)),
        ("label", "P17", "P0", (False, True, None)),
        ("prediction", "P0", "P17", (False, True, None)),
        ("prediction", "P17", "P0", (True, False, False)),
        ("both", "P17", "P19", (False, True, True)),
        ("neither", "P17", "P19", (None, False, False)),
        ("wrong", "P17", "P19", (None, False, None)),
        ("bad span", "P17", "P19", (None, None, None)),
        ("p19 | P9999", "P17", "P0", (False, False, True)),
        ("P17:reversed", "P0", "P17", (False, False, False)),
    ],
)
def test_what_a_verdict_says_about_p0_p17_and_p19(written, label, prediction, truths):
    facts = Answers(LABELS, "P0").judgement(written, label, prediction)
    assert tuple(facts.truth_of(Directed(relation), "P0") for relation in ("P0", "P17", "P19")) == truths


@pytest.mark.parametrize(
    ("written", "prediction"), [("both", "P17"), ("P0|P17", "P17"), ("yes", "P17"), ("prediction", "")]
)
def test_impossible_verdicts_are_refused(written, prediction):
    with pytest.raises(BadAnswer):
        Answers(LABELS, "P0").judgement(written, "P0", prediction)


def test_prediction_means_the_files_own_even_after_retraining(audit):
    sample = audit.sample("P0-P17")
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P19"))
    audit.verdicts(sample.assign(verdict="prediction"))
    assert {each.judgement.holds for each in decided().values()} == {(Directed("P17"),)}


def test_a_bad_row_changes_nothing(audit):
    error = run("verdicts", write("v.csv", "id,verdict\ns0e0,label\n\ns1e0,maybe\n"), ok=False).err
    assert "v.csv, row 4: 'maybe'" in error and not decided()


def test_verdicts_stay_with_their_dataset(audit):
    sample = truthfully(audit.sample("P0-P17"))
    other = write_corpus("other", seed=1)
    with pytest.raises(AuditorError, match="fingerprints differ"):
        Audit("second").load(other).verdicts(sample)
    audit.verdicts(sample)
    with pytest.raises(AuditorError, match="holds samples or verdicts"):
        audit.load(other)
    audit.use_probabilities(noisy_probabilities(audit.examples["id"], seed=1), LABELS)
    shutil.move("audit", "moved")
    shutil.rmtree("corpus")
    assert Audit("moved").report()["verdicts"]["sources"] == {"human": 10}
    assert len(Audit("moved").export("out.json").changes) == (sample["verdict"] != "P0").sum()


def test_a_revision_is_added_and_a_repeat_is_not(audit):
    counts = [audit.verdicts(answers(s0e0=verdict)) for verdict in ("P17", "P17", "P19")]
    assert [(each.added, each.revised) for each in counts] == [(1, 0), (0, 0), (1, 1)]
    assert len(stored_verdicts()) == 2
    assert decided()["s0e0"].judgement.holds == (Directed("P19"),)


def test_a_filled_in_file_is_not_overwritten_before_it_is_recorded(audit):
    write("sample.csv", truthfully(audit.sample()).to_csv(index=False))
    assert "not recorded" in run("sample", "--output", "sample.csv", ok=False).err
    run("verdicts", "sample.csv")
    run("sample", "--output", "sample.csv")


def test_second_looks_that_repeat_the_first_answers_are_not_overwritten_before_they_are_recorded(audit):
    write("sample.csv", truthfully(audit.estimate_sample(200)).to_csv(index=False))
    assert audit.verdicts("sample.csv").second_looks
    again = audit.estimate_sample(200, output="sample.csv").query("verdict == ''")
    write("sample.csv", truthfully(again).to_csv(index=False))
    with pytest.raises(AuditorError, match="not recorded"):
        audit.estimate_sample(200, output="sample.csv")
    assert audit.verdicts("sample.csv").added == len(again)
    audit.estimate_sample(200, output="sample.csv")


@pytest.mark.parametrize("name", ["ann.csv", "ben.csv"])
def test_a_second_opinion_that_agrees_throughout_is_not_overwritten_before_it_is_recorded(audit, name):
    filled = truthfully(audit.sample()).to_csv(index=False)
    audit.verdicts(write("ann.csv", filled), reviewer="Ann")
    write(name, filled)
    assert "not recorded" in run("sample", "--output", name, ok=False).err
    assert audit.verdicts(name, reviewer="Ben").added
    run("sample", "--output", name)


def test_a_list_of_the_verdicts_may_be_replaced_until_it_is_edited(audit):
    audit.verdicts(answers(s0e0="prediction", s1e0="").assign(prediction="P17", note="hard"), reviewer="Ann")
    audit.verdicts(answers(s0e0="at least P19"), reviewer="Ann")
    for _ in range(2):
        listed = audit.list_verdicts("all.csv")
    listed.assign(reviewer="Ben").to_csv("all.csv")
    assert "not recorded" in run("verdicts", "--output", "all.csv", ok=False).err


def test_a_second_look_keeps_what_it_agrees_with_and_another_person_can_only_dispute(audit):
    sheet = truthfully(audit.estimate_sample(200))
    rare = sheet.query("label == 'P0' and verdict == 'P0'")["id"].iloc[::12]
    audit.verdicts(
        sheet.assign(note="first", verdict=sheet["verdict"].mask(sheet["id"].isin(rare), "P19")), reviewer="Ann"
    )
    again = audit.estimate_sample(200).query("verdict == '' and id in @rare")
    terse, disputed = again[1:].assign(verdict="wrong"), again[:1].assign(verdict="label")
    assert [audit.verdicts(terse, reviewer="Ann").added for _ in range(2)] == [len(terse), 0]
    assert {decided()[id].correction.label for id in terse["id"]} == {"P19"}
    assert {decided()[id].deciders[0].note for id in terse["id"]} == {"first"}
    assert audit.verdicts(disputed, reviewer="Ben").conflicts == 1


def looks_taken():
    """On the row itself, since a sample may also draw its exact duplicate."""
    looks = {id: sum(answer.example == id for answer in each.answers) for id, each in decided().items()}
    return {id: count for id, count in looks.items() if count > 1}


@pytest.mark.parametrize("as_given", [lambda table: table, lambda table: write("sheet.csv", table.to_csv(index=False))])
def test_a_row_that_is_asked_again_is_one_further_look_however_it_is_recorded(audit, as_given):
    first = truthfully(audit.estimate_sample(200))
    assert [audit.verdicts(as_given(first)).added for _ in range(2)] == [200, 0]
    sheet = audit.estimate_sample(200)
    again, typed_over = sheet.index[sheet["verdict"] == ""], sheet.index[sheet["verdict"] != ""][0]
    sheet.loc[typed_over, "verdict"] = "unsure"
    for part in (again[::2], again, again):
        sheet.loc[part, "verdict"] = first["verdict"]
        audit.verdicts(as_given(sheet))
    assert audit.verdicts(as_given(first)).added == 0 and len(again) > 3
    sheet.loc[again[0], "verdict"] = "unsure"
    assert audit.verdicts(as_given(sheet)).revised == 1
    assert looks_taken() == dict.fromkeys(sheet["id"][[typed_over, *again]], 2)


def test_a_file_without_looks_gives_a_second_one_only_once_it_is_asked_for(audit):
    write("bare.csv", truthfully(audit.estimate_sample(200))[["id", "verdict"]].to_csv())
    for _ in range(2):
        run("verdicts", "bare.csv")
        again = audit.estimate_sample(200).query("verdict == ''")
    assert len(again) and not looks_taken()
    write("again.csv", truthfully(again)[["id", "verdict"]].to_csv())
    assert audit.verdicts("again.csv").second_looks == 0 and looks_taken()


@pytest.mark.parametrize("columns", [["id", "verdict"], ["id", "verdict", "look"]])
def test_a_sheet_that_may_be_a_colleagues_stops_until_it_is_named(audit, columns):
    sheet = audit.sample("P0-P17")[columns]
    run("verdicts", write("mine.csv", sheet.assign(verdict="P17").to_csv()))
    write("ben.csv", sheet.assign(verdict="P0").to_csv())
    assert "--reviewer NAME" in run("verdicts", "ben.csv", ok=False).err and len(stored_verdicts()) == 10
    assert audit.verdicts("ben.csv", reviewer="ben").conflicts == 10


def test_a_colleagues_copy_under_your_files_name_is_announced_and_loses_nothing(audit):
    sheet = audit.sample("P0-P17")
    run("verdicts", write("mine.csv", sheet.assign(verdict="P17").to_csv()))
    assert "--undo" in run("verdicts", write("mine.csv", sheet.assign(verdict="P0").to_csv())).err
    audit.undo_verdicts()
    assert audit.verdicts("mine.csv", reviewer="ben").conflicts == 10


def test_a_reviewer_revises_their_own_sheet_or_types_over_a_later_one(audit):
    sheet = audit.sample("P0-P17", n=1)
    for verdict in ("at least P17", "at least P19"):
        run("verdicts", write("mine.csv", sheet.assign(verdict=verdict).to_csv()))
    [id] = sheet["id"]
    assert decided()[id].judgement.holds == (Directed("P19"),)
    for verdict in ("P36", "P19"):
        run("verdicts", write("later.csv", audit.sample("P0-P17", n=1).assign(verdict=verdict).to_csv()))
        assert decided()[id].judgement.holds == (Directed(verdict),)


def test_conflicts_wait_for_a_ruling_and_give_alpha(audit):
    ids = audit.examples["id"][:4]
    for reviewer, verdicts in {
        "first": ["label", "label", "wrong", "wrong"],
        "second": ["label", "wrong", "wrong", "wrong"],
    }.items():
        audit.verdicts(pd.DataFrame({"id": ids, "verdict": verdicts}), reviewer=reviewer)
    assert [id for id, each in decided().items() if each.judgement == CONFLICT] == [ids[1]]
    # Three "right" and five "wrong", with one split pair: 1 - 7 * 1 / (3 * 5).
    assert audit.report()["verdicts"]["agreement"] == {"examples": 4, "alpha": pytest.approx(8 / 15)}
    audit.verdicts(answers(**{ids[1]: "label"}), reviewer="third", adjudicate=True)
    assert decided()[ids[1]].wrong is False


def test_label_studio_round_trip(audit):
    run("sample", "--pair", "P0-P17", "-n", 3, "--label-studio", "project")
    tasks = read_json(Path("project/tasks.json"))
    assert not {"label", "prediction"} & tasks[0]["data"].keys()
    for task, choice, cancelled in zip(tasks, ["P17", "P0", "P17"], [False, False, True], strict=True):
        assert choice in [option["value"] for option in task["data"]["options"]]
        result = [{"from_name": "verdict", "type": "choices", "value": {"choices": [choice]}}]
        task["annotations"] = [{"result": result, "completed_by": 4, "was_cancelled": cancelled}]
    run("verdicts", write("export.json", tasks))
    decisions = decided()
    assert len(decisions) == 2
    assert [((each := decisions[task["data"]["id"]]).wrong, *each.opinions) for task in tasks[:2]] == [
        (True, "label-studio-4"),
        (False, "label-studio-4"),
    ]


def test_another_relation_that_is_not_typed_still_rejects_the_label(audit):
    run("sample", "--pair", "P0-P17", "-n", 1, "--label-studio", "project")
    [task] = read_json(Path("project/tasks.json"))
    task["annotations"] = [{"result": [{"from_name": "verdict", "value": {"choices": ["another"]}}], "completed_by": 4}]
    run("verdicts", write("export.json", [task]))
    assert decided()[task["data"]["id"]].wrong


def test_one_computing_command_at_a_time_while_verdicts_go_on(audit):
    with Store(Path("audit")).changing():
        assert "Another command" in run("disagreements", ok=False).err
        assert audit.verdicts(answers(s0e0="label")).added == 1


def test_a_newer_audit_is_refused(audit):
    sqlite3.connect("audit/audit.sqlite").execute("PRAGMA user_version = 99").connection.close()
    assert "newer auditor" in run("report", ok=False).err


def test_a_file_whose_ids_were_sorted_alone_is_refused(audit):
    sample = audit.sample("P0-P17").assign(verdict="label")
    with pytest.raises(AuditorError, match="one column sorted alone"):
        audit.verdicts(sample.assign(id=sorted(sample["id"])))


def test_a_relation_has_one_name_in_a_dataset():
    known = Answers(["Cause-Effect(e1,e2)", "place of birth"], "Other")
    assert [known.relation(name).label for name in ("Cause-Effect(e1,e2):reversed", "p19")] == [
        "Cause-Effect(e2,e1)",
        "place of birth",
    ]


def test_a_verdict_is_refused_if_the_dataset_was_replaced_meanwhile(audit):
    open_page = Store(audit.folder)
    open_page.existing()
    audit.load(write_corpus("other", seed=1))
    with pytest.raises(AuditorError, match="different dataset"):
        add_verdicts(open_page, [Verdict("s0e0", "first", Judgement(holds=(Directed("P0"),)))])


@pytest.mark.parametrize("source", ["simulated", "human"])
def test_real_data_replaces_the_demo_unless_a_person_reviewed_it(audit, source):
    Store(audit.folder).state.put(Synthetic())
    audit.verdicts(truthfully(audit.sample("P0-P17")), source=source)
    run(
        "resolve-types",
        write_corpus("other", seed=1),
        "--types",
        write("types.csv", "entity,type"),
        ok=source != "human",
    )
    assert len(stored_verdicts()) == (10 if source == "human" else 0)


@pytest.mark.parametrize("as_file", [pd.DataFrame.to_csv, lambda table: table.to_json(orient="records")])
def test_label_studios_flat_exports(audit, as_file):
    run("sample", "--pair", "P0-P17", "-n", 2, "--label-studio", "project")
    tasks = pd.DataFrame(task["data"] for task in read_json(Path("project/tasks.json"))).drop(columns="options")
    flat = tasks.assign(id=[1, 2], annotator=4, annotation_id=[7, 8], verdict=["P0", '{"choices": ["P17", "P19"]}'])
    assert (
        "Export the project as JSON"
        in run("verdicts", write("old", as_file(flat.drop(columns="example"))), ok=False).err
    )
    run("verdicts", write("export", as_file(flat)))
    assert [len(decided()[id].judgement.holds) for id in tasks["id"]] == [1, 2]


@pytest.mark.parametrize(("no", "yes"), [("False", "True"), ("no", "yes"), ("0", "1")])
def test_a_label_that_may_be_meant_as_yes_or_no_is_refused_where_that_matters(no, yes):
    known = Answers([no, yes], no)
    for written in (yes.upper(), no):
        with pytest.raises(BadAnswer, match="Write `only"):
            known.judgement(written, no, None)
        assert known.judgement(written, yes, None) == known.judgement(f"only {written}", no, None)
    flipped = Judgement(holds=(Directed(yes),), complete=True)
    assert known.judgement(in_words(flipped, no), no, None) == flipped


def test_numbered_labels_are_labels_and_one_spelt_like_our_words_is_not_guessed_at():
    assert Answers("012", "0").judgement("1", "2", None).holds == (Directed("1"),)
    known = Answers(["for", "against", "neither"], "none")
    with pytest.raises(BadAnswer, match="only neither"):
        known.judgement("neither", "for", "against")
    assert known.judgement("only neither", "for", "against").holds == (Directed("neither"),)
