"""Makes study.zip. Run it with commit 8fc3a4e of auditor, in an empty folder such as /tmp/study."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from auditor import Audit
from auditor.page.desk import Desk
from auditor.page.messages import Answer
from auditor.review.queues import Reviewer
from auditor.store.folder import Store

PEOPLE = ["Ilsa", "Tobin", "Marit", "Dario", "Yuna", "Oskar"]
PLACES = ["Norvale", "Kessim", "Averby", "Drossel"]
VERBS = {"P19": "was born in", "P20": "died in", "P551": "lived in", "P0": "read about"}
# How many examples have each label and true relation.
COUNTS = {(label, label): 150 for label in VERBS} | {("P0", "P19"): 220, ("P20", "P0"): 220, ("P551", "P20"): 40}
random = np.random.default_rng(0)

rows = []
for (label, truth), count in COUNTS.items():
    for _ in range(count):
        person, place = str(random.choice(PEOPLE)), str(random.choice(PLACES))
        start = f"{person} {VERBS[truth]} "
        rows.append(
            {"text": f"{start}{place} in {900 + len(rows)}", "label": label, "truth": truth}
            | {"head_start": 0, "head_end": len(person), "tail_start": len(start), "tail_end": len(start + place)}
        )
table = pd.DataFrame(rows).sample(frac=1, random_state=0).assign(id=[f"r{at}" for at in range(len(rows))])
truths = table.set_index("id")["truth"]
first = table.drop(columns="truth")
first.to_csv("first.csv", index=False)
odds = np.exp(random.normal(size=(len(table), 4)) + 6 * pd.get_dummies(table["truth"])[list(VERBS)].to_numpy())
guesses = pd.DataFrame(odds / odds.sum(1, keepdims=True), index=truths.index, columns=list(VERBS))
guesses.round(3).to_csv("predictions.csv")


def record(audit, sheet, **options):
    sheet.assign(verdict=sheet["id"].map(truths)).to_csv("filled.csv", index=False)
    audit.verdicts("filled.csv", reviewer="first", **options)


def answer_on_the_page(audit, queue, count):
    desk = Desk(Store(audit.folder))
    for _ in range(count):
        desk.refresh()
        reviewer = Reviewer("second", desk.decisions)
        turn = desk.deal(reviewer, queue).turn
        holds = sorted({truths[turn.example]} - {"P0"})
        asked = {"example": turn.example, "queue": turn.queue, "offered": ["P19", "P20", "P551"]}
        desk.record(reviewer, Answer(reviewer="second", holds=holds, **asked))
    desk.close()


def keep_results(audit, name):
    Path(f"{name}-report.json").write_text(json.dumps(audit.report()))
    audit.list_verdicts(f"{name}-verdicts.csv")


audit = Audit("audit").load("first.csv")
audit.disagreements(predictions="predictions.csv", entailment_budget=0)
estimate = audit.estimate_sample(60)
record(audit, estimate[:55].assign(note="seen"))
answer_on_the_page(audit, "estimate-0", 5)
record(audit, audit.sample("P0-P19", n=6)[:4])
answer_on_the_page(audit, "category", 2)
disputed, edited = audit.suspects(2)["id"]
for reviewer, verdict, options in (
    ("first", "P551:reversed", {}),
    ("second", "label", {}),
    ("third", "P551:reversed", {"adjudicate": True}),
):
    audit.verdicts(pd.DataFrame({"id": [disputed], "verdict": verdict}), reviewer=reviewer, **options)
audit.verdicts(pd.DataFrame({"id": [edited], "verdict": "wrong"}), reviewer="first")
record(audit, audit.fix(reviews=200, seed=0).sheet)

second = first[::-1].assign(text=first["text"].mask(first["id"] == edited, first["text"] + "!"))
second.to_csv("second.csv", index=False)
audit.revise("second.csv")
record(audit, audit.estimate_sample(61).query("verdict == ''"))

audit.fix(seed=0, output="open-round.csv")
shutil.copytree("audit", "open")
answer_on_the_page(audit, "fix", 3)
while (fixing := audit.fix(seed=0)).to_review:
    record(audit, fixing.sheet)
smallest = min((each for each in fixing.settled.batches if each.status == "accepted"), key=lambda each: each.size)
fixing = audit.fix(withdraw=smallest.name, seed=0)
while (fixing := audit.fix(seed=0)).to_review:
    record(audit, fixing.sheet)
assert {"accepted", "withdrawn"} <= {each.status for each in fixing.settled.batches}
Path("batches.json").write_bytes(msgspec.json.encode(fixing.settled.batches))
audit.export("corrected.csv", changes="changes.csv", drop_rejected=True)
audit.export("patch.json", patch=True, drop_rejected=True)
keep_results(audit, "audit")

documents = []
for number, person in enumerate(PEOPLE):
    born, died, read = np.roll(PLACES, number)[:3].tolist()
    sentences = [f"{person} was born in {born} .", f"{person} died in {died} .", f"Nobody there knew {read} ."]
    places = [[(person, 0, 0), (person, 1, 0)], [(born, 0, 4)], [(died, 1, 3)], [(read, 2, 3)]]
    entities = [
        [
            {"name": name, "sent_id": sentence, "pos": [at, at + 1], "type": "PER" if name == person else "LOC"}
            for name, sentence, at in mentions
        ]
        for mentions in places
    ]
    # The second fact is wrong or missing, and the third crosses sentences.
    facts = [("P19", 1, [0]), ("P551", 2, [1]), ("P27", 3, [0, 2])][:: 1 + number % 2]
    labels = [{"r": label, "h": 0, "t": tail, "evidence": evidence} for label, tail, evidence in facts]
    documents.append({"title": person, "sents": list(map(str.split, sentences)), "vertexSet": entities})
    documents[-1]["labels"] = labels
Path("documents.json").write_text(json.dumps(documents))
docred = Audit("docred").load("documents.json")
examples = docred.examples.set_index("id")
truths = pd.Series(np.where(examples["text"].str.contains("died"), "P20", "P19"), examples.index)
truths = truths.mask(examples["head_type"] != "PER", "P0")
truths.rename("prediction").to_csv("docred-predictions.csv")
docred.disagreements(predictions="docred-predictions.csv", entailment_budget=0)
record(docred, docred.estimate_sample(len(examples)))
docred.export("documents-corrected.json", changes="docred-changes.csv")
keep_results(docred, "docred")

Path("filled.csv").unlink()
for derived in Path().glob("*/signals"):  # other code computes them anew
    shutil.rmtree(derived)
shutil.make_archive(str(Path(__file__).with_name("study")), "zip", ".")
