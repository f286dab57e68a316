"""A sheet asks one claim a row, and yes or no answers just that."""

import json
from pathlib import Path
from unicodedata import normalize

import openpyxl
import pandas as pd
import pytest
from helpers import TRUTH, answers, decided, row, run, stored_verdicts, truthfully, write, yes_or_no
from reviewing import CAUSES, Client, small_audit, written

from auditor import Audit, AuditorError
from auditor.corpus.examples import Directed
from auditor.review.judge.prompts import Prompt
from auditor.review.questions import Questions
from auditor.store.folder import Store
from auditor.store.ledger import Judgement

P0, P17 = Directed("P0"), Directed("P17")


@pytest.fixture
def towns():
    rows = [("Pisa", "Italy", "P17"), ("Lyon", "France", "P0"), ("Ann", "Rome", "P19")]
    pairs = (row(f"{head} and {tail}.", head, tail, label) for head, tail, label in rows)
    return small_audit(*pairs, prediction="P17")


def test_the_claim_is_the_one_that_the_page_asks(audit):
    sheet = audit.estimate_sample(30)
    with audit.review() as server:
        for each in sheet.itertuples():
            shown = Client(server, "Ann").post("next", example=each.id)["question"]
            assert each.asks == written(claim := shown["statements"][0])
            assert each.claim == claim["wording"].format(head=shown["head"], tail=shown["tail"])


@pytest.mark.parametrize("kept", [None, ["id", "verdict"], ["id", "claim", "verdict"]])
def test_no_denies_only_the_claim_and_the_next_sheet_asks_about_the_rest(towns, kept):
    def answer(**verdicts):
        sheet = towns.estimate_sample(3).query("verdict == ''")
        sheet = sheet.assign(verdict=sheet["id"].map(verdicts))
        return towns.verdicts(write("sheet.csv", sheet[kept or sheet.columns].to_csv(index=False)))

    assert answer(e0=" Y", e1="NO", e2="n").unsettled == 1
    assert [decided()[id].wrong for id in ("e0", "e1", "e2")] == [False, None, True]
    assert decided()["e1"].judgement == Judgement(rejected=(P17,))
    assert "Lyon has some relation of this dataset to France." in set(towns.estimate_sample(3)["claim"])
    assert towns.verdicts("sheet.csv").added == 0
    assert answer(e1="yes").revised == 0
    assert decided()["e1"].judgement == Judgement(rejected=(P0, P17))


def test_a_sheet_whose_accents_were_saved_apart_is_read_alike():
    audit = small_audit(row("José left Málaga.", "José", "Málaga", "P0"), row("A, B", "A", "B", "P19"))
    sheet = audit.estimate_sample(2).assign(verdict="yes").drop(columns="asks")
    assert audit.verdicts(write("sheet.csv", normalize("NFD", sheet.to_csv()))).added == 2


def test_a_yes_with_no_known_claim_or_with_two_is_refused(towns):
    assert towns.verdicts(answers(e0="yes")).added == 1
    with pytest.raises(AuditorError, match="no sheet is known to have asked this of e2"):
        towns.verdicts(answers(e2="yes").assign(claim="Ann died in Rome."))
    towns.disagreements(predictions=towns.examples[["id"]].assign(prediction="P19"))
    sheet = towns.estimate_sample(3)
    with pytest.raises(AuditorError, match="sheets have asked several things of e1"):
        towns.verdicts(answers(e1="yes"))
    towns.verdicts(sheet.query("id == 'e1'").assign(verdict="yes"))
    assert decided()["e1"].correction.label == "P19"


def test_labels_that_are_spelt_yes_and_no_answer_the_claim_too():
    rows = [row(f"A{at} and B.", "A", "B", label) for at, label in enumerate(["yes", "yes", "no", "no"])]
    audit = Audit().load(pd.DataFrame(rows).assign(id=list("abcd")), negative="no")
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="yes"))
    audit.entail(budget=0)
    audit.verdicts(audit.estimate_sample(4).sort_values("id").assign(verdict=["yes", "no", "yes", "no"]))
    assert [decided()[id].wrong for id in "abcd"] == [False, True, True, False]


def test_yes_and_no_give_the_error_rate_that_full_answers_give(audit):
    while len(sheet := audit.estimate_sample(200).query("verdict == ''")):
        audit.verdicts(yes_or_no(sheet, TRUTH), reviewer="Ann")
    rate = audit.error_rate()
    while stored_verdicts():
        audit.undo_verdicts()
    while len(sheet := audit.estimate_sample(200).query("verdict == ''")):
        audit.verdicts(truthfully(sheet), reviewer="Ann")
    assert rate | {"kinds": None} == audit.error_rate() | {"kinds": None}


def test_the_sample_shows_no_verdict_and_its_workbook_only_the_question(towns):
    towns.verdicts(answers(e0="P19", e2="label"), reviewer="Ann")
    assert set(towns.estimate_sample(3, output="sample.xlsx")["verdict"]) <= {"recorded: …", ""}
    towns.name_relations(pd.DataFrame({"id": ["P17"], "guideline": "=Only if the sentence says so. " * 3}))
    towns.estimate_sample(3, output="sample.xlsx")
    sheet = (book := openpyxl.load_workbook("sample.xlsx")).active
    shown = {cell.value: cell for cell in sheet[1] if not sheet.column_dimensions[cell.column_letter].hidden}
    assert list(shown) == ["id", "sentence", "claim", "verdict", "note", "guideline"]
    assert shown["guideline"].alignment.wrap_text and sheet.column_dimensions["C"].width > 20
    [choices] = sheet.data_validations.dataValidation
    assert (choices.formula1, str(choices.sqref)) == ('"yes,no,unsure,bad-span"', "D2:D4")
    assert not choices.showErrorMessage
    for cell in sheet["D"][1:]:
        cell.value = "yes"
    book.save("sample.xlsx")
    assert towns.verdicts("sample.xlsx", reviewer="Ben").conflicts == 1


@pytest.mark.parametrize(("typed", "meant"), [("yse", "yes"), ("TRUE", "yes"), ("contry", "P17"), ("lable", "label")])
def test_a_mistyped_verdict_gets_what_was_meant(towns, typed, meant):
    with pytest.raises(AuditorError, match=rf"Did you mean '{meant}'\?\n"):
        towns.verdicts(answers(e0=typed))


@pytest.mark.parametrize("is_recorded_first", [True, False])
def test_a_no_to_a_backwards_wording_is_asked_again_once_that_is_turned(is_recorded_first):
    audit = small_audit(*(row(f"{cause} brings {effect}.", effect, cause, "cause") for cause, effect in CAUSES))
    sheet = audit.estimate_sample(4).assign(verdict="no")
    assert sheet["guideline"].str.contains("guess").all()
    if is_recorded_first:
        audit.verdicts(sheet)
    audit.name_relations(pd.DataFrame({"id": ["cause"], "wording": "{tail} causes {head}"}))
    audit.verdicts(sheet)
    again = audit.estimate_sample(4).query("verdict == ''")
    assert "Rain causes floods." in set(again["claim"]) and len(again) == 4
    audit.verdicts(again.assign(verdict="yes"))
    assert audit.export("out.csv").changes.empty


def test_a_guideline_reaches_every_reviewer_and_the_card_and_leaves_the_wording(towns):
    guideline = "Being in it <b>now</b> counts."
    towns.name_relations(pd.DataFrame({"id": ["P17"], "wording": "{head} lies in {tail}"}))
    towns.name_relations(pd.DataFrame({"id": ["P17"], "guideline": guideline}))
    table = towns.relations("relations.csv").set_index("id")
    assert table.loc["P17", ["wording", "guideline"]].tolist() == ["{head} lies in {tail}", guideline]
    write("relations.csv", Path("relations.csv").read_text().replace("now", "today"))
    assert "not recorded" in run("relations", "--output", "relations.csv", ok=False).err
    sheet = towns.estimate_sample(3, label_studio="studio").set_index("id")
    assert sheet["guideline"].to_dict() == {"e0": guideline, "e1": guideline, "e2": ""}
    assert "Being in it &lt;b&gt;now" in Path("studio/tasks.json").read_text()
    questions = Questions(store := Store(towns.folder))
    asked = json.loads(Prompt.of(store.examples.iloc[0], questions.ask(0), "P0").messages[-1]["content"])
    statements = {asked["statements"][letter]: text for letter, text in asked["guidelines"].items()}
    assert statements == {"Pisa lies in Italy.": guideline, "Italy lies in Pisa.": guideline}
    towns.export("out.csv")
    assert f"| `P17` | `{guideline}` |" in Path("out.csv.card.md").read_text()
