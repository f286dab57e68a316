"""The review page, in real Chromium."""

import json
import mimetypes
import re
from contextlib import ExitStack
from functools import cache
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest
from helpers import answers, decided, free_port, row, run, stored_verdicts, truthfully, write
from playwright.sync_api import expect
from reviewing import Client, Tab, causes_audit, command, document_audit, said, small_audit

from auditor import Audit
from auditor.corpus.examples import Directed
from auditor.review.policy import CONFLICT
from auditor.store.ledger import Judgement

HOSTILE = "=1+1 <script>document.title='ran'</script> {tail} 100% | Ulm & <b>Germany</b>"
WINDOW = {"width": 1366, "height": 640}
PISA = "Pisa lies in Italy."
FITS = "() => [document.documentElement, main].every((part) => part.scrollHeight <= part.clientHeight)"


@pytest.fixture(scope="module")
def profiles(browser):
    with browser.new_context(viewport=WINDOW) as first, browser.new_context(viewport=WINDOW) as second:
        yield first, second


@pytest.fixture
def new_browser(profiles):
    """Gives each of two people's browsers. What they store, but for the name, is by audit."""
    yield iter(profiles).__next__
    for profile in profiles:
        profile.clear_cookies()
        for page in profile.pages:
            page.close()


@pytest.fixture
def serve():
    """An audit's one server."""
    with ExitStack() as stack:
        yield cache(lambda audit: stack.enter_context(audit.review()))


@pytest.fixture
def visit(new_browser, serve):
    return lambda audit, name="Ann": Tab(new_browser(), serve(audit).url, name)


@pytest.fixture
def sampled(audit):
    audit.estimate_sample(20)
    return audit


def exported(audit):
    audit.export("corrected.csv")
    table = pd.read_csv("corrected.csv")
    return [(each.text[each.head_start : each.head_end], each.label) for each in table.itertuples()]


def released_facts(audit):
    audit.export("fixed.json")
    [document] = json.loads(Path("fixed.json").read_text())
    return {(each["h"], each["r"], each["t"]) for each in document["labels"]}


def test_a_category_is_reviewed_blind_with_one_claim_first(audit, visit, monkeypatch):
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")  # as the Windows registry may have it
    audit.sample("P0-P17", n=4)
    tab = visit(audit)
    for number, keys in enumerate(["y", "y", "nn", "n0"]):
        expect(tab["#count"]).to_contain_text(f"{number} of 4")
        expect(tab["#evidence"]).to_be_empty()
        expect(tab["#claim"]).to_contain_text("is in the country")
        expect(tab[".option"]).to_have_count(0)
        tab.press(*keys)
    assert [holds for _, holds in said()] == 2 * ["P17"] + 2 * ["P0"]
    assert {each.through for each in stored_verdicts()} == {("category",)}
    expect(tab["#panel"]).to_contain_text("nothing is left")
    tab.press("Enter")
    expect(tab["#evidence"]).to_contain_text("Labelled")
    expect(tab["#count"]).to_contain_text("0 reviewed by you")


def test_a_no_offers_a_few_alternatives_and_the_reverse_swaps_the_entities(visit):
    audit = small_audit(row(PISA, "Italy", "Pisa", "P17"), row("Ann was born in Ulm.", "Ann", "Ulm", "P19"))
    tab = visit(audit)
    while tab.has_question:
        if tab.example == "e1":
            tab.press("y")
            continue
        tab.press("n")
        assert not decided().get("e0") or decided()["e0"].wrong
        expect(tab["[data-relation='P17:reversed']"]).to_contain_text("Pisa is in the country Italy")
        tab.press(tab.key_for("P17:reversed"), "n", "o")
        expect(tab["#saved"]).to_contain_text("You have chosen one")
        tab.press("Enter")
    assert exported(audit) == [("Pisa", "P17"), ("Ann", "P19")]


def test_a_relation_that_no_label_gives_is_named_as_new(visit):
    audit = small_audit(*(row(PISA + end, "Pisa", "Italy", "P17") for end in " !"))
    tab = visit(audit)
    for text in ("new: zone of", "zone of"):
        shown = tab["#question"].get_attribute("data-example")
        tab.type("/", text)
        expect(tab["#results .option"].first).to_contain_text("Pisa is a zone of Italy")
        tab.press("Enter")
        expect(tab["[aria-pressed=true]"]).to_have_count(1)
        tab.press("Enter")
        expect(tab[f"#question[data-example='{shown}']:visible"]).to_have_count(0)
    assert exported(audit) == [("Pisa", "zone_of")] * 2


def test_search_knows_aliases_and_directions_and_says_when_nothing_matches(visit):
    tab = visit(small_audit(*(row(PISA + end, "Pisa", "Italy", "P17") for end in " !")))
    tab.type("/", "born")
    expect(tab["#results .option"].first).to_contain_text("place of birth")
    tab["#search"].fill("P99999999")
    expect(tab["#results"]).to_contain_text("No relation matches")
    tab.press("Enter", "Escape")
    expect(tab["[aria-pressed=true]"]).to_have_count(0)
    for text, keys in (("P150:reversed", []), ("wife", []), ("died in", ["ArrowDown"]), ("P17", [])):
        tab.type("/", text)
        expect(tab["#results .option"].first).to_be_visible()
        tab.press(*keys, "Enter")
        expect(tab["#main"]).to_be_focused()
    expect(tab["#options [data-relation=P17]"]).to_have_count(1)
    tab.press("Enter")
    assert set(said()[0][1:]) == {"P26", "P150:reversed", "P20:reversed", "P17"}


def test_a_reverse_pair_that_is_an_example_is_judged_on_its_own(visit):
    audit = small_audit(row(PISA, "Italy", "Pisa", "P17"), row(PISA, "Pisa", "Italy", "P0"))
    tab = visit(audit)
    if tab.example == "e1":
        tab.press("r")
    tab.type("/", "P17:reversed")
    expect(tab["#results"]).to_contain_text("The reverse pair is judged on its own")
    tab.press("Enter")
    tab["#search"].fill("P19:reversed")  # P190 has no direction, and must not stand in for it
    tab.press("Enter")
    expect(tab["[data-relation$=reversed], [aria-pressed=true]"]).to_have_count(0)
    tab.press("Escape", "r")
    expect(tab["#claim"]).to_contain_text("Pisa is in the country Italy")
    tab.press("y")
    tab.reload()
    assert tab.example == "e0"
    tab.press("n", "n")
    assert exported(audit) == [("Italy", "P0"), ("Pisa", "P17")]


def test_a_guessed_direction_is_confirmed_first_so_that_a_reversed_label_is_wrong(visit):
    tab = visit(audit := causes_audit())
    expect(tab["#wording-card"]).to_contain_text("right way round")
    tab.press("Escape")
    tab.press("y")
    expect(tab["[data-closes]"]).to_be_focused()
    assert not said()
    tab.press("Enter")
    expect(tab["#claim"]).not_to_contain_text("guessed wording")
    tab.settle()
    tab.press("n", "1", "Enter")
    assert [holds for _, *holds in said()] == [["cause:reversed"]] and len(audit.export("out.csv").changes) == 1


def test_a_guideline_is_written_at_a_question_and_shown_to_every_reviewer(visit):
    audit = small_audit(*(row(f"{town} is in Italy.", town, "Italy", "P17") for town in ("Pisa", "Rome")))
    tab = visit(audit)
    tab.press("e")
    tab["[name=guideline]"].fill("Only <b>today's</b> borders count.")
    tab.press("Escape")
    for each in (tab, visit(audit, "Bob")):
        expect(each["#claim"]).to_contain_text("Only <b>today's</b> borders count.")
    assert audit.relations().set_index("id").loc["P17", "source"] == "bundled"


def test_a_wording_is_corrected_at_a_question_for_every_reviewer(visit):
    audit = causes_audit()
    audit.name_relations(pd.DataFrame({"id": ["cause"], "wording": "{head} causes {tail}"}))
    tab, other = visit(audit), visit(audit, "Bob")
    tab.press("y", "e")
    expect(tab["#wording-card li"]).to_have_count(2)
    tab["[name=wording]"].fill("{head} leads to")
    tab.press("Enter")
    expect(tab["#wording-card .alert"]).to_contain_text("both {head} and {tail}")
    tab["[name=wording]"].fill("{head} leads to {tail}")
    tab.press("Enter", "Escape")
    expect(tab["#claim"]).to_contain_text("leads to")
    tab.settle()
    tab.press("y")

    other.press("n", "n")
    expect(other["#error"]).to_contain_text("NOT SAVED. The wording of cause has just changed")
    expect(other["#claim"]).to_contain_text("leads to")
    assert [holds for _, *holds in said()] == [["cause"], ["cause"]]
    assert exported(audit) == [(cause, "cause") for cause in ("Smoking", "Rain", "Stress", "Frost")]


def test_undo_asks_afresh_after_a_reload_and_history_reopens_any_verdict(sampled, visit):
    tab = visit(sampled)
    first = tab.example
    tab.type("t", "hard one")
    tab.press("Enter")
    tab.choose("P17")
    tab.reload()
    tab.press("z")
    assert tab.example == first and not said()
    expect(tab["#note"]).to_have_value("hard one")
    tab.press("f")
    expect(tab["[aria-pressed=true]"]).to_have_count(0)
    tab.choose("P17")
    tab.press("u", "b")
    waiting = tab.example

    tab.page.keyboard.type("hzz")  # typed ahead, it is a filter
    expect(tab["#history"]).to_contain_text("None of your")
    assert len(said()) == 3
    tab["#history-search"].fill("hard")
    expect(tab[".entry"]).to_have_count(1)
    tab.press("Enter")
    expect(tab["#question"]).to_have_attribute("data-example", first)
    tab.settle()
    tab.press("n", "n")
    assert tab.example == waiting
    assert [(each.judgement.holds[0].label, each.note) for each in decided().history(first)] == [
        ("P17", "hard one"),
        ("P0", "hard one"),
    ]


def test_a_typed_note_outlasts_every_detour(visit):
    audit = document_audit()
    audit.estimate_sample(50)
    tab = visit(audit)
    tab.open(audit.examples.query("label == 'P17'")["id"].item())
    tab.press("u")
    while not tab["#sentence .head, #sentence .tail"].filter(has_text="Galileo").count():
        tab.press("u")
    example = tab.example
    tab.type("t", "a remark")
    tab.press("Enter")
    for detour in (lambda: tab.press("r"), lambda: tab.reopen("unsure"), lambda: tab.pick("Italy", "Pisa")):
        detour()
        assert tab.example != example
        expect(tab["#note"]).to_have_value("")
        tab.press("Escape")
        assert tab.example == example
        expect(tab["#note"]).to_have_value("a remark")
    tab.press("Escape")
    tab.reload()
    tab.press("u", "z")
    tab.reload()
    tab.press("u")
    assert [each.note for each in decided().history(example)] == ["a remark"]


def test_a_note_is_published_as_its_author_last_left_it(sampled, visit):
    tab = visit(sampled)
    example, notes = tab.example, ["a remakr", "a remark", ""]
    sampled.verdicts(answers(**{example: "unsure"}).assign(note="of a colleague"), reviewer="Bob")
    for before, note in pairwise(["", *notes]):
        if before:
            tab.reopen(example)
        expect(tab["#note"]).to_have_value(before)
        tab["#note"].fill(note)
        tab.press("Enter", "u")
        sampled.report("report.html")
        published = re.findall("a rema..|of a colleague", Path("report.html").read_text())
        assert set(published) == {"of a colleague", note} - {""}


def test_a_typed_wording_is_saved_when_it_is_left_and_one_with_a_typo_is_kept(visit):
    tab = visit(causes_audit())
    field = tab["[name=wording]:visible"]
    tab.press("e")
    field.fill("{head} leads to {tial}")
    tab.press("Escape")
    expect(tab["#wording-card .alert"]).to_be_visible()
    field.fill("{head} leads to {tail}")
    tab.press("Escape")
    expect(tab["#claim"]).to_contain_text("leads to")

    tab.go("wording")
    field.fill("{head} brings {tial}")
    tab["#onward"].click()
    expect(tab["#saved"]).to_contain_text("This wording is not saved")
    expect(tab[".card .alert"]).to_contain_text("both {head} and {tail}")
    tab["#onward"].click()
    expect(tab["#claim"]).to_contain_text("leads to")
    tab.reload()
    tab.go("wording")
    expect(field).to_have_value("{head} brings {tial}")


@pytest.mark.parametrize("slip", ["was saved", "never arrived", "arrived unconfirmed"])
def test_an_undo_waits_for_a_server_that_is_down(sampled, visit, slip):
    def fail(route):
        if slip == "arrived unconfirmed" and route.request.url.endswith("verdict"):
            route.fetch()
        route.abort()

    tab = visit(sampled)
    tab.press("u")
    before, example = said(), tab.example
    if slip == "was saved":
        tab.press("b")
    tab.page.route(re.compile("/(verdict|undo)$"), fail)
    if slip != "was saved":
        tab.press("b")
    tab.press("z", "z")
    expect(tab["#error"]).to_contain_text("Your undo is kept")
    tab.page.unroute_all(behavior="wait")
    expect(tab["#saved"]).to_have_text("Undone: An entity is marked wrongly.")
    assert said() == before and tab.example == example


def test_the_rate_follows_an_undo_and_a_key_changes_the_list(audit, visit):
    sheet = audit.estimate_sample(60)
    audit.verdicts(truthfully(sheet[:47]), reviewer="Bob")
    audit.verdicts(truthfully(sheet[:47]), reviewer="Ann")
    tab = visit(audit)
    expect(tab["#rate"]).to_contain_text("after 47")
    tab.press("y", "y")
    expect(tab["#rate"]).to_contain_text("after 47")  # or it would tell whether an answer agreed with the label
    tab.press("z")
    expect(tab["#rate"]).to_contain_text("after 48")
    tab.press("l")
    expect(tab["#evidence"]).to_contain_text("Labelled")


def test_no_rate_is_shown_while_only_second_looks_are_left(audit, visit):
    sheet = truthfully(audit.estimate_sample(65))
    slip = sheet.index[(sheet["label"] == "P0") & (sheet["verdict"] == "P0")][-1]
    audit.verdicts(sheet.drop(slip), reviewer="Ann")
    tab = visit(audit)
    expect(tab["#rate"]).to_contain_text("Provisional")
    while tab.example != sheet["id"][slip]:
        tab.press("u")
    tab.choose("P19")
    expect(tab["#count"]).to_contain_text("65 of 65, and a few again")
    expect(tab["#rate"]).to_be_empty()
    tab.go("release")
    tab.press("1")
    expect(tab["#panel"]).to_contain_text("The estimate is provisional")


def test_a_save_without_a_reply_is_stored_once_whatever_is_pressed(sampled, visit):
    def lose_reply(route):
        route.fetch()
        route.abort()

    tab = visit(sampled)
    example = tab.example
    tab.page.route("**/verdict", lose_reply)
    tab.type("t", "why")
    tab.press("Enter", "u")
    expect(tab["#error"]).to_contain_text("NOT SAVED")
    tab.press("y", "b", "Enter")
    tab.page.unroute_all(behavior="wait")
    tab.reload()
    assert [(each.example, each.judgement.status, each.note) for each in stored_verdicts()] == [
        (example, "unsure", "why")
    ]
    assert tab.example != example


def test_an_unsent_answer_never_replaces_a_newer_one(sampled, visit):
    tab = visit(sampled)
    example = tab.example
    tab.page.route("**/verdict", lambda route: route.abort())
    tab.press("u")
    expect(tab["#error"]).to_contain_text("NOT SAVED")
    assert not said()
    sampled.verdicts(answers(**{example: "label"}), reviewer="Ann")
    tab.page.unroute_all(behavior="wait")
    expect(tab["#error"]).to_contain_text("You have answered this since")
    assert decided()[example].wrong is False and len(said()) == 1


def test_a_killed_server_loses_nothing_and_the_page_says_so(sampled, new_browser):
    port = free_port()
    with command("review", "--port", port, "--reviewer", "Ann") as (_, url):
        tab = Tab(new_browser(), url)
        tab.press("y")
    tab.press("u")
    expect(tab["#error"]).to_contain_text("NOT SAVED")
    expect(tab["#error"]).to_be_in_viewport(ratio=1)
    with sampled.review(port=port):
        expect(tab["#error"]).to_be_hidden()
    assert [(each.reviewer, each.judgement.status) for each in stored_verdicts()] == [
        ("Ann", "decided"),
        ("Ann", "unsure"),
    ]


def test_a_hung_server_is_shown(sampled, visit):
    tab = visit(sampled)
    tab.page.route("**/verdict", lambda route: None)
    tab.page.keyboard.press("y")
    expect(tab["#saved"]).to_have_text("Saving…")
    expect(tab["#error"]).to_contain_text("NOT SAVED")


def test_each_browser_is_asked_once_and_a_reload_keeps_its_list(sampled, new_browser):
    with sampled.review(reviewer="Ann") as server:
        expect(Tab(new_browser(), server.url)["#reviewer"]).to_have_text("Ann")
        tab = Tab(bobs := new_browser(), server.url, "Bob")
        tab.go("suspects")
        tab.reload()
        expect(tab["#lists"]).to_have_value("suspects")
        example = tab.example
        tab.press("y")
        assert Client(server, "BOB").post("next")["last"]["example"] == example
    with sampled.review() as elsewhere:
        expect(Tab(bobs, elsewhere.url)["#reviewer"]).to_have_text("Bob")


def test_a_ruling_is_replaced_only_knowingly_and_is_not_dealt_again(sampled, visit, serve):
    example = sampled.estimate_sample(20)["id"][0]
    for reviewer, verdict in (("Cy", "P17"), ("Di", "P19")):
        sampled.verdicts(answers(**{example: verdict, "s0e0": verdict}), reviewer=reviewer)
    ann, bob = visit(sampled), visit(sampled, "Bob")
    for tab in (ann, bob):
        tab.go("conflicts")
    ann.press("u")
    expect(ann["#count"]).to_contain_text("1 of 2")
    disputed = bob.example
    assert ann.example == disputed and all(each.judgement == CONFLICT for each in decided().values())
    ann.choose("P17")
    bob.choose("P19")
    expect(bob["#error"]).to_contain_text("NOT SAVED. Ann has just ruled")
    expect(bob["#evidence"]).to_contain_text("Ann ruled")
    assert decided()[disputed].ruling.reviewer == "Ann"
    bob.choose("P19")
    bob.press("n", "n")
    assert {each.ruling.reviewer for each in decided().values()} == {"Bob"}
    assert Client(serve(sampled), "Eve", second_opinions=True).next()["id"] != example


def test_quick_changes_of_list_and_quick_keys_answer_nothing_unseen(sampled, visit):
    sampled.verdicts(pd.DataFrame({"id": "s0e0", "verdict": ["P17", "P19"], "reviewer": ["Cy", "Di"]}))
    tab = visit(sampled)
    tab.page.evaluate("""() => {
        for (lists.value of ["suspects", "conflicts"]) lists.dispatchEvent(new Event("change"));
        document.querySelector("nav [href='#estimate-0']").click();
    }""")
    tab.settle()
    tab.page.evaluate("""() => new MutationObserver((_, observer) => {
        observer.disconnect();
        setTimeout(() => main.dispatchEvent(new KeyboardEvent("keydown", {code: "KeyY", bubbles: true})), 100);
    }).observe(sentence, {childList: true})""")
    tab.press("y")
    assert [(each.through, each.adjudicates) for each in stored_verdicts()[2:]] == [(("estimate",), False)]


def test_a_long_sentence_and_ten_options_fit_the_window(visit):
    filler = "The road goes on, and on. " * 150
    tab = visit(small_audit(*(row(f"{filler}{PISA} {number}", "Pisa", "Italy", "P17") for number in range(2))))
    assert tab.page.evaluate(FITS)
    expect(tab["#sentence .head"]).to_be_in_viewport()
    for label in ("P6", "P19", "P20", "P22", "P25", "P27", "P30", "P31"):
        tab.type("/", label)
        tab.press("Enter")
        expect(tab["#options"]).to_contain_text(f"{label} (")
    assert tab[".option kbd"].all_inner_texts()[:10] == list("y123456789")
    assert tab.page.evaluate(FITS)
    expect(tab["#options [data-key=Enter]"]).to_be_in_viewport()


def test_no_option_is_rejected_unseen_and_a_search_shows_its_first_result(visit):
    audit = document_audit([f"P{number}" for number in (6, 17, 19, 20, 22, 25, 26, 27, 30, 31, 35, 36, 37, 39, 40, 50)])
    tab = visit(audit)
    tab.open(audit.examples.query("label == 'P17'")["id"].item())
    tab.type("/", "of")
    expect(tab["#results .option"]).to_have_count(8)
    expect(tab["#results .option"].first).to_be_in_viewport(ratio=0.99)
    tab.press("Escape")
    last = tab["#options .option"].last
    expect(last).not_to_be_in_viewport()
    tab.press("n")
    expect(tab["#saved"]).to_contain_text("There are more choices")
    while not said():
        was_seen = tab.page.evaluate("options.scrollTop + options.clientHeight + 1 >= options.scrollHeight")
        tab.press("n")
    assert was_seen


def test_a_double_click_is_one_click_and_the_menu_shows_its_whole_text(sampled, visit):
    sampled.sample("P0-P17", n=4)
    tab = visit(sampled)
    tab["#options [data-key=n]"].dblclick()
    expect(tab["#options .option"].last).to_be_in_viewport(ratio=0.99)
    assert not tab["[aria-pressed=true]"].count() and not said()
    tab.go("category")
    width = tab["#lists"].bounding_box()["width"]
    tab["#lists"].evaluate("(menu) => menu.style.maxWidth = 'none'")
    assert tab["#lists"].bounding_box()["width"] == width and tab["header"].bounding_box()["height"] < 60


def test_answers_by_habit_are_pointed_out_above_the_question(audit, visit):
    sheet = audit.estimate_sample(80)
    audit.verdicts(sheet[:60].assign(verdict="wrong"), reviewer="Ann")
    tab = visit(audit)
    expect(tab["#habit"]).to_contain_text("given by habit")
    assert tab["#habit"].bounding_box()["y"] < tab["#sentence"].bounding_box()["y"] and tab.page.evaluate(FITS)


def test_where_a_model_differs_is_a_list(audit, visit):
    audit.verdicts(answers(s0e0="label", s1e0="label"), reviewer="Ann")
    audit.verdicts(answers(s0e0="label", s1e0="wrong"), reviewer="llama", source="model")
    tab = visit(audit)
    tab.go("judge")
    assert tab.example == "s1e0"
    expect(tab["#evidence"]).to_contain_text("llama, a model")
    tab.press("u")
    expect(tab["#panel"]).to_contain_text("nothing is left")


def test_a_hostile_sentence_stays_text(visit):
    label = "<b>{tail}</b>"
    tab = visit(
        small_audit(
            *(row(HOSTILE + end, "{tail}", "<b>Germany</b>", "P17") for end in ".!"), row(PISA, "Pisa", "Italy", label)
        )
    )
    tab.open("e0")
    expect(tab["#sentence"]).to_contain_text(HOSTILE)
    expect(tab["#claim"]).to_contain_text("{tail} is in the country <b>Germany</b>")
    tab.type("t", "<b>note</b>")
    tab.press("Enter", "y", "h", "Escape")
    for place in ("read", "wording"):
        tab.go(place)
        expect(tab["#panel"]).to_contain_text(HOSTILE)
        expect(tab["#panel"]).to_contain_text(label)
        assert tab.page.title() != "ran" and not tab["b:text-matches('Germany|note|tail'), main script"].count()


def test_a_triple_shows_its_passage_and_says_which_name_the_text_lacks(visit):
    text = "A report. " + "Nothing happened for years. " * 40 + "Then Ivo Marek came. Some rain fell."
    triples = [["Ivo Marek (banker)", "lives in", "Oslo"], ["Ivo Marek", "saw", "rain"]]
    audit = Audit()
    audit.suspects(dataset=write("triples.jsonl", json.dumps({"text": text, "triples": triples})), entailment_budget=0)
    audit.estimate_sample(2)
    tab = visit(audit)
    tab.open("s0e0")
    expect(tab["#sentence"]).to_have_text("A report. […] Then Ivo Marek came.")
    expect(tab["#sentence .head"]).to_have_text("Ivo Marek")
    expect(tab["#claim"]).to_contain_text("Ivo Marek (banker) lives in Oslo")
    expect(tab["#evidence"]).to_contain_text("“Oslo” is not in the text.")
    tab.press("d")
    expect(tab["#sentence"]).to_have_text(text)
    tab.press("n", "n")
    audit.export("release.jsonl")
    assert json.loads(Path("release.jsonl").read_text())["triples"] == triples[1:]


def test_a_document_shows_its_passage_and_is_whole_before_a_fact_is_rejected(visit):
    audit = document_audit()
    audit.estimate_sample(50)
    tab = visit(audit)
    fact = audit.examples.query("label == 'P17'")["id"].item()
    tab.open(fact)
    expect(tab["#sentence"]).not_to_contain_text("born")
    expect(tab["#sentence .head"]).to_have_text(["Pisa", "Pisa"])
    tab.press("d")
    expect(tab["#sentence"]).to_contain_text("Galileo was born in Pisa")
    expect(tab["#sentence .head"]).to_have_count(3)
    tab.press("d", "n")
    assert not said()
    expect(tab["#sentence"]).to_contain_text("Galileo was born in Pisa")

    tab.pick("Galileo", "Pisa")
    expect(tab[".option"].first).to_contain_text("Galileo")
    tab.choose("P19")
    assert released_facts(audit) == {(0, "P17", 1), (2, "P19", 0)}


@pytest.mark.parametrize(("names", "head", "tail"), [(("Pisa", "Italy"), 0, 1), (("Galileo", "Pisa"), 2, 0)])
def test_adding_a_fact_or_confirming_one_leaves_the_others(visit, names, head, tail):
    audit = document_audit()
    audit.estimate_sample(50)
    tab, facts = visit(audit), {(0, "P17", 1)}
    for relation in ("P131", "P361"):
        tab.pick(*names)
        tab.press("n", "o", "u", "b", "e", "Escape")  # none of these answers for the pair
        expect(tab["#main"]).to_be_focused()
        tab.settle()
        tab.choose(relation)
        facts.add((head, relation, tail))
        assert released_facts(audit) == facts
    assert [each.judgement for each in stored_verdicts()] == [
        Judgement(holds=(Directed(each),)) for each in ("P131", "P361")
    ]
    for key in "yu":
        tab.reopen("P361")
        claim = tab["#claim"].get_attribute("data-relation")
        tab.press(key)
        assert claim != "P361" and released_facts(audit) >= facts - ({(head, claim, tail)} if key == "u" else set())


@pytest.mark.parametrize(("keys", "left"), [(["n", "n"], []), (["y", "Enter"], ["P17", "P131"])])
def test_a_pairs_other_fact_goes_with_no_relation_and_not_for_want_of_a_tick(visit, keys, left):
    audit = document_audit(["P17", "P131"])
    audit.estimate_sample(50)
    tab = visit(audit)
    tab.open(audit.examples.query("label == 'P17'")["id"].item())
    tab.press(keys[0])
    expect(tab["#options [data-relation=P131]"]).to_be_in_viewport()
    tab.press(keys[1])
    assert released_facts(audit) == {(0, each, 1) for each in left}


def test_a_pair_without_a_direction_is_picked_in_either_order(visit):
    audit = Audit().load(Path(__file__).parents[1] / "data" / "cases" / "bc5cdr.PubTator.txt")
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=audit.examples["label"]))
    audit.entail(budget=0)
    tab, opened = visit(audit), set()
    for names in (("Veltrazine", "marrow pallor"), ("marrow pallor", "Veltrazine")):
        tab.open(audit.examples["id"][0])
        tab.pick(*names)
        expect(tab["#error"]).to_be_hidden()
        expect(tab["#finder"]).to_be_visible()
        opened.add(tab.example)
    assert len(opened) == 1


def test_an_audit_without_text_is_refused_with_the_way_out():
    pd.DataFrame({"id": ["a", "b"], "label": "P17", "prediction": "P0"}).to_csv("predictions.csv", index=False)
    run("disagreements", "--predictions", "predictions.csv")
    assert "no sentences" in run("review", ok=False).err
