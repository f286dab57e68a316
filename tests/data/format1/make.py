"""Makes study.zip. Run it with commit f016fd1 of auditor, in an empty folder such as /srv/study."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from transformers import BertConfig, BertModel, BertTokenizer

from auditor import Audit

PEOPLE = ["Ilsa", "Tobin", "Marit", "Dario", "Yuna", "Oskar"]
PLACES = ["Norvale", "Kessim", "Averby", "Drossel"]
VERBS = {"P19": "was born in", "P20": "died in", "P0": "read about"}

rows = [
    {"id": f"r{a}{b}{label}", "text": (text := f"{person} {verb} {place}"), "label": label}
    | {"head_start": 0, "head_end": len(person), "tail_start": len(text) - len(place), "tail_end": len(text)}
    | {"head_id": f"Q{a + 1}", "tail_id": f"Q{b + 11}"}
    for a, person in enumerate(PEOPLE)
    for b, place in enumerate(PLACES)
    for label, verb in VERBS.items()
]
table = pd.DataFrame(rows)
table[:60].to_csv("pairs.csv", index=False)
table[60:].to_csv("other.csv", index=False)
guesses = table[:60].assign(
    prediction=["P19" if at % 9 == 2 else label for at, label in enumerate(table["label"][:60])]
)
guesses[["id", "label", "prediction"]].to_csv("predictions.csv", index=False)
Path("types.csv").write_text("entity,type\nQ1,human\nQ11,town\n")
Path("relations.csv").write_text("id,name,wording\nP20,last place,{head} passed away in {tail}\n")

audit = Audit("audit").load("pairs.csv")
audit.resolve_types(file="types.csv")
audit.name_relations("relations.csv")
audit.disagreements(predictions="predictions.csv")
audit.entail(budget=0)
audit.verdicts(audit.sample("P0-P19", n=4).assign(verdict=["prediction"] * 3 + ["label"]), reviewer="first")
sample = audit.estimate_sample(20)
audit.verdicts(sample.assign(verdict=["label"] * 16 + ["wrong"] * 3 + ["unsure"], note="seen"), reviewer="first")
for reviewer, verdict, options in (
    ("first", "P20:reversed", {}),
    ("second", "label", {}),
    ("third", "P20:reversed", {"adjudicate": True}),
):
    audit.verdicts(pd.DataFrame({"id": ["r43P19"], "verdict": verdict}), reviewer=reviewer, **options)
audit.suspects(3).assign(verdict="wrong", note="typed later").to_csv("sheet.csv", index=False)
audit.export("corrected.csv")
audit.export("patch.json", patch=True)
Path("report.json").write_text(json.dumps(audit.report()))

bare = Audit("bare")
bare.disagreements(predictions="predictions.csv")
bare.verdicts(bare.estimate_sample(10).assign(verdict="label"), reviewer="first")

words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(table["text"]).lower().split()))]
BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained("encoder")
sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
BertModel(BertConfig(vocab_size=len(words), max_position_embeddings=32, **sizes)).save_pretrained("encoder")
command = "-m auditor train other.csv --output model --encoder encoder --epochs 20 --audit none"
subprocess.run([sys.executable, *command.split()], check=True)
loaded = Audit("loaded").load("pairs.csv")
loaded.disagreements(model="model")
loaded.examples[["id", "prediction", "confidence"]].to_csv("model-predictions.csv", index=False)
for folder in ("encoder", "loaded"):
    shutil.rmtree(folder)
shutil.make_archive(str(Path(__file__).with_name("study")), "zip", ".")
