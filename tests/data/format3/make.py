"""Makes study.zip. Run it with commit 75929ce of auditor, in an empty folder such as /tmp/study."""

import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
from transformers import BertConfig, BertModel, BertTokenizer

from auditor import Audit
from auditor.page.desk import Desk
from auditor.page.messages import Answer
from auditor.review.queues import Reviewer
from auditor.store.folder import Store

PEOPLE = ["Ilsa", "Tobin", "Marit", "Dario", "Yuna", "Oskar"]
PLACES = ["Norvale", "Kessim", "Averby", "Drossel"]
VERBS = {"P19": "was born in", "P20": "died in", "P551": "lived in", "P0": "read about"}
# How many examples have each label and true relation.
COUNTS = {(label, label): 150 for label in VERBS} | {("P0", "P19"): 260, ("P20", "P0"): 260, ("P551", "P0"): 160}
random = np.random.default_rng(0)


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "auditor", *arguments], check=True, stdout=subprocess.PIPE).stdout


def record(audit, sheet, **options):
    sheet.assign(verdict=sheet["id"].map(truths)).to_csv("filled.csv", index=False)
    audit.verdicts("filled.csv", reviewer="first", **options)


def answer_on_the_page(audit, queue, count):
    desk = Desk(Store(audit.folder))
    for _ in range(count):
        desk.refresh()
        reviewer = Reviewer("second", desk.decisions)
        turn = desk.deal(reviewer, queue).turn
        holds = sorted(set(truths[turn.example].split("|")) - {"P0"})
        asked = {"example": turn.example, "queue": turn.queue, "offered": sorted(relations - {"P0"})}
        desk.record(reviewer, Answer(holds=holds, token=uuid4().hex, seen=max(desk.decisions.verdicts), **asked))
    desk.close()


def finish(audit, **options):
    while (fixing := audit.fix(seed=0, **options)).to_review:
        record(audit, fixing.sheet)
    return [each for each in fixing.settled.batches if each.status == "accepted"]


def keep_results(name, suffix):
    audit = Audit(name)
    Path(f"{name}-status.json").write_bytes(command("fix", "--status", "--json", "--audit", name))
    exported = audit.export(f"{name}-corrected.{suffix}", changes=f"{name}-changes.csv")
    Path(f"{name}-export.json").write_text(json.dumps(exported.as_dict()))
    audit.export(f"{name}-reviewed-only.{suffix}", reviewed_only=True)
    audit.export(f"{name}-patch.json", patch=True)
    Path(f"{name}-report.json").write_text(json.dumps(audit.report()))
    audit.list_verdicts(f"{name}-verdicts.csv")


class EmptyGraph(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"results": {"bindings": []}}')


# `audit` has a finished `fix`, and `open` is the same audit in the middle of a round.
rows = []
for (label, truth), count in COUNTS.items():
    for _ in range(count):
        person, place = str(random.choice(PEOPLE)), str(random.choice(PLACES))
        start = f"{person} {VERBS[truth]} "
        rows.append(
            {"text": f"{start}{place} in {900 + len(rows)}", "label": label, "truth": truth}
            | {"head_start": 0, "head_end": len(person), "tail_start": len(start), "tail_end": len(start + place)}
            | {"head_id": f"Q{1 + PEOPLE.index(person)}", "tail_id": f"Q{11 + PLACES.index(place)}"}
        )
table = pd.DataFrame(rows).sample(frac=1, random_state=0).assign(id=[f"r{at}" for at in range(len(rows))])
truths, relations = table.set_index("id")["truth"], set(VERBS)
table.drop(columns="truth").to_csv("pairs.csv", index=False)
odds = np.exp(random.normal(size=(len(table), 4)) + 6 * pd.get_dummies(table["truth"])[list(VERBS)].to_numpy())
guesses = pd.DataFrame(odds / odds.sum(1, keepdims=True), index=truths.index, columns=list(VERBS))
guesses.round(3).to_csv("predictions.csv")

audit = Audit("audit").load("pairs.csv")
with HTTPServer(("127.0.0.1", 0), EmptyGraph) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for contact in ("first-address@example.org", "second-address@example.org"):
        audit.resolve_types(endpoint=f"http://127.0.0.1:{server.server_port}/", contact=contact, refresh=True)
    server.shutdown()
audit.disagreements(predictions="predictions.csv", entailment_budget=0)
record(audit, audit.estimate_sample(60)[:55].assign(note="seen"))
answer_on_the_page(audit, "estimate-0", 5)
record(audit, audit.sample("P0-P19", n=6)[:4])
answer_on_the_page(audit, "category", 2)
disputed, rejected = audit.suspects(2)["id"]
for reviewer, verdict, options in (
    ("first", "P551:reversed", {}),
    ("second", "label", {}),
    ("third", "P551:reversed", {"adjudicate": True}),
):
    audit.verdicts(pd.DataFrame({"id": [disputed], "verdict": verdict}), reviewer=reviewer, **options)
audit.verdicts(pd.DataFrame({"id": [rejected], "verdict": "wrong"}), reviewer="first")

while not audit.fix(reviews=240, seed=0).settled.promise.changes:
    record(audit, audit.fix(seed=0).sheet)
sheet = audit.fix(seed=0).sheet
record(audit, sheet[: len(sheet) // 2])
answer_on_the_page(audit, "fix", 3)
assert audit.fix(seed=0, output="open-round.csv").to_review
shutil.copytree("audit", "open")
keep_results("open", "csv")

relabellings = [each for each in finish(audit, reviews=320) if each.action == "relabel"]
audit.fix(withdraw=min(relabellings, key=lambda each: each.size).name)
assert {each.action for each in finish(audit)} == {"remove", "relabel"}
keep_results("audit", "csv")

# `docred` has an accepted rule: a town lies in the country that contains it.
documents = []
for number in range(160):
    town, land, person = f"Town{number}", f"Land{number}", f"{PEOPLE[number % 6]}{number}"
    sentences = [f"{town} lies in {land} .".split(), f"{person} was born in {town} .".split()]
    entities = [
        [
            {"name": name, "type": type, "sent_id": at, "pos": [words.index(name), words.index(name) + 1]}
            for at, words in enumerate(sentences)
            if name in words
        ]
        for name, type in ((town, "TOWN"), (land, "LAND"), (person, "PER"))
    ]
    facts = [(1, 0, "P150", 0), (2, 0, "P19", 1), (0, 1, "P17", 0), (0, 1, "P131", 0)]
    facts = facts[: 4 if number % 8 == 0 else 3]
    labels = [{"h": head, "t": tail, "r": label, "evidence": [at]} for head, tail, label, at in facts]
    documents.append({"title": town, "sents": sentences, "vertexSet": entities, "labels": labels})
Path("documents.json").write_text(json.dumps(documents))
docred = Audit("docred").load("documents.json")
examples = docred.examples.set_index("id")
true_facts = {"TOWN LAND": "P17|P131", "LAND TOWN": "P150", "PER TOWN": "P19", "PER LAND": "P27"}
truths = (examples["head_type"] + " " + examples["tail_type"]).map(true_facts).fillna("P0")
relations = {"P17", "P131", "P150", "P19", "P27"}
truths.str.split("|").str[0].rename("prediction").to_csv("docred-predictions.csv")
docred.disagreements(predictions="docred-predictions.csv", entailment_budget=0)
record(docred, docred.estimate_sample(40)[:37])
answer_on_the_page(docred, "estimate-0", 3)
assert any("by rule" in each.name for each in finish(docred, reviews=150))
keep_results("docred", "json")

# `model` is a saved model.
table.drop(columns="truth")[:24].to_csv("training.csv", index=False)
table.drop(columns="truth")[24:64].to_csv("unseen.csv", index=False)
words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(table["text"][:64]).lower().split()))]
BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained("encoder")
sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
BertModel(BertConfig(vocab_size=len(words), max_position_embeddings=32, **sizes)).save_pretrained("encoder")
Audit("none").train("training.csv", "model", encoder="encoder", epochs=20)
loaded = Audit("loaded").load("unseen.csv")
loaded.disagreements(model="model", entailment_budget=0)
loaded.examples[["id", "prediction", "confidence"]].to_csv("model-predictions.csv", index=False)

Path("filled.csv").unlink()
for derived in [*Path().glob("*/signals"), *Path().glob("none"), "encoder", "loaded"]:  # signals are computed anew
    shutil.rmtree(derived)
shutil.make_archive(str(Path(__file__).with_name("study")), "zip", ".")
