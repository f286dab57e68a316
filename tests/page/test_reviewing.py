"""The review page's server: its guards, teams, second looks, and what a chosen option means."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import numpy as np
import pandas as pd
import pytest
import requests
from helpers import TRUTH, answers, decided, row, run, stored_verdicts, wait_until, write
from reviewing import CAUSES, Client, causes_audit, document_audit, said, small_audit, written

from auditor import Audit, AuditorError
from auditor.corpus.examples import SPAN_COLUMNS, Directed
from auditor.fixes.stored import Ask, campaign_of
from auditor.relations.relation import filled, turned
from auditor.review.policy import CONFLICT, Decisions
from auditor.review.questions import Questions
from auditor.stats.slips import NOT_ASKED, RIGHT, UNCLEAR, WRONG, needs_another_look
from auditor.store.folder import Store


def test_other_sites_and_host_names_are_refused(audit):
    verdict = {"reviewer": "Ann", "example": "s0e0", "holds": ["P0"]}
    with audit.review() as server:
        for url, sent in ((server.url + "verdict", verdict), (server.url + "release", {"name": "clean.json"})):
            before = len(stored_verdicts())
            for headers in (
                {"Origin": "https://example.org"},
                {"Origin": "http://127.0.0.1:1"},
                {"Host": "example.org"},
                {"Sec-Fetch-Site": "cross-site"},
            ):
                assert requests.post(url, json=sent, headers=headers).status_code in (400, 403)
            assert requests.post(url, data=sent).status_code == 415
            assert "another audit" in requests.post(url, json=sent | {"audit": "other"}).json()["error"]
            assert len(stored_verdicts()) == before and not Path("audit/release").exists()
            assert requests.post(url, json=sent, headers={"Origin": server.url.rstrip("/")}).ok


def test_stop_ends_its_threads_and_open_connections_and_frees_the_port(audit):
    before, server = set(threading.enumerate()), audit.review()
    port = urlsplit(server.url).port
    assert server.url in server._repr_html_() and Client(server, "Ann", "suspects").next()
    with pytest.raises(AuditorError, match="Choose another with --port"):
        audit.review(port=port)
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(b"HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.recv(10_000)
        server.stop()
        assert connection.recv(10_000) == b""
    server.wait()
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
    audit.review(port=port).stop()


def test_two_reviewers_at_once_share_the_work_or_give_second_opinions(audit):
    ids = audit.estimate_sample(20)["id"].tolist()

    def review(name, holds):
        client = Client(server, name, second_opinions=True)
        while question := client.next():
            client.answer(question, holds)

    with audit.review() as server, ThreadPoolExecutor() as pool:
        assert Client(server, "Ann").next()["id"] != Client(server, "Bob").next()["id"]
        list(pool.map(review, ["Ann", "Bob"], ["P0", "P17"]))
    decisions = decided()
    assert all(decisions[id].judgement == CONFLICT for id in ids)


def test_what_other_commands_do_reaches_a_running_page(audit):
    with audit.review() as server:
        client = Client(server, "Ann")
        assert client.next() is None
        first, second = audit.estimate_sample(20)["id"][:2]
        audit.verdicts(answers(**{first: "label"}), reviewer="Ann")
        audit.verdicts(answers(**{second: "label"}), source="model")
        assert client.next()["id"] == second


def test_the_suspects_follow_the_verdicts_and_new_signals(audit):
    def top():
        return audit.suspects(n=1)["id"].iloc[0]

    with audit.review() as server:
        client = Client(server, "Ann", "suspects")
        assert client.next()["id"] == (first := top())
        examples = audit.examples
        backs_first = examples["label"].where(examples["id"] == first, "P19")
        audit.disagreements(predictions=examples[["id"]].assign(prediction=backs_first))
        assert (second := top()) != first
        wait_until(lambda: client.next()["id"] == second)
        audit.verdicts(audit.suspects(n=10).assign(verdict="label"))
        third = top()
        wait_until(lambda: client.next()["id"] == third)


def test_a_sample_asks_again_where_only_another_relation_was_denied(audit):
    sheet = audit.estimate_sample(20)
    example = sheet["id"][sheet["label"] == "P0"].iloc[0]
    audit.verdicts(sheet.assign(verdict=np.where(sheet["id"] == example, "not P17", "label")), reviewer="Ann")
    with audit.review() as server:
        assert Client(server, "Ann").next()["id"] == example


def test_slips_come_round_again_blind_and_do_not_reach_the_rate(audit):
    sheet = audit.estimate_sample(60)
    right = sheet["id"][(sheet["label"] == "P0") & (sheet["id"].map(TRUTH) == "P0")].tolist()
    slips, dealt = {right[0], right[-1]}, []
    with audit.review() as server:
        client = Client(server, "Ann")
        while question := client.next():
            id = question["id"]
            assert not (question["evidence"] or question["note"])
            slipped = id in slips and id not in dealt
            client.answer(question, "P19" if slipped else TRUTH[id], note="why" * slipped)
            dealt.append(id)
    assert [dealt.count(id) for id in slips] == [3, 3] and len(dealt) < 80
    assert 6 < np.diff(np.flatnonzero(np.array(dealt) == right[0])).min() < 20
    assert all(each.wrong == (TRUTH[id] != each.label) for id, each in decided().items())
    assert decided()[right[0]].deciders[0].note == "why"


def test_a_second_look_stays_in_its_own_list_and_a_suspect_keeps_its_reasons(audit):
    sheet = audit.estimate_sample(28)  # too few alike answers to be taken for a habit
    with audit.review() as server:
        client, suspects = Client(server, "Ann"), Client(server, "Ann", "suspects")
        for id, label in sheet[["id", "label"]][:-1].itertuples(index=False):
            client.post("verdict", example=id, queue="estimate-0", holds=[label])
        client.post("verdict", example=sheet["id"].iloc[-1], queue="estimate-0", offered=[sheet["label"].iloc[-1]])
        for _ in range(20):
            assert (question := suspects.next())["queue"] == "suspects"
            last = suspects.answer(question, TRUTH[question["id"]])["last"]
        assert client.next()["id"] == sheet["id"].iloc[-1]
    with audit.review() as server:
        again = Client(server, "Ann", "suspects").post("undo", verdict=last["verdict"])["question"]
    assert again["id"] == question["id"] and again["evidence"][0].partition(". ")[2]


def test_the_history_is_filtered_by_the_words_that_it_shows():
    rows = [row(f"{name}, Italy.", name, "Italy", "P17") for name in ("Pisa", "Rome", "Bari")]
    with small_audit(*rows).review() as server:
        client = Client(server, "Ann")
        client.post("verdict", example="e0", holds=["P19"], offered=["P19"])
        client.post("verdict", example="e1", offered=["P17"])
        client.post("verdict", example="e2", status="bad-span")
        for entry in client.post("history")["entries"]:
            assert client.post("history", search=entry["answer"])["entries"] == [entry]


def test_a_suspect_names_the_relation_that_is_asked_about(audit):
    with audit.review() as server:
        client = Client(server, "Ann", "suspects")
        client.next()
        for example in audit.examples["id"][:40]:
            question = client.post("next", example=example, queue="suspects")["question"]
            assert question["statements"][0]["title"] in question["evidence"][0]


def test_every_example_is_asked_alike_and_no_statement_comes_twice():
    rows = [
        row("Ostia is part of Rome.", "Rome", "Ostia", "P527"),  # reads as P361 in reverse
        row("Prati is part of Rome.", "Prati", "Rome", "P361"),
        row("Rome is in Rome.", "Rome", "Rome", "P131"),  # reads the same both ways
        row("Ulm beat Pisa.", "Ulm", "Pisa", "P0"),
    ]
    with small_audit(*rows, prediction="P361").review() as server:
        client = Client(server, "Ann")
        for number, example in enumerate(rows):
            question = client.post("next", example=f"e{number}")["question"]
            found = client.post("search", example=f"e{number}", search="part")
            for choices in (question["statements"], found):
                names = question["head"], question["tail"]
                texts = [filled(each["wording"], *names[:: -1 if each["reversed"] else 1]) for each in choices]
                assert len(set(texts)) == len(texts) > 1
            assert written(question["statements"][0]) == ("P361" if example["label"] == "P0" else example["label"])
            assert len(question["statements"]) <= 4 and not question["no_settles"]


def test_a_second_look_at_a_check_goes_first_to_whoever_gave_the_first(audit):
    first = audit.fix(reviews=100, seed=0).sheet
    audit.verdicts(first.assign(verdict="label"), reviewer="Ann")
    audit.fix(seed=0)
    store, seen = Store(audit.folder), set(first["id"])
    campaign = campaign_of(store)  # as if the round began with three of these
    again = [Ask(id, Decisions(store).next_look(id), ()) for id in first["id"][:3]]
    # The budget ends here, or the page might draw the next round, whose questions also come before these.
    store.state.put(msgspec.structs.replace(campaign, asks=(*again, *campaign.asks[3:]), budget=campaign.asked))
    sheet = audit.fix_status().sheet
    with audit.review() as server:
        client, dealt = Client(server, "Ben", "fix"), []
        for _ in range(len(sheet)):
            dealt.append((question := client.next())["id"])
            client.answer(question, TRUTH[question["id"]])
    assert dealt == sorted(sheet["id"], key=seen.__contains__) != sheet["id"].tolist()


def test_an_answer_to_one_claim_keeps_what_it_does_not_contradict():
    audit = small_audit(row("Pisa lies in Italy.", "Pisa", "Italy", "P17"), row("C and D.", "C", "D", "P131"))
    with audit.review() as server:

        def answer(claim, holds):
            sent = {"example": "e0", "queue": "fix", "seen": 99, "offered": [claim], "holds": [claim] if holds else []}
            Client(server, "Ann").post("verdict", **sent)
            return sorted(map(str, decided()["e0"].judgement.holds))

        assert answer("P131", True) == ["P131"]
        assert answer("P17", True) == ["P131", "P17"]
        assert answer("P17", False) == ["P131"]


def test_a_claim_that_reads_as_the_label_is_still_the_one_that_a_yes_confirms():
    small_audit(row("Ann fought at Ulm.", "Ann", "Ulm", "P607"), row("Bo ran at Rio.", "Bo", "Rio", "P1344"))
    claim, *others = Questions(Store(Path("audit"))).statements(0, Directed("P1344"))
    assert claim == Directed("P1344") and Directed("P607") not in others


def test_only_rare_and_disputed_answers_get_another_look():
    usual = [[RIGHT, NOT_ASKED, NOT_ASKED]] * 30 + [[WRONG, NOT_ASKED, NOT_ASKED]] * 30
    cases = {
        (0, WRONG, NOT_ASKED, NOT_ASKED): True,
        (1, RIGHT, NOT_ASKED, NOT_ASKED): True,
        (0, UNCLEAR, NOT_ASKED, NOT_ASKED): False,
        (0, WRONG, WRONG, NOT_ASKED): False,
        (0, WRONG, RIGHT, NOT_ASKED): True,
        (0, WRONG, UNCLEAR, NOT_ASKED): True,
        (0, WRONG, RIGHT, WRONG): False,
    }
    table = np.array(list(cases))
    again = needs_another_look(np.r_[[0] * 30, [1] * 30, table[:, 0]], np.r_[usual, table[:, 1:]])
    assert again.tolist() == [False] * 60 + list(cases.values())


@pytest.mark.parametrize(
    ("label", "chosen", "holds"),
    [
        ("P17", "P17", ["P17:reversed"]),
        ("cause", "cause", ["cause:reversed"]),  # the page has a guessed direction confirmed before it asks
        ("P47", "P47", ["P47"]),  # the relation has no direction
        ("P527", "P361", ["P527", "P361:reversed"]),  # the two statements read the same
        ("Cause-Effect(e2,e1)", "Cause-Effect(e1,e2)", ["Cause-Effect(e2,e1)"]),
    ],
)
def test_a_reversed_choice_counts_against_the_label_only_when_it_must(label, chosen, holds):
    small_audit(row("A and B.", "A", "B", label), row("C and D.", "C", "D", chosen))
    questions = Questions(Store(Path("audit")))
    offered = [Directed(option.label) for option in questions.ask(0).options]
    facts = questions.judgement(0, [Directed(chosen, True)], offered)
    assert list(map(str, facts.holds)) == holds and not set(facts.holds) & set(facts.rejected)


@pytest.mark.parametrize(("name", "label"), [("bc5cdr.PubTator.txt", "CID"), ("biored.PubTator", "Bind")])
def test_a_relation_without_a_direction_is_the_same_in_reverse(name, label):
    text = (Path(__file__).parents[1] / "data" / "cases" / name).read_text().replace("Positive_Correlation", "Bind")
    path, releases = write(name, text), []
    for number, verdict in enumerate((label, f"{label}:reversed")):
        audit = Audit(f"audit{number}").load(path)
        fact, unrelated = (
            audit.examples["id"][audit.examples["label"] == each].iloc[0] for each in (label, "no_relation")
        )
        audit.verdicts(answers(**{fact: verdict, unrelated: verdict}), reviewer="Ann")
        assert [decided(audit.folder)[id].wrong for id in (fact, unrelated)] == [False, True]
        releases.append(audit.export(f"{number}.txt").path.read_text())
    assert releases[0] == releases[1] != text


def test_a_symmetric_fact_is_found_and_added_from_either_order_of_its_pair():
    audit = document_audit(["P47"])
    start = audit.examples["id"][0]
    with audit.review() as server:
        client = Client(server, "Ann")
        for pair in (["0", "2"], ["2", "0"]):
            example = client.post("next", example=start, pair=pair)["question"]["id"]
            for typed in ("P47", "P47:reversed"):
                assert written(client.post("search", example=example, search=typed)[0]) == "P47"
            last = client.post("verdict", example=example, holds=["P47"], offered=["P47"])["last"]
            assert audit.export("fixed.json").changes["corrected"].tolist() == ["P47"]
            client.post("undo", verdict=last["verdict"])


def test_search_lends_a_label_the_aliases_of_its_namesake():
    audit = small_audit(row("A and B.", "A", "B", "per:spouse"), row("C and D.", "C", "D", "per:city_of_birth"))
    with audit.review() as server:
        found = [Client(server, "Ann").post("search", search=word, example="e0") for word in ("wife", "born", "P17")]
    born = ["per:city_of_birth", "per:city_of_birth:reversed"]
    assert [list(map(written, choices)) for choices in found] == [["per:spouse"], born, []]


@pytest.mark.parametrize(
    ("wording", "holds"), [("", []), ("{tail} causes {head}", ["cause"]), ("{head} causes {tail}", ["cause:reversed"])]
)
def test_label_studios_answer_against_a_guess_means_what_the_confirmed_wording_says(wording, holds):
    small_audit(*(row(f"{cause} brings {effect}.", effect, cause, "cause") for cause, effect in CAUSES))
    run("sample", "--estimate", "4", "--label-studio", "project")
    tasks = json.loads(Path("project/tasks.json").read_text())
    for task in tasks:
        cause = task["data"]["sentence"][3:].partition("[")[0]
        [true] = [option for option in task["data"]["options"] if option["html"].startswith(cause)]
        assert "guessed wording" in true["html"]
        task["annotations"] = [{"result": [{"from_name": "verdict", "value": {"choices": [true["value"]]}}]}]
    pd.DataFrame({"id": ["cause"], "wording": wording}).to_csv("relations.csv", index=False)
    run("disagreements", "--relations", "relations.csv")
    run("verdicts", write("export.json", tasks))
    assert [held for _, *held in said()] == [holds] * 4


@pytest.mark.parametrize("by_table", [False, True])
def test_answers_under_a_wording_that_is_turned_round_are_kept_and_asked_again(by_table):
    audit = small_audit(*(row(f"{part} is in Rome.", part, "Rome", "P9999") for part in ("Ostia", "Prati", "Monti")))
    audit.name_relations(pd.DataFrame({"id": ["P9999"], "wording": ["{tail} lies in {head}"]}))
    audit.verdicts(answers(e2="P9999:reversed"), reviewer="Bob")  # a sheet names the relation itself
    with audit.review() as server:
        client = Client(server, "Ann")
        client.post("verdict", example="e0", holds=["P9999:reversed"], offered=["P0", "P9999", "P9999:reversed"])
        client.post("verdict", example="e1", holds=[], offered=["P9999"])
        before = [each.judgement for each in stored_verdicts()]

        def history():
            return [each["answer"] for each in client.post("history")["entries"]]

        assert history() == ["Not stated: Rome lies in Prati.", "Ostia lies in Rome."]
        for wording in ("{tail} is found in {head}", "{head} is found in {tail}"):
            if by_table:
                audit.name_relations(pd.DataFrame({"id": ["P9999"], "wording": [wording]}))
            else:
                client.post("wording", label="P9999", wording=wording)
            assert history() == ["Not stated: Rome lies in Prati.", "Ostia lies in Rome."]
        assert list(decided()) == ["e2"] and [each.judgement for each in stored_verdicts()] == before
        assert set(audit.suspects()["id"]) == {"e0", "e1"}
        assert audit.list_verdicts()["standing"].tolist() == ["stands", "wording turned", "wording turned"]
        assert audit.verdicts(audit.list_verdicts()).added == 0
        client.post("earlier-wording", label="P9999")
        assert [decided()[id].wrong for id in ("e0", "e1", "e2")] == [True, True, True]
        client.post("earlier-wording", label="P9999")
    audit.revise(audit.examples[["id", "text", "label", *SPAN_COLUMNS]][::-1])
    assert list(decided()) == ["e2"]
    assert audit.verdicts(answers(e1="wrong"), reviewer="Ann").added == 1


def test_turning_the_wording_of_an_added_fact_leaves_the_pairs_other_facts():
    audit = document_audit()
    fact = audit.examples.query("label == 'P17'")["id"].item()
    with audit.review() as server:
        client = Client(server, "Ann")
        client.post("verdict", example=fact, holds=["P17", "P361"], offered=["P17", "P361"])
        client.post("wording", label="P361", wording=client.post("card", label="P361")["wording"], turn=True)
    assert decided()[fact].judgement.holds == (Directed("P17"),) and decided()[fact].wrong is False


def test_a_label_that_was_confirmed_under_a_guess_stays_confirmed_and_a_no_to_the_guess_does_not_reject_it():
    with causes_audit().review() as server:
        client = Client(server, "Ann")
        guess = client.next()["statements"][0]["wording"]
        client.post("verdict", example="e0", holds=["cause"], offered=["cause"])  # as 0.3 stored either direction
        client.post("verdict", example="e1", holds=[], offered=["cause"])
        client.post("wording", label="cause", wording=turned(guess))
    assert {id: each.wrong for id, each in decided().items()} == {"e0": False}
