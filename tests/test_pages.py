"""The review page, in real Chromium."""

import mimetypes
import subprocess
from contextlib import ExitStack, contextmanager
from functools import cache

import pandas as pd
import pytest
from helpers import BIN, answers, decided, free_port, row, run, stored_verdicts
from playwright.sync_api import expect
from reviewing import Client, Tab, causes_audit, said, small_audit

from auditor.review.policy import CONFLICT

HOSTILE = "=1+1 <script>document.title='ran'</script> {tail} 100% | Ulm & <b>Germany</b>"
WINDOW = {"width": 1280, "height": 720}
PISA = "Pisa lies in Italy."
FITS = "() => [document.documentElement, options].every((part) => part.scrollHeight <= part.clientHeight)"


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


@contextmanager
def command(port):
    arguments = [BIN / "auditor", "review", "--port", str(port), "--reviewer", "Ann"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def exported(audit):
    audit.export("corrected.csv")
    table = pd.read_csv("corrected.csv")
    return [(each.text[each.head_start : each.head_end], each.label) for each in table.itertuples()]


def test_a_category_is_reviewed_blind_and_by_keyboard(audit, visit, monkeypatch):
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")  # as the Windows registry may have it
    audit.sample("P0-P17", n=6)
    tab, keys = visit(audit), set()
    for number in range(6):
        expect(tab["#count"]).to_have_text(f"{number} of 6")
        expect(tab["#evidence"]).to_be_empty()
        keys.add(tab.key_for("P17"))
        tab.press(*([tab.key_for("P17"), "Enter"] if number < 4 else ["0"]))
    assert len(keys) > 1
    assert [holds for _, holds in said()] == 4 * ["P17"] + 2 * ["P0"]
    assert {each.through for each in stored_verdicts()} == {("category",)}
    expect(tab["#finished"]).to_be_visible()
    tab.press("Enter")
    expect(tab["#evidence"]).to_contain_text("Labelled")
    expect(tab["#count"]).to_have_text("0 reviewed by you")


def test_a_searched_relation_can_be_reversed_in_every_way(sampled, visit):
    tab = visit(sampled)
    for text, keys in (("P150:reversed", ["Enter"]), ("wife", ["Enter"]), ("died in", ["Shift+Enter"])):
        tab.type("/", text)
        tab.press(*keys)
        expect(tab["#main"]).to_be_focused()
    tab.type("/", "P131")
    tab.press("Enter")
    tab.press(tab.key_for("P131", shift=True), "Enter")
    assert set(said()[0][1:]) == {"P26", "P150:reversed", "P20:reversed", "P131:reversed"}


def test_search_knows_aliases_and_says_when_nothing_matches(sampled, visit):
    tab = visit(sampled)
    tab.type("/", "born")
    expect(tab["#results .option"].first).to_contain_text("place of birth")
    tab["#search"].fill("P99999999")
    expect(tab["#results"]).to_contain_text("No relation matches")
    tab.press("Enter", "Escape")
    expect(tab["[aria-pressed=true]"]).to_have_count(0)


def test_a_reverse_pair_that_is_listed_comes_next_and_nothing_is_swapped(visit):
    audit = small_audit(row(PISA, "Italy", "Pisa", "P17"), row(PISA, "Pisa", "Italy", "P0"))
    tab = visit(audit)
    if tab.example == "e1":
        tab.press("r")
    tab.press(tab.key_for("P17", shift=True))
    expect(tab["#saved"]).to_contain_text("an example of its own")
    tab.press("Enter")
    assert tab.example == "e1"
    expect(tab["[aria-pressed=true]"]).to_contain_text("Pisa is in the country Italy")
    tab.press("Enter")
    assert exported(audit) == [("Italy", "P0"), ("Pisa", "P17")]


def test_a_guessed_direction_swaps_nothing_and_can_be_corrected(visit):
    audit = causes_audit()
    tab, other = visit(audit), visit(audit, "Bob")
    expect(tab["#options"]).to_contain_text("guessed wording")
    tab.press("Shift+Digit1")
    expect(tab["#typical > div"]).to_have_count(3)
    tab.press("Escape", "Enter")
    other.press("Shift+Digit1", "Escape")

    tab.press("e")
    tab["#wording"].fill("{head} leads to")
    tab.press("Enter")
    expect(tab["#wording-error"]).to_contain_text("both {head} and {tail}")
    tab["#wording"].fill("{head} leads to {tail}")
    tab.press("Enter")
    expect(tab["#options"]).not_to_contain_text("guessed wording")
    tab.press("1", "Enter")

    other.press("Enter")
    expect(other["#error"]).to_contain_text("NOT SAVED. The wording of cause has just changed")
    expect(other["#options"]).to_contain_text("leads to")
    assert [holds for _, *holds in said()] == [["cause"], ["cause"]]
    assert exported(audit) == [(cause, "cause") for cause in ("Smoking", "Rain", "Stress", "Frost")]


def test_turning_a_wording_round_keeps_the_statement_that_was_chosen(visit):
    tab = visit(causes_audit())
    tab.press("Shift+Digit1")
    chosen = tab["[aria-pressed=true] > span"].inner_text()
    tab.press("2")
    expect(tab["#options button:first-child[aria-pressed=true]"]).to_contain_text(chosen)
    tab.press("e")
    tab["#wording-undo"].click()
    expect(tab["#options"]).to_contain_text("guessed wording")
    expect(tab["[aria-pressed=true] > span"]).to_have_text(chosen)


def test_undo_survives_a_reload_and_history_reopens_any_verdict(sampled, visit):
    tab = visit(sampled)
    first = tab.example
    tab.type("t", "hard one")
    tab.press("Enter", tab.key_for("P17"), "Enter")
    tab.reload()
    tab.press("z")
    assert tab.example == first and not said()
    tab.reload()
    expect(tab["#note"]).to_have_value("hard one")
    tab.press("Enter", "u", "b")
    waiting = tab.example

    tab.type("h", "hard")
    expect(tab[".entry"]).to_have_count(1)
    tab.press("Enter")
    expect(tab["#question"]).to_have_attribute("data-example", first)
    tab.press("0")
    assert tab.example == waiting
    assert [(each.facts.holds[0].label, each.note) for each in decided().history(first)] == [
        ("P17", "hard one"),
        ("P0", "hard one"),
    ]


def test_a_save_without_a_reply_is_stored_once_whatever_follows(sampled, visit):
    def lose_reply(route):
        if not to_lose:
            return route.continue_()
        to_lose.pop()
        route.fetch()
        route.abort()

    tab, to_lose = visit(sampled), []
    tab.page.route("**/verdict", lose_reply)
    for retry, holds in (("0", ["P0"]), ("u", []), (None, ["P0"])):
        example = tab.example
        to_lose.append(example)
        tab.press("0")
        expect(tab["#error"]).to_contain_text("NOT SAVED")
        tab.press(retry) if retry else tab.reload()
        assert said() == [(example, *holds)] and tab.example != example
        tab.press("z")
        assert not said()


def test_a_killed_server_loses_nothing_and_the_page_says_so(sampled, new_browser):
    port = free_port()
    with command(port) as url:
        tab = Tab(new_browser(), url)
        tab.press("0")
    tab.press("u")
    expect(tab["#error"]).to_contain_text("NOT SAVED")
    expect(tab["#error"]).to_be_in_viewport(ratio=1)
    with sampled.review(port=port):
        tab.press("Enter")
        expect(tab["#error"]).to_be_hidden()
    assert [(each.reviewer, each.facts.status) for each in stored_verdicts()] == [("Ann", "decided"), ("Ann", "unsure")]


def test_a_hung_server_is_shown(sampled, visit):
    tab = visit(sampled)
    tab.page.route("**/verdict", lambda route: None)
    tab.page.keyboard.press("0")
    expect(tab["#saved"]).to_have_text("Saving…")
    expect(tab["#error"]).to_contain_text("NOT SAVED", timeout=20_000)


def test_each_browser_is_asked_once_and_remembers_its_name_and_list(sampled, new_browser):
    with sampled.review(reviewer="Ann") as server:
        expect(Tab(new_browser(), server.url)["#reviewer"]).to_have_text("Ann")
        tab = Tab(bobs := new_browser(), server.url, "Bob")
        tab.open_list("suspects")
        again = Tab(bobs, server.url)
        expect(again["#queue"]).to_have_value("suspects")
        example = again.example
        again.press("0")
        assert Client(server, "BOB").post("next")["last"]["example"] == example
    with sampled.review() as elsewhere:
        expect(Tab(bobs, elsewhere.url)["#reviewer"]).to_have_text("Bob")


def test_a_ruling_is_replaced_only_knowingly_and_is_not_dealt_again(sampled, visit, serve):
    example = sampled.estimate_sample(20)["id"][0]
    for reviewer, verdict in (("Cy", "P17"), ("Di", "P19")):
        sampled.verdicts(answers(**{example: verdict, "s0e0": verdict}), reviewer=reviewer)
    ann, bob = visit(sampled), visit(sampled, "Bob")
    for tab in (ann, bob):
        tab.open_list("conflicts")
    ann.press("u")
    expect(ann["#count"]).to_have_text("1 of 2")
    disputed = bob.example
    assert ann.example == disputed and all(each.facts == CONFLICT for each in decided().values())
    ann.press(ann.key_for("P17"), "Enter")
    bob.press(bob.key_for("P19"), "Enter")
    expect(bob["#error"]).to_contain_text("NOT SAVED. Ann has just ruled")
    expect(bob["#evidence"]).to_contain_text("Ann ruled")
    assert decided()[disputed].ruling.reviewer == "Ann"
    bob.press("Enter", "0")
    assert {each.ruling.reviewer for each in decided().values()} == {"Bob"}
    assert Client(serve(sampled), "Eve", second_opinions=True).next()["id"] != example


def test_quick_changes_of_list_and_quick_keys_answer_nothing_unseen(sampled, visit):
    sampled.verdicts(pd.DataFrame({"id": "s0e0", "verdict": ["P17", "P19"], "reviewer": ["Cy", "Di"]}))
    tab = visit(sampled)
    tab.page.evaluate("""() => {
        for (queue.value of ["suspects", "conflicts", "estimate-0"]) queue.dispatchEvent(new Event("change"));
    }""")
    tab.settle()
    tab.page.evaluate("""() => new MutationObserver((_, observer) => {
        observer.disconnect();
        setTimeout(() => main.dispatchEvent(new KeyboardEvent("keydown", {code: "Digit0", bubbles: true})), 100);
    }).observe(sentence, {childList: true})""")
    tab.press("0")
    assert [(each.through, each.adjudicates) for each in stored_verdicts()[2:]] == [(("estimate",), False)]

    tab.press("1", "0", "o")
    expect(tab["#saved"]).to_contain_text("You have chosen a relation")
    tab.press("Escape", "o")
    assert len(said()) == 4 and not stored_verdicts()[-1].facts.holds


def test_a_long_sentence_and_ten_options_fit_the_window(visit):
    filler = "The road goes on, and on. " * 150
    tab = visit(small_audit(*(row(f"{filler}{PISA} {number}", "Pisa", "Italy", "P17") for number in range(2))))
    assert tab.page.evaluate(FITS)
    expect(tab["#sentence .head"]).to_be_in_viewport()
    for label in ("P6", "P19", "P20", "P22", "P25", "P27", "P30", "P31", "P35"):
        tab.type("/", label)
        tab.press("Enter")
        expect(tab["#options"]).to_contain_text(f"{label} (")
    assert tab["#options button:first-child kbd"].all_inner_texts() == list("1234567890")
    assert tab.page.evaluate(FITS)


def test_a_round_of_fix_takes_one_key_a_row_and_draws_the_next(visit):
    texts = [f"Town{number} {'lies in' if number % 3 else 'beat'} Italy." for number in range(40)]
    audit = small_audit(*(row(text, text.split()[0], "Italy", "P17") for text in texts))
    first_round = audit.fix(reviews=20, seed=0).sheet
    audit.verdicts(first_round[3:].assign(verdict="unsure"))
    tab = visit(audit)
    expect(tab["#queue"]).to_have_value("fix")
    tab.press("0")
    expect(tab["#saved"]).to_contain_text("y or n")
    for key in "yny":
        expect(tab["#claim"]).to_contain_text("is in the country Italy")
        expect(tab["#evidence"]).to_be_empty()
        tab.press(key)
    assert [decided()[id].wrong for id in first_round["id"][:3]] == [False, True, False]
    assert tab.example in set(audit.fix().sheet["id"]) - set(first_round["id"])
    expect(tab["#count"]).to_have_text(f"{len(first_round)} of 20")


def test_where_a_model_differs_is_a_list(audit, visit):
    audit.verdicts(answers(s0e0="label", s1e0="label"), reviewer="Ann")
    audit.verdicts(answers(s0e0="label", s1e0="wrong"), reviewer="llama", source="model")
    tab = visit(audit)
    tab.open_list("judge")
    assert tab.example == "s1e0"
    expect(tab["#evidence"]).to_contain_text("llama, a model")
    tab.press("u")
    expect(tab["#count"]).to_have_text("1 of 1")


def test_a_hostile_sentence_stays_text(visit):
    tab = visit(small_audit(*(row(HOSTILE + end, "{tail}", "<b>Germany</b>", "P17") for end in ".!")))
    expect(tab["#sentence"]).to_contain_text(HOSTILE)
    expect(tab["#options"]).to_contain_text("{tail} is in the country <b>Germany</b>")
    tab.type("t", "<b>note</b>")
    tab.press("Enter", "1", "Enter", "h", "Escape", "e")
    assert tab.page.title() != "ran" and not tab["b"].count()


def test_an_audit_without_text_is_refused_with_the_way_out():
    pd.DataFrame({"id": ["a", "b"], "label": "P17", "prediction": "P0"}).to_csv("predictions.csv", index=False)
    run("disagreements", "--predictions", "predictions.csv")
    assert "no sentences" in run("review", ok=False).err
