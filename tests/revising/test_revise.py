"""Verdicts follow their examples into a new version of the dataset, and the rate only as far as it holds."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import answers, decided, row, run, write
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor import Audit, AuditorError
from auditor.corpus.matching import contents, places_in
from auditor.store.folder import Store
from auditor.store.versions import earlier_examples, earlier_rows, unchanged_rows


def table(numbers):
    """Without ids, so that an example's id is its place. A third of the labels are wrong."""
    return pd.DataFrame(
        row(f"Ann {'read about' if number % 3 == 0 else 'was born in'} Rome {number}", "Ann", "Rome", "P19")
        for number in numbers
    )


def truthful(sheet):
    return sheet.assign(verdict=np.where(sheet["sentence"].str.contains("read about"), "P0", "label"))


def verdicts_by_text(audit):
    return audit.examples.query("verdict != ''").set_index("text")["verdict"].to_dict()


def revise(rows):
    return run("revise", write("next.csv", rows.to_csv(index=False)), "--json").json


@pytest.fixture
def reviewed():
    audit = Audit().load(write("first.csv", table(range(300)).to_csv(index=False)))
    guesses = np.where(np.arange(300) % 6 == 0, "P0", "P19")
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=guesses), entailment_budget=0)
    audit.verdicts(truthful(audit.estimate_sample(60)))
    audit.verdicts(truthful(audit.sample("P19-P0", n=5)))
    return audit


def test_reordering_changes_no_result(reviewed):
    before, report = verdicts_by_text(reviewed), reviewed.report()
    done = revise(table(range(300)).sample(frac=1, random_state=0))
    assert (done["kept"], done["set_aside"], done["to_review"]) == (len(before), 0, 0)
    after = reviewed.report()
    assert verdicts_by_text(reviewed) == before
    assert all(after[part] == report[part] for part in ("error_rate", "categories", "scores", "corrected_scores"))
    assert (reviewed.sample("P19-P0", n=8)["verdict"][:5] != "").all()


def test_an_edited_examples_verdicts_are_set_aside_listed_and_come_back(reviewed):
    before, edited = verdicts_by_text(reviewed), table(range(300))
    text = next(text for text, verdict in before.items() if verdict == "P0")
    edited.loc[edited["text"] == text, "text"] += "!"
    done = revise(edited)
    assert (done["kept"], done["set_aside"]) == (len(before) - 1, 1)
    assert text + "!" not in verdicts_by_text(reviewed)
    aside = reviewed.list_verdicts().query("standing == 'set aside'")
    assert {each.replace("[H]Ann[/H]", "Ann").replace("[T]Rome[/T]", "Rome") for each in aside["sentence"]} == {text}
    assert revise(table(range(300)))["restored"] == 1 and verdicts_by_text(reviewed) == before


def test_new_examples_suspend_the_rate_until_their_draws_are_reviewed(reviewed):
    done = revise(table([*range(900, 1200, 3), *range(300)]))
    assert done["to_review"] == 20 and "--estimate 80" in done["advice"] and reviewed.error_rate() is None
    sheet = reviewed.estimate_sample(80)
    assert (~sheet["id"].isin(list(decided()))).sum() == 20
    reviewed.verdicts(truthful(sheet[sheet["verdict"] == ""]))
    rate = reviewed.error_rate()
    assert rate["low"] < 0.5 < rate["high"] and rate["low"] > 1 / 3
    assert reviewed.evaluate()["unpredicted"] == 100 and len(reviewed.suspects()) > 300


@pytest.mark.parametrize(("removed", "holds"), [(2, True), (18, False)])
def test_a_rate_goes_with_a_small_revision_that_takes_most_of_its_errors(removed, holds):
    rows = table(number * 3 + (number >= 20) for number in range(2000))
    audit = Audit().load(write("first.csv", rows.to_csv(index=False)))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P19"), entailment_budget=0)
    while len(sheet := audit.estimate_sample(200).query("verdict == ''")):
        audit.verdicts(truthful(sheet))
    errors = audit.examples[:20].query("verdict == ''")[:removed]
    audit.verdicts(errors[["id"]].assign(verdict="P0"))
    revise(rows.drop(errors.index))
    assert (audit.error_rate() is not None) == holds


def test_our_own_export_keeps_the_verdicts_and_not_the_rate(reviewed):
    turned = reviewed.suspects(1)["id"][0]
    reviewed.verdicts(answers(**{turned: "P20:reversed"}))
    count = len(decided())
    removed = reviewed.export("corrected.csv").removed
    done = run("revise", "corrected.csv", "--json").json
    assert (done["kept"], done["set_aside"]) == (count - removed, removed)
    assert not any(each.wrong for each in decided().values()) and "P20" in {each.label for each in decided().values()}
    assert reviewed.error_rate() is None and "no longer holds" in done["advice"]
    assert reviewed.export("again.csv").changed == 0
    fresh = reviewed.estimate_sample(100)
    assert (fresh["verdict"] == "").mean() > 0.5


def test_verdicts_and_old_sheets_follow_a_label_that_is_renamed_twice(reviewed):
    sheet = truthful(reviewed.suspects(30)).assign(verdict="label")
    right = sum(not each.wrong for each in decided().values())
    for name in ("born", "birthplace"):
        revise(table(range(300)).assign(label=name))
    assert reviewed.verdicts(sheet).added == 30
    assert sum(not each.wrong for each in decided().values()) == right + 30


def test_one_example_that_is_given_a_new_label_renames_nothing(reviewed):
    rows = table(range(300))
    revise(rows.assign(label=["P20", *rows["label"][1:]]))
    reviewed.verdicts(answers(**{(first := reviewed.examples["id"][0]): "P20"}), adjudicate=True)
    assert "is now" not in revise(rows.assign(label=["P27", *rows["label"][1:]]))["advice"] and decided()[first].wrong


def test_an_old_sheet_applies_to_what_is_unchanged_and_loses_nothing(reviewed):
    sheet = truthful(reviewed.suspects(3))
    gone = int(sheet["id"][0][1:-2])
    revise(table(number for number in reversed(range(300)) if number != gone))
    before = len(decided())
    recorded = reviewed.verdicts(write("old.csv", sheet.to_csv(index=False)))
    assert (recorded.added, recorded.set_aside, len(decided())) == (3, 1, before + 2)
    assert all(("read about" in text) == (verdict == "P0") for text, verdict in verdicts_by_text(reviewed).items())
    assert reviewed.verdicts("old.csv").added == 0


def test_an_older_sheet_that_does_not_say_its_version_is_refused(reviewed):
    os.utime(write("plain.csv", "id,verdict\ns0e0,P0\n"), (0, 0))
    revise(table(reversed(range(300))))
    assert "older than the dataset's revision" in run("verdicts", "plain.csv", ok=False).err


def test_predictions_are_not_joined_to_ids_that_have_moved(reviewed):
    expected = reviewed.examples.set_index("text")["prediction"].to_dict()
    write("guesses.csv", reviewed.examples[["id", "prediction"]].to_csv(index=False))
    run("disagreements", "--predictions", "guesses.csv")
    for numbers in (reversed(range(300)), range(300)):
        revise(table(numbers))
        shutil.rmtree("audit/runs")
        run("disagreements", "--predictions", "guesses.csv")
        assert reviewed.examples.set_index("text")["prediction"].to_dict() == expected


@pytest.mark.parametrize("models", [1, 2])
def test_the_database_restores_predictions_that_were_imported_before_two_revisions(reviewed, models):
    for seed in range(models):
        chances = np.random.default_rng(seed).random(300)
        guesses = reviewed.examples[["id", "label"]].assign(P0=chances, P19=1 - chances)
        write(f"models/{seed}.csv", guesses.to_csv(index=False))
    run("disagreements", "--predictions", "models")
    reviewed.verdicts(truthful(reviewed.sample("P19-P0", n=9)))
    revise(table(reversed(range(300))))
    last = table([*range(150, 300), *range(2, 150), 0, 900])
    revise(last.assign(label=last["label"].mask(last.index == 7, "P20")))
    examples, report = reviewed.examples, reviewed.report()
    assert report["categories"][0]["error_rate"]
    Path("restored").mkdir()
    shutil.copy("audit/audit.sqlite", "restored")
    restored = Audit("restored")
    pd.testing.assert_frame_equal(restored.examples, examples)
    shutil.rmtree("restored/runs")
    shutil.move("models", "moved")
    run("disagreements", "next.csv", "--predictions", "moved", "--audit", "restored")
    pd.testing.assert_frame_equal(restored.examples, examples)
    assert all(restored.report()[part] == report[part] for part in ("error_rate", "categories", "scores"))


def test_the_map_leads_both_ways_and_tells_what_is_unchanged():
    audit = Audit().load(table([1, 2, 4, 5]))
    version = Store(audit.folder).dataset.fingerprint
    audit.revise(table([5, 7, 2, 1, 5]).assign(label=["P19", "P19", "P20", "P19", "P19"]))
    store = Store(audit.folder)
    earlier = earlier_examples(store, version)
    assert earlier["row"].tolist() == [3, 2, -1, 0]
    assert unchanged_rows(store, version, earlier.index).tolist() == [3, -1, -1, 0]
    assert earlier_rows(store, version).tolist() == [3, -1, 1, 0, 3]


def test_another_dataset_is_no_revision(reviewed):
    before = Path("audit/audit.sqlite").read_bytes()
    with pytest.raises(AuditorError, match="no revision"):
        reviewed.revise(table(range(500, 510)))
    assert Path("audit/audit.sqlite").read_bytes() == before


ROWS = st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ab")), min_size=1, max_size=8)


@settings(max_examples=25)
@given(ROWS, ROWS)
def test_a_row_is_matched_only_to_its_pair_and_to_its_label_where_that_is_there(old, new):
    tables = (
        contents(table(n for n, _ in rows).assign(label=[each for _, each in rows], id=range(len(rows))))
        for rows in (new, old)
    )
    matched = [(each, new[place]) for each, place in zip(old, places_in(*tables), strict=True) if place >= 0]
    assert all(then[0] == now[0] for then, now in matched)
    assert {then for then, now in matched if then == now} == set(old) & set(new)
    for then, now in matched:
        assert then == now or {each for each in old + new if each[0] == then[0]} == {then, now}


def one_pair(rows, *, has_ids=True):
    """Each row is a label, perhaps with `:reversed`. Other rows keep every label in the dataset."""
    text = "Ann was in Rome"
    own = [row(text, *(("Rome", "Ann") if ":" in each else ("Ann", "Rome")), each.split(":")[0]) for each in rows]
    others = [row(f"Bob was in Oslo {label}", "Bob", "Oslo", label) for label in ("P0", "P19", "P20", "P551")]
    whole = pd.DataFrame(own + others)
    return whole.assign(id=[f"r{at + 1}" for at in range(len(whole))]) if has_ids else whole


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("rejection", ["wrong", "bad-span"])
def test_a_corrected_row_keeps_its_own_verdict_when_another_of_its_pair_is_removed(rejection, has_ids):
    audit = Audit().load(write("first.csv", one_pair(["P19", "P20"], has_ids=has_ids).to_csv(index=False)))
    audit.verdicts(audit.examples[["id"]][:2].assign(verdict=[rejection, "P551"]))
    audit.export("once.csv")
    done = audit.revise("once.csv")
    assert [each["verdict"] for each in done["set_aside_verdicts"]] == [rejection]
    assert audit.examples[["label", "verdict"]].iloc[0].tolist() == ["P551", "P551"]
    assert audit.revise(write("next.csv", pd.read_csv("once.csv")[:-1].to_csv(index=False)))["restored"] == 0
    assert audit.export("twice.csv").changes.empty


@pytest.mark.parametrize("order", [1, -1])
def test_a_row_that_is_corrected_to_the_label_of_a_badly_marked_one_changes_only_once(order):
    audit = Audit().load(write("first.csv", one_pair(["P551", "P20"]).to_csv(index=False)))
    audit.verdicts(answers(r1="bad-span", r2="P551")[::order])
    audit.export("once.csv")
    audit.revise("once.csv")
    assert audit.export("twice.csv").changes.empty


def test_rows_of_one_pair_that_others_relabelled_are_not_matched_by_their_order():
    audit = Audit().load(one_pair(["P19", "P20"], has_ids=False))
    audit.verdicts(answers(s0e0="bad-span"))
    assert audit.revise(one_pair(["P551"], has_ids=False))["set_aside"] == 1 and not decided()


def test_rows_of_one_pair_follow_their_renamed_labels():
    rows = pd.concat([table(range(12)), table(range(12)).assign(label="P20")])
    rows = pd.concat([rows, table([12])]).assign(id=[f"r{at}" for at in range(25)])
    audit = Audit().load(rows)
    audit.verdicts(answers(r0="wrong", r12="label"))
    audit.revise(rows[::-1].replace({"label": {"P19": "born", "P20": "died"}}))
    assert {id: (each.label, each.wrong) for id, each in decided().items()} == {
        "r0": ("born", True),
        "r12": ("died", False),
    }


RELATIONS = ["P19", "P20", "P551", "P19:reversed", "P20:reversed"]


def told(truth, label, manner):
    """A true verdict on a row of `one_pair`. A reversed row sees each relation from the other side."""
    if manner == "yes or no":
        return "label" if label in truth else "wrong"
    if manner != "in full":
        return manner
    seen = [f"{each}:reversed".removesuffix(":reversed" * 2) for each in truth] if ":" in label else truth
    return "|".join(seen) or "P0"


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(RELATIONS), unique=True, max_size=3),
    st.lists(
        st.tuples(st.sampled_from(RELATIONS), st.sampled_from(["in full", "yes or no", "bad-span", ""])),
        min_size=2,
        max_size=4,
    ),
    st.booleans(),
)
def test_an_export_of_an_export_is_the_same_file(tmp_path_factory, truth, rows, has_ids):
    folder, first = tmp_path_factory.mktemp("export"), one_pair([label for label, _ in rows], has_ids=has_ids)
    audit = Audit(folder / "audit").load(write(folder / "first.csv", first.to_csv(index=False)))
    audit.verdicts(audit.examples[["id"]][: len(rows)].assign(verdict=[told(truth, *each) for each in rows]))
    audit.export(folder / "once.csv")
    audit.revise(folder / "once.csv")
    audit.export(folder / "twice.csv")
    assert (folder / "twice.csv").read_text() == (folder / "once.csv").read_text()
