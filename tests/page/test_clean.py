"""`auditor clean` from a file to a release, in real Chromium."""

import re
import signal
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pytest
import requests
from filelock import FileLock
from helpers import TRUTH, decided, free_port, row, run, stored_verdicts, truthfully, wait_until, write, write_corpus
from planted_pairs import fixed_weights
from playwright.sync_api import expect
from reviewing import CAUSES, Client, Tab, causes_audit, command, document_audit, small_audit

from auditor import Audit, AuditorError, Progress
from auditor.corpus.examples import Directed
from auditor.fixes.rounds import AHEAD
from auditor.page.background import Background
from auditor.signals.reading import is_read, rank_roughly
from auditor.signals.stored import ANSWERS
from auditor.store.contents import ReaderChoice
from auditor.store.folder import Store
from auditor.store.ledger import Judgement
from auditor.store.samples import read_samples

READING = "Checking what the sentences state"


@pytest.fixture
def context(browser):
    with browser.new_context(viewport={"width": 1280, "height": 720}) as opened:
        yield opened


def measure(audit, size, truth):
    audit.estimate_sample(size)
    with audit.review() as server:
        client = Client(server, "Ann")
        while question := client.next():
            client.answer(question, truth[question["id"]])


def answer_truly(tab, truth):
    relation = truth[tab.example]
    if tab["#claim"].get_attribute("data-relation") == relation:
        tab.press("y")
    elif relation != "P0":
        tab.choose(relation)
    else:
        tab.press("n")
        if tab["#finder"].is_visible():
            tab.press("n")


def test_a_file_is_scored_behind_the_page_and_an_interrupted_run_goes_on(context):
    write_corpus(sentences=40)
    Audit().load("corpus").entail(budget=0)
    arguments = "clean", "corpus", "--port", free_port(), "--reviewer", "Ann"
    with command(*arguments) as (server, url):
        tab = Tab(context, url)
        expect(tab["#activity"]).to_contain_text("Scoring the labels, part 2")
        expect(tab[".figures"]).to_contain_text("40 sentences")
        expect(tab["#panel > .rows .head"]).to_have_count(5)
        tab.press("Enter")
        expect(tab["nav .done"]).to_have_text(["✓Data"])
        tab["[data-label=P17] [name=wording]"].fill("{head} belongs to {tail}")
        tab["#onward"].click()  # without saving it
        expect(tab["#panel"]).to_contain_text("How much time")
        tab.settle()
        tab.press("1")
        expect(tab["nav [aria-current]"]).to_contain_text("left")
        server.send_signal(signal.SIGINT)
        assert server.wait(120) == 0
    with command(*arguments):
        expect(tab["#question"]).to_be_visible()
        for _ in range(3):
            answer_truly(tab, TRUTH)  # the same tab goes on by itself
    with command("clean", *arguments[2:]) as (_, url):
        expect(Tab(context, url)["#count"]).to_contain_text("Teaching: 3 of")
    assert Audit().relations().set_index("id")["wording"]["P17"] == "{head} belongs to {tail}"
    assert [each.queue for each in stored_verdicts()] == ["fix"] * 3


def test_the_page_follows_the_progress_of_a_real_reading(context):
    audit = small_audit(*(row(f"{name} lies in Italy.", name, "Italy", "P17") for name in ("Pisa", "Rome", "Bari")))
    Store(audit.folder).state.put(ReaderChoice(budget=6))
    has_advanced, was_seen = Event(), Event()

    class Pausing(Progress):
        @contextmanager
        def task(self, description, total=None, done=0):
            def advance(amount):
                if amount and description == READING:
                    has_advanced.set()
                    was_seen.wait(60)

            yield advance

    with Audit(progress=Pausing()).clean(reviewer="Ann") as server:
        client = Client(server, "Ann")
        try:
            wait_until(lambda: not client.post("activity")["failure"] and has_advanced.is_set())
            assert 0 < client.post("activity")["share"] <= 1
            tab = Tab(context, server.url + "#wording")
            expect(tab["#activity"]).to_contain_text(re.compile(rf"{READING}: [1-9]\d*%"))
            tab["[name=wording]"].fill("{head} is half typ")
        finally:
            was_seen.set()
        wait_until(lambda: not client.post("activity")["job"])
        expect(tab["#activity"]).to_be_hidden()
        expect(tab["[name=wording]"]).to_have_value("{head} is half typ")
        assert not client.post("activity")["failure"]


def test_a_file_that_cannot_be_read_gets_its_error_before_any_page():
    result = run("clean", write("pairs.csv", "a,b\n1,2\n"), ok=False)
    assert "pairs.csv" in result.err and not result.out


def test_a_guessed_wording_is_turned_round_and_back_in_the_second_step(context):
    rows = [row(f"{cause} brings {effect}.", cause, effect, "cause") for cause, effect in CAUSES]
    with small_audit(*rows).clean(reviewer="Ann") as server:
        tab = Tab(context, server.url + "#wording")
        said = tab[".said"].first
        expect(said).to_have_text("Rain causes floods.")
        tab["button[name=turn]"].click()
        expect(said).to_have_text("floods causes Rain.")
        tab.settle()
        tab.go("estimate-0")
        expect(tab["#claim"]).not_to_contain_text("guessed")
        tab.go("wording")
        tab["[data-post='/earlier-wording']"].click()
        expect(tab[".card"]).to_contain_text("guessed wording")


def test_the_release_has_the_counts_of_its_card_and_never_leaves_its_folder(audit, context):
    measure(audit, 60, TRUTH)
    original = Path("corpus/sentences.json").read_bytes()
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url)
        expect(tab["nav [aria-current]"]).to_contain_text("Teach")
        tab.press("ArrowRight")
        expect(tab["#panel h2"]).to_contain_text(f"{audit.error_rate()['estimate']:.1%}")
        tab.go("release")
        for name in ("../../corpus/sentences.json", "..", "audit.sqlite", "clean.xlsx"):
            tab["[name=name]"].fill(name)
            tab.press("Enter")
            expect(tab["#panel .alert"]).to_be_visible()
        assert not list(Path("audit/release").glob("*"))
        tab["[name=name]"].fill("clean.json")
        tab.press("Enter")
        counts = audit.export("same.json").as_dict()
        for name in ("examples", "relabelled", "removed", "added"):
            expect(tab["#counts"]).to_contain_text(f"{counts[name]:,} {name}")
        with context.expect_page() as report:
            tab.press("Enter")
        expect(report.value.locator(".headline").first).to_be_visible()
        tab.press("2")
        guesses = audit.export("guessed.json", best_guess=True).as_dict()["grounds"]["guess"]
        expect(tab[".attention"]).to_contain_text(f"{guesses:,} by guess")
    assert Path("audit/release-for-training/clean.json").read_bytes() == Path("guessed.json").read_bytes()
    assert Path("audit/release/clean.json").read_bytes() == Path("same.json").read_bytes() != original
    assert len(pd.read_csv("audit/release/clean.json.changes.csv")) == counts["changes"]
    assert Path("corpus/sentences.json").read_bytes() == original


def test_a_release_is_remembered_and_is_out_of_date_once_an_answer_changes(audit, context):
    measure(audit, 20, TRUTH)
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url + "report")
        expect(tab["#panel h2"]).to_have_text("Write the release")
        tab.press("1")
        written = tab["#panel"].inner_text()
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url)
        expect(tab["#panel"]).to_have_text(written, use_inner_text=True)
        expect(tab["#counts"]).to_contain_text("relabelled")
        with context.expect_page() as report:
            tab.press("Enter")
        expect(report.value.locator(".headline").first).to_be_visible()
        tab.press("2")
        expect(tab["#earlier .tag"]).to_have_text(["up to date"])
        tab.go("estimate-0")
        tab.press("z")
        tab.go("release")
        expect(tab["#panel h2"]).to_have_text("Your release is out of date")
        expect(tab["nav .done[href='#release']"]).to_have_count(0)
        expect(tab["[href='/report']"]).to_be_visible()
        tab.press("1")
        expect(tab["#panel h2"]).to_have_text("Your checked release is written")
        expect(tab["#earlier li"]).to_have_text([re.compile("release-for-training.* out of date")])
        audit.fix(precision=0.8)
        tab.reload()
        expect(tab["#panel h2"]).to_have_text("Your release is out of date")


def test_the_changes_of_single_answers_are_shown_as_the_release_makes_them(audit, context):
    measure(audit, 60, TRUTH)
    changes = audit.export("same.json").changes
    unrelated = (changes["corrected"] == "P0").sum()
    assert 0 < unrelated < len(changes)
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url + "#changes")
        expect(tab["#totals"]).to_contain_text(f"{len(changes)} relabelled. Relabelled as no relation: {unrelated}.")
        expect(tab["#changed li:has(del, ins)"].filter(has_text="Ann answered")).to_have_count(min(25, len(changes)))


@pytest.mark.parametrize(("relation", "missing"), [("P17", "At least 1"), ("P0", "An unknown number of")])
def test_the_noise_of_documents_is_told_in_facts(context, relation, missing):
    audit = document_audit()
    examples = audit.examples
    truth = examples["label"].set_axis(examples["id"])
    truth[truth.eq("P0").idxmax()] = relation
    measure(audit, len(truth), truth)
    with audit.clean(reviewer="Ann") as server:
        expect(Tab(context, server.url + "#estimate-0")["#panel h2"]).to_have_text(
            f"{missing} facts are missing, beside the 1 given"
        )


def test_the_page_never_writes_over_an_input_in_its_own_folder():
    table = pd.DataFrame([row(f"{name} lies in Italy.", name, "Italy", "P17") for name in ("Pisa", "Rome")])
    audit = Audit().load(path := write("audit/release/pairs.csv", table.to_csv(index=False)))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P17"))
    with audit.review() as server:
        assert "is an input" in requests.post(server.url + "release", json={"name": path.name}).json()["error"]


def answer_all(server, place, truth):
    client, asked = Client(server, "Ann", place), []
    while question := client.next():
        client.answer(question, truth[question["id"]])
        asked.append(question["id"])
    return asked


@fixed_weights
def test_one_sample_ends_in_three_figures_and_more_answers_extend_it(context):
    audit, truth = planted_audit(sampled=0)
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url + "#estimate-0")
        expect(tab["#panel h2"]).to_have_text("Teaching comes first")
        tab.press("Enter")
        expect(tab["[data-shortcut='1']"]).to_contain_text("113 answers to teach 37 to measure")
        tab.press("1")
        expect(tab["nav small:visible"]).to_have_text(["113 left", "37 left"])
        taught = answer_all(server, "fix", truth)
        assert len(set(taught)) == len(taught) == 113
        assert not set(taught) & set(answer_all(server, "estimate-0", truth))
        [sample] = read_samples(Store(audit.folder).database)
        assert sample.is_of_fix and len(sample.known_rows) == 113

        tab.go("estimate-0")
        exported = audit.export("same.csv").as_dict()
        figures = audit.error_rate(), exported["error_rate_after"], exported["measured_precision"]
        expect(tab[".rates b"]).to_have_text([f"{each['estimate']:.1%}" for each in figures])
        total = int(tab["#narrower button"].first.get_attribute("value"))
        tab["#narrower button"].first.click()
        assert tab.example
        answer_all(server, "estimate-0", truth)
    assert (audit.error_rate()["seed"], audit.error_rate()["reviewed"]) == (-1, total)


def test_rounds_are_drawn_ahead_while_the_reader_is_busy_and_only_the_list_waits_for_it():
    audit, truth = planted_audit(sampled=0)
    store = Store(audit.folder)
    store.state.put(ReaderChoice(budget=6))
    rank_roughly(store)
    assert not is_read(store)
    # As if another command were reading the rest.
    with FileLock(store.folder / ANSWERS / ".lock"), audit.review() as server:
        client = Client(server, "Ann", "fix")
        client.post("checks", minutes=6)
        client.next()
        first = audit.fix_status().to_review
        for _ in range(first - AHEAD):
            client.answer(question := client.next(), truth[question["id"]])
        wait_until(lambda: audit.fix_status().to_review > AHEAD)
        assert client.post("activity")["job"] and audit.fix_status().sheet["id"].is_unique
        answer_all(server, "fix", truth)
        assert "Go on without waiting" in client.post("next", place="estimate-0")["panel"]
        assert not read_samples(store.database)
        client.post("round")
        assert Client(server, "Ann").next()


def test_where_all_answers_went_to_single_suspects_a_sample_is_offered(audit, context):
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url)
        Client(server, "Ann").post("checks", minutes=1)
        assert len(answer_all(server, "fix", TRUTH)) == 10
        tab.page.goto(server.url)
        tab.settle()
        expect(tab["#panel h2"]).to_have_text("The noise is not measured yet")
        tab["[name=reviews]"].fill("40")
        tab.press("Enter")
        assert tab.example
        answer_all(server, "estimate-0", TRUTH)
        tab.reload()
        expect(tab[".rates th"]).to_have_text(["Wrong labels before", "Wrong labels left after the changes"])


def test_an_audit_that_began_with_a_sample_finishes_it_and_goes_on_to_teach(audit, context):
    audit.verdicts(truthfully(audit.estimate_sample(50)[:20]), reviewer="Ann")
    with Store(audit.folder).database.transaction() as connection:  # as 0.3 shared the time
        connection.execute("INSERT INTO state VALUES ('allowance', ?)", ['{"measuring":50,"fixing":100}'])
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url)
        expect(tab["#count"]).to_contain_text("20 of 50")
        answer_all(server, "estimate-0", TRUTH)
        tab.reload()
        tab.press("Enter", "1")
        assert tab.example
        expect(tab["#count"]).to_contain_text("Teaching: 0 of")


def test_with_no_time_the_best_guess_is_offered_and_explained(audit, context):
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url + "#fix")
        expect(tab["#no-time"]).to_contain_text("Nobody checks it")
        tab.press("0")
        expect(tab["[data-default]"]).to_contain_text("Best guess, for training")
        tab.settle()
        tab.press("Enter")
        expect(tab["#panel h2"]).to_have_text("Your release for training is written")


def test_the_report_of_the_page_leads_back_to_it_and_its_doubted_wordings_are_there(context):
    rows = [row(f"Town{at} lies in Italy.", f"Town{at}", "Italy", "P17") for at in range(120)]
    rare = [row(f"{cause} brings {effect}.", cause, effect, f"brings_{effect}") for cause, effect in CAUSES]
    with small_audit(*rows, *rare).review(reviewer="Ann") as server:
        tab = Tab(context, server.url + "#wording")
        expect(tab[".lead"]).to_contain_text("In doubt: 4")
        expect(tab[".card.wording"]).to_have_count(5)
        Client(server, "Ann").post("release", name="clean.csv")
        report = requests.get(server.url + "report").text
    assert "For 4 labels, that phrase was guessed" in report and "On the page, finish the step Teach" in report
    assert not re.findall(r"auditor (?:fix|review|sample|relations|export --output)\b", report)


def test_a_step_with_nothing_left_to_ask_is_passed(context):
    audit = causes_audit()
    audit.verdicts(audit.estimate_sample(4).assign(verdict="label"), reviewer="Ann")
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url)
        expect(tab["nav [aria-current]"]).to_contain_text("Changes")
        expect(tab["#panel [href='#fix'], #panel [name=reviews]"]).to_have_count(0)
        tab.go("fix")
        expect(tab["#panel h2"]).to_have_text("Every example has been reviewed")
        tab.press("Enter", "Enter")
        expect(tab["nav [aria-current]"]).to_contain_text("Changes")


def test_the_page_says_which_split_is_audited_and_its_advice_audits_another(context):
    for seed, name in enumerate(("train", "dev", "test")):
        write_corpus(sentences=20, seed=seed, name=f"{name}.json")
    audit = Audit().load("corpus")
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P17"))
    with audit.review() as server:
        tab = Tab(context, server.url + "#read")
        for place in ("read", "release"):
            tab.go(place)
            expect(tab["#split"]).to_contain_text("Only the test split is audited and released, and not train or valid")
        assert tab["#split code"].inner_text() == "--split train --audit audit-train"
    assert Audit("audit-train").load("corpus", split="train").overview.dataset.file.endswith("train.json")


def test_a_job_that_failed_says_why_and_can_be_tried_again(audit):
    background, tries = Background(Progress()), []

    def work(store):
        tries.append(store)
        with store.progress.task("Counting", 4) as advance:
            advance(1)
            assert background.activity().share == 0.25
        if len(tries) == 1:
            raise AuditorError("The disk is full.")

    background.start("Scoring", Store(audit.folder), work)
    wait_until(lambda: background.activity().failure == "Scoring has stopped. The disk is full.")
    assert background.due() == {"Scoring"}
    background.retry()
    wait_until(lambda: not background.due())
    background.stop()
    assert len(tries) == 2


def test_the_help_begins_with_what_most_people_need():
    listed = re.findall(r"^  (\w[\w-]*)  ", run("--help").out, re.MULTILINE)
    assert listed[:5] == ["clean", "demo", "resolve-types", "disagreements", "sample"] and len(listed) == 21


def planted_audit(sampled=40):
    """Most of P47 is unsupported, and a third of the pairs without a relation have P19. The model knows."""
    labels = np.repeat(["P0", "P17", "P19", "P47"], [600, 100, 100, 200])
    truth = np.where(np.arange(1000) < 200, "P19", np.where(np.arange(1000) >= 820, "P0", labels))
    verbs = {"P0": "met", "P17": "lies in", "P19": "was born in", "P47": "borders"}
    rows = [
        row(f"Ann{at} {verbs[holds]} Bo{at}.", f"Ann{at}", f"Bo{at}", label, id=f"e{at}")
        for at, (label, holds) in enumerate(zip(labels, truth, strict=True))
    ]
    audit = Audit().load(pd.DataFrame(rows))
    audit.use_probabilities(0.01 + 0.96 * (truth[:, None] == np.array(list(verbs))), list(verbs))
    audit.entail(budget=0)
    truth = pd.Series(truth, audit.examples["id"])
    if sampled:
        measure(audit, sampled, truth)
    return audit, truth


@fixed_weights
def test_checks_go_round_after_round_and_a_batch_can_be_left_out_and_brought_back(context):
    audit, truth = planted_audit()
    measured = len(stored_verdicts())
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url + "#fix")
        tab["input[name=minutes]"].fill("12")
        tab.press("Enter")
        measured += len(answer_all(server, "fix", truth))
        tab.go("estimate-0")
        answers, added = 0, []
        while not any(decided()[each.example].kind == "missing" for each in added):  # one key checks a missing relation
            expect(tab["#evidence"]).to_be_empty()
            answer_truly(tab, truth)
            answers += 1
            expect(tab["nav [aria-current]"]).to_contain_text(f"{30 - answers} left")
            added = [
                each for each in stored_verdicts()[measured:] if each.judgement == Judgement(holds=(Directed("P19"),))
            ]

        tab.press("e")
        tab["#wording-card [name=wording]"].fill("{head} has to do with {tail}")
        tab.press("Enter", "Escape")
        expect(tab["#claim"]).to_contain_text("has to do with")
        answer_all(server, "estimate-0", truth)

        tab.go("changes")
        settled = audit.fix_status().settled
        first = settled.batches[0]
        assert settled.campaign.rounds > 1 and first.status == "accepted"
        expect(tab[".lead"].first).to_contain_text(str(settled.precision))
        tab["#batches summary"].click()
        card = tab[".batch"].filter(has_text=first.name)
        expect(card).to_contain_text(f"{first.size} changes. {first.confirmed} of its {first.checks} checks agreed")
        card.get_by_text("Browse").click()
        expect(tab["#changed"]).to_contain_text(f"of {first.size} examples")
        card.get_by_text("Leave out").click()
        expect(card).to_contain_text("left out")
        tab.settle()
        expect(tab["#advice"]).to_contain_text("Leaving a batch out does not lower")
        expect(tab["#saved"]).to_contain_text("The release will have")
        expect(tab["footer [data-key=z]"]).to_be_hidden()
        tab.press("z")  # as if to bring it back, which must cost no answer
        assert first.name not in set(audit.export("without.csv").changes["by"])
        card.get_by_text("Bring back").click()
        expect(card).to_contain_text("will be made")
        assert audit.fix_status().settled.changes.equals(settled.changes)
    assert settled.reviewed == 120


def test_where_nothing_passes_the_page_says_why_and_offers_the_choice(context):
    audit, truth = planted_audit()
    while (fixing := audit.fix(reviews=100, seed=0)).to_review:
        audit.verdicts(fixing.sheet.assign(verdict=fixing.sheet["id"].map(truth)), reviewer="Ann")
    settled = audit.fix(precision=0.999).settled
    with audit.clean(reviewer="Ann") as server:
        tab = Tab(context, server.url)
        expect(tab["#advice"]).to_contain_text(settled.advice)
        expect(tab[".batch.accepted"]).to_have_count(0)
        tab["#advice [name=precision]"].select_option("0")
        tab["#advice"].get_by_text("Apply").click()
        assert settled.without_promise > 0
        expect(tab[".lead"].first).to_contain_text(f"batches make {settled.without_promise}.")
        tab.settle()
        tab["#advice [name=reviews]"].fill("30")
        tab.press("Enter")
        assert tab.example
        expect(tab["nav [aria-current]"]).to_contain_text("30 left")
