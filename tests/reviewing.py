"""A reviewer at the page, in a browser or by its requests, and small audits to review."""

import pandas as pd
import requests
from helpers import row, stored_verdicts
from playwright.sync_api import expect

from auditor import Audit

CAUSES = [("Smoking", "cancer"), ("Rain", "floods"), ("Stress", "ulcers"), ("Frost", "cracks")]


def small_audit(*rows, prediction=None, folder="audit"):
    """The model agrees with every label unless there is a `prediction`. The error-rate sample has every row."""
    audit = Audit(folder).load(pd.DataFrame(rows).assign(id=[f"e{number}" for number in range(len(rows))]))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=prediction or audit.examples["label"]))
    audit.entail(budget=0)
    audit.estimate_sample(max(2, len(rows)))
    return audit


def causes_audit():
    """Every example is right, and the guess at the label's wording is backwards."""
    return small_audit(*(row(f"{cause} brings {effect}.", cause, effect, "cause") for cause, effect in CAUSES))


def said():
    return [(each.example, *map(str, each.facts.holds)) for each in stored_verdicts()]


class Tab:
    def __init__(self, context, url, name=None):
        self.page, self.errors = context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(url)
        if name:
            self["#name"].fill(name)
            self.page.keyboard.press("Enter")
        self.settle()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def settle(self):
        self.page.wait_for_function("() => document.body.ariaBusy === 'false'")
        assert not self.errors

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def type(self, key, text):
        self.press(key)
        self.page.keyboard.type(text)

    def reload(self):
        self.page.reload()
        self.settle()

    def open_list(self, name):
        self["#queue"].select_option(name)
        self.settle()

    def key_for(self, label, shift=False):
        number = self["#options .option button"].filter(has=self.page.locator("small", has_text=label)).locator("kbd")
        return f"{'Shift+' * shift}Digit{number.inner_text()}"

    @property
    def example(self):
        expect(self["#question"]).to_be_visible()
        return self["#question"].get_attribute("data-example")

    def skip_to(self, example):
        while self.example != example:
            self.press("u")


class Client:
    def __init__(self, server, reviewer, queue="estimate-0", **fields):
        self.url, self.fields = server.url, {"reviewer": reviewer, "queue": queue, **fields}

    def post(self, path, **fields):
        reply = requests.post(self.url + path, json=self.fields | fields)
        assert reply.ok, reply.text
        return reply.json()

    def next(self):
        while (screen := self.post("next"))["preparing"]:
            pass
        return screen["question"]

    def answer(self, question, *holds, **fields):
        offered = ["P0", *(option["label"] for option in question["options"])]
        answer = {"example": question["id"], "queue": question["queue"], "holds": holds, "offered": offered}
        return self.post("verdict", **answer | fields)
