"""The report and the review page, in real Chromium."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
import requests
from helpers import BIN, decided, free_port, row, run, stored_verdicts, truthfully
from playwright.sync_api import expect, sync_playwright

from auditor import Audit
from auditor.review.policy import CONFLICT

HOSTILE = "=1+1 <script>document.title='ran'</script> \\input{x} 100% | Ulm & <b>Germany</b>"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@contextmanager
def serving(port=0):
    with subprocess.Popen(
        [BIN / "auditor", "review", "--port", str(port), "--reviewer", "first"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def opened(browser, url):
    page = browser.new_page()
    page.goto(url)
    expect(page.locator("#sentence")).to_be_visible()
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def key_for(page, label):
    return page.locator(".option button", has_text=f"({label})").locator("kbd").inner_text()


def test_ten_reviews_by_keyboard_reach_table_6(audit, browser):
    audit.sample("P0-P17")
    with serving() as url:
        page, keys = opened(browser, url), set()
        for number in range(10):
            expect(page.locator("#evidence")).to_be_empty()
            keys.add(key_for(page, "P17"))
            press(page, *([key_for(page, "P17"), "Enter"] if number < 7 else ["0"]))
        expect(page.locator("#finished")).to_be_visible()
    assert len(keys) > 1
    page.goto(Path(run("report").out.strip()).resolve().as_uri())
    expect(page.locator("#table6 tr", has_text="P0-P17")).to_contain_text("70.0% (39.7–89.2)")
    expect(page.locator("#table6 tr", has_text="P0-P47")).to_contain_text("unreviewed")


def test_several_reversed_searched_noted_and_undone(audit, browser):
    with serving() as url:
        page = opened(browser, url)
        example = page.locator("#question").get_attribute("data-example")
        press(page, "u", "z")
        expect(page.locator("#question")).to_have_attribute("data-example", example)
        press(page, f"Shift+Digit{key_for(page, 'P17')}", "/")
        page.keyboard.type("place of death")
        press(page, "Enter", "t")
        page.keyboard.type("hard one")
        press(page, "Enter", "Enter")
    assert [(each.example, tuple(map(str, each.facts.holds)), each.note) for each in stored_verdicts()] == [
        (example, ("P17:reversed", "P20"), "hard one")
    ]


def test_a_killed_server_loses_nothing_and_the_page_says_so(audit, browser):
    port = free_port()
    with serving(port) as url:
        page = opened(browser, url)
        press(page, "0", "0")
    press(page, "0")
    expect(page.locator("#error")).to_contain_text("NOT SAVED")
    assert len(stored_verdicts()) == 2
    with serving(port):
        press(page, "0")
        expect(page.locator("#error")).to_be_hidden()
    assert len({each.example for each in stored_verdicts()}) == 3


def test_two_reviewers_at_once_and_their_conflicts(audit):
    ids = audit.estimate_sample(20)["id"].tolist()
    with serving() as url:

        def post(path, reviewer, **fields):
            reply = requests.post(url + path, json={"reviewer": reviewer, "queue": "estimate-0", **fields})
            assert reply.ok, reply.text
            return reply.json()

        def review(reviewer, holds):
            while question := post("next", reviewer, second_opinions=True)["question"]:
                post("verdict", reviewer, example=question["id"], holds=[holds], offered=["P0", "P17"])

        assert post("next", "first")["question"]["id"] != post("next", "second")["question"]["id"]
        with ThreadPoolExecutor() as pool:
            list(pool.map(review, ["first", "second"], ["P0", "P17"]))
        assert sorted(each.example for each in stored_verdicts()) == sorted(2 * ids)
        disputed = post("next", "third", queue="conflicts")["question"]
        assert len(disputed["evidence"]) == 2
        post("verdict", "third", queue="conflicts", example=disputed["id"], holds=["P17"])
    assert sum(each.facts == CONFLICT for each in decided().values()) == 19


def test_other_sites_and_host_names_are_refused(audit):
    verdict = {"reviewer": "first", "example": "s0e0", "holds": ["P0"]}
    with serving() as url:
        for headers in (
            {"Origin": "https://example.org"},
            {"Origin": "http://127.0.0.1:1"},
            {"Host": "example.org"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert requests.post(url + "verdict", json=verdict, headers=headers).status_code in (400, 403)
        assert requests.post(url + "verdict", data=verdict).status_code == 415
        assert not stored_verdicts()
        assert requests.post(url + "verdict", json=verdict, headers={"Origin": url.rstrip("/")}).ok


def test_a_hostile_sentence_stays_text_everywhere(browser):
    audit = Audit().load(
        pd.DataFrame([row(HOSTILE, "Ulm", "<b>Germany</b>", "P0"), row("Pisa, Italy", "Pisa", "Italy", "P17")])
    )
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P17"))
    run("sample", "--output", "sample.csv")
    run("report", "--output", "report.html", "--tables", "tables")
    with serving() as url:
        page = opened(browser, url)
        expect(page.locator("#sentence")).to_have_text(HOSTILE)
        assert page.title() != "ran" and not page.locator("b").count()
    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator("#table7 .sentence")).to_have_text(HOSTILE)
    assert not page.locator("script, b").count()
    assert pd.read_csv("sample.csv")["sentence"][0].startswith("'=")
    assert pd.read_csv("tables/table7.csv")["Sentence"][0].startswith("'=")
    assert r"\textbackslash{}input\{x\} 100\% \textbar{} \textbf{Ulm} \&" in Path("tables/table7.tex").read_text()
    assert "<script" not in Path("tables/table7.md").read_text()


def test_the_report_opens_with_the_estimate_and_loads_nothing(audit, browser):
    audit.verdicts(truthfully(audit.estimate_sample(200)))
    rate = audit.report("report.html")["error_rate"]
    page, loaded = browser.new_page(), []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator(".card strong").first).to_have_text(f"{rate['estimate']:.1%}")
    for part in (
        "table6",
        "table7",
        "table8",
        "mirrors",
        "heatmap",
        "scores",
        "suspects-missing",
        "table1",
        "provenance",
    ):
        expect(page.locator(f"#{part}")).to_be_visible()
    assert len(loaded) == 1
