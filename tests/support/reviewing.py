"""A reviewer at the page, in a browser or by its requests, and small audits to review."""

import signal
import subprocess
from contextlib import contextmanager

import pandas as pd
import requests
from helpers import BIN, row, stored_verdicts, write
from playwright.sync_api import expect

from auditor import Audit
from auditor.corpus.examples import Directed

CAUSES = [("Smoking", "cancer"), ("Rain", "floods"), ("Stress", "ulcers"), ("Frost", "cracks")]
LOOKUPS = ("/search", "/history", "/changes")  # the page waits for these without being busy
NEXT_FRAME = "() => new Promise(requestAnimationFrame)"


def small_audit(*rows, prediction=None, folder="audit"):
    """The model agrees with every label unless there is a `prediction`. The error-rate sample has every row."""
    audit = Audit(folder).load(pd.DataFrame(rows).assign(id=[f"e{number}" for number in range(len(rows))]))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=prediction or audit.examples["label"]))
    audit.entail(budget=0)
    audit.estimate_sample(max(2, len(rows)))
    return audit


def causes_audit():
    """Every example is right, and the label's wording is a guess."""
    return small_audit(*(row(f"{cause} brings {effect}.", cause, effect, "cause") for cause, effect in CAUSES))


def document_audit(relations=("P17",)):
    """The `relations` are those of Pisa and Italy."""
    sentences = ["Pisa lies in Italy , and Pisa is old .", "It has a tower .", "Galileo was born in Pisa ."]
    entities = {"Pisa": [(0, 0), (0, 6), (2, 4)], "Italy": [(0, 3)], "Galileo": [(2, 0)]}
    document = {
        "title": "Pisa",
        "sents": [each.split() for each in sentences],
        "vertexSet": [
            [{"name": name, "sent_id": sentence, "pos": [word, word + 1], "type": "LOC"} for sentence, word in places]
            for name, places in entities.items()
        ],
        "labels": [{"h": 0, "t": 1, "r": each, "evidence": [0]} for each in relations],
    }
    audit = Audit().load(write("documents.json", [document]))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=audit.examples["label"]))
    audit.entail(budget=0)
    return audit


def said():
    return [(each.example, *map(str, each.judgement.holds)) for each in stored_verdicts()]


@contextmanager
def command(*arguments):
    """The process and its address. It is killed at the end, as by a crash."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job passes on that it ignores this
    with subprocess.Popen([BIN / "auditor", *map(str, arguments)], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.kill()


class Tab:
    def __init__(self, context, url, name=None):
        self.page, self.errors, self.lookups = context.new_page(), [], set()
        self.page.set_default_timeout(120_000)
        self.page.on("request", lambda request: request.url.endswith(LOOKUPS) and self.lookups.add(request))
        for end in ("requestfinished", "requestfailed"):
            self.page.on(end, lambda request: self.lookups.discard(request))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        # Interception takes a moment to begin, so a test's first route could miss the request that follows it.
        self.page.route("**/never-asked-for", lambda route: route.abort())
        self.page.goto(url)
        if name:
            self["#name"].fill(name)
            self.page.keyboard.press("Enter")
        self.settle()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def settle(self):
        self.page.evaluate(NEXT_FRAME)  # only then is the page told that a dialog has closed
        self.page.wait_for_function("() => document.body.ariaBusy === 'false'")
        while self.lookups:
            self.page.evaluate(NEXT_FRAME)
        assert not self.errors

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def type(self, key, text):
        self.press(key)
        self.page.keyboard.type(text)
        self.settle()

    def reload(self):
        self.page.reload()
        self.settle()

    def go(self, place):
        self.page.evaluate("(place) => location.hash = place", place)
        expect(
            self[f"nav [href='#{place}'][aria-current], #lists.current:has([value='{place}']:checked)"]
        ).to_be_visible()
        self.settle()

    def open(self, example):
        """As if its list had dealt it."""

        def ask_for_it(route):
            route.continue_(post_data={**route.request.post_data_json, "example": example})

        self.page.route("**/next", ask_for_it, times=1)
        self.reload()
        assert self.example == example

    def reopen(self, words):
        """The newest answer that the history finds by them."""
        self.press("h")
        self["#history-search"].fill(words)
        self.page.keyboard.press("Enter")
        expect(self["#saved"]).to_contain_text("Esc leaves it as it is")
        self.settle()

    def pick(self, *names):
        """The two entities of a fact to add."""
        self.press("a")
        for name in names:
            self["#sentence button"].filter(has_text=name).first.click()
        self.settle()

    def key_for(self, relation):
        return self[f"#options [data-relation='{relation}'] kbd"].inner_text()

    def choose(self, *relations):
        """In the full question, by search where one is not listed."""
        self.press("f")
        for relation in relations:
            if self[f"#options [data-relation='{relation}']"].count():
                self.press(self.key_for(relation))
            else:
                self.type("/", relation)
                self.press("Enter")
                expect(self[f"#options [data-relation='{relation}']"]).to_be_visible()
        self.press("Enter")

    @property
    def example(self):
        expect(self["#question"]).to_be_visible()
        self.settle()
        return self["#question"].get_attribute("data-example")

    @property
    def has_question(self):
        expect(self["#panel"].get_by_text("Getting the questions ready")).to_be_hidden()
        self.settle()
        return self["#question"].is_visible()


class Client:
    def __init__(self, server, reviewer, place="estimate-0", **fields):
        self.url, self.fields = server.url, {"reviewer": reviewer, "place": place, **fields}

    def post(self, path, **fields):
        reply = requests.post(self.url + path, json=self.fields | fields)
        assert reply.ok, reply.text
        return reply.json()

    def next(self):
        while (screen := self.post("next"))["preparing"]:
            assert not self.post("activity")["failure"]
        return screen["question"]

    def answer(self, question, *holds, **fields):
        offered = ["P0", *map(written, question["statements"])]
        answer = {"example": question["id"], "holds": holds, "offered": offered}
        return self.post("verdict", queue=question["queue"], seen=question["seen"], **answer | fields)


def written(choice):
    return str(Directed(choice["label"], choice["reversed"]))
