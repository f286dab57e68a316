"""A release says what it did: its list, its card, its patch and the report equal the difference between the files."""

import hashlib
import json
import random
from collections import Counter
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from format_files import DOCUMENTS, FILES, LIST_ENTITIES, TABLE, by_sentence, read
from helpers import answers, row, run, truthfully, write
from markdown_it import MarkdownIt

from auditor import Audit, apply_patch

VERDICTS = [
    "label",
    "wrong",
    "bad-span",
    "unsure",
    "P0",
    "P17",
    "P131",
    "P150:reversed",
    "P17|P131",
    "P19|P40:reversed",
]


def stated(dataset, name):
    examples = read(dataset)
    if name in DOCUMENTS:
        examples = examples.query("label != 'P0'")
    return Counter(zip(examples["head"], examples["label"], examples["tail"], strict=True))


def as_listed(changes, examples):
    gone, come = Counter(), Counter()
    for each in changes.drop(columns=["head", "tail"]).merge(examples[["id", "head", "tail"]]).itertuples():
        if each.change != "added":
            gone[each.head, each.label, each.tail] += 1
        if each.change != "removed":
            label = each.corrected.removesuffix(":reversed")
            come[(each.head, label, each.tail) if label == each.corrected else (each.tail, label, each.head)] += 1
    return gone, come


@pytest.mark.parametrize("name", FILES)
def test_the_list_of_changes_is_the_difference_between_the_files(name):
    file, chance, seen = write("input", FILES[name]()), random.Random(name), 0
    audit = Audit().load(file, all_pairs=name in LIST_ENTITIES)
    examples, before = read(file, all_pairs=name in LIST_ENTITIES), stated(file, name)
    for trial in range(2):
        verdicts = {id: chance.choice(VERDICTS) for id in examples["id"]}
        verdicts[examples.query("label != 'P0'")["id"].iloc[trial % 2]] = chance.choice(VERDICTS[5:])  # one stays
        audit.verdicts(answers(**verdicts))
        done = audit.export(f"output{trial}")
        after, (gone, come) = stated(f"output{trial}", name), as_listed(done.changes, examples)
        assert (before - after, after - before) == (gone - come, come - gone), verdicts
        assert not gone & come, verdicts
        assert done.outcome.examples == len(read(f"output{trial}", all_pairs=name in LIST_ENTITIES)), verdicts
        assert audit.export("patch.json", patch=True).changes.equals(done.changes)
        assert apply_patch(file, "patch.json", f"patched{trial}") == len(done.changes)
        assert stated(f"patched{trial}", name) == after
        seen += len(done.changes)
    assert seen


def two_sentence_document():
    document = FILES["docred"]()[0]
    document["sents"] = document["sents"] * 2
    document["labels"][0]["evidence"] = [1]
    return document


def test_a_fact_that_stays_is_unresolved_and_never_counted():
    with by_sentence():
        audit = Audit().load(write("input.json", [two_sentence_document()]))
    audit.verdicts(answers(s0e0="wrong", s0e1="wrong"))
    done = run("export", "--output", "out.json", "--changes", "changes.csv", "--json").json
    assert json.loads(Path("out.json").read_text()) == json.loads(Path("input.json").read_text())
    assert (done["changes"], done["unresolved"], done["examples"]) == (0, 2, 2)
    assert pd.read_csv("changes.csv").empty and len(pd.read_csv("out.json.unresolved.csv")) == 2
    assert "## What changed\n\nNothing." in Path("out.json.card.md").read_text()
    assert audit.report()["release"] == {"relabelled": 0, "removed": 0, "added": 0, "examples": 2, "unresolved": 2}
    audit.export("patch.json", patch=True)
    assert json.loads(Path("patch.json").read_text())["changes"] == []


def test_a_replaced_fact_of_a_document_is_two_changes():
    audit = Audit().load(write("input.json", FILES["docred"]()))
    audit.verdicts(answers(d0e0="P131"))
    changes = audit.export("out.json").changes
    assert changes[["label", "corrected", "change"]].values.tolist() == [["P17", "", "removed"], ["", "P131", "added"]]


def test_rejected_labels_go_unless_they_are_kept():
    Audit().load(write("input.csv", TABLE.to_csv(index=False))).verdicts(answers(s0e0="wrong"))
    assert run("export", "--output", "a.csv", "--json").json["removed"] == 1
    assert run("export", "--output", "b.csv", "--json", "--keep-rejected").json["unresolved"] == 1
    assert [len(pd.read_csv(name)) for name in ("a.csv", "b.csv")] == [1, 2]


def test_a_relation_that_another_row_states_is_not_added_again():
    rows = [row("Ulm lies in Germany", "Ulm", "Germany", label, id=label) for label in ("P17", "P131")]
    audit = Audit().load(pd.DataFrame(rows))
    audit.verdicts(answers(P17="P17|P131|P361", P131="P17|P131|P361"))
    assert audit.export("out.csv").changes["corrected"].tolist() == ["P361"]
    assert sorted(pd.read_csv("out.csv")["label"]) == ["P131", "P17", "P361"]


def test_the_card_the_report_and_the_command_count_alike(audit):
    audit.verdicts(truthfully(audit.estimate_sample(150)))
    audit.verdicts(audit.suspects(5).assign(verdict="wrong"))
    done, report = run("export", "--output", "out.json", "--json").json, audit.report()
    assert done["relabelled"] > 5 and done["removed"] == 5
    assert done["removed"] == len(audit.examples) - len(read("out.json"))
    assert report["release"] == {name: done[name] for name in report["release"]}
    assert report["error_rate_after"] == done["error_rate_after"]
    card = Path("out.json.card.md").read_text()
    assert f"| All | {done['relabelled']} | {done['removed']} | 0 |" in card
    assert f"| In this release | {done['error_rate_after']['estimate']:.1%} |" in card


def test_a_models_answers_do_not_measure_what_they_leave(audit):
    audit.verdicts(truthfully(audit.estimate_sample(150)), source="model")
    done = audit.export("out.json", machine_verdicts=True)
    assert len(done.changes) and done.outcome.left is None
    assert audit.report(machine_verdicts=True)["error_rate_after"] is None


def test_the_card_names_no_reviewer_and_links_nowhere():
    audit = Audit().load(write("www.example.org `[a](b)` <i>.csv", TABLE.to_csv(index=False)))
    audit.verdicts(answers(s0e0="P131"), reviewer="jsmith")
    card = audit.export("out.csv").card_path.read_text()
    blocks = MarkdownIt("commonmark").enable("table").parse(card)
    prose = [token for block in blocks for token in block.children or () if token.type != "code_inline"]
    assert {token.type for token in prose} == {"text"} and not any("example.org" in each.content for each in prose)
    assert "jsmith" not in card and "example.org" in card


def test_the_card_says_what_was_never_audited(data):
    with by_sentence():
        audit = Audit().load(data / "formats/docred")
    card = audit.export("out.json").card_path.read_text()
    assert f"none of the figures below: {audit.overview.dataset.skipped:,}" in card and "share no sentence" in card


@pytest.mark.parametrize("output", ["out.csv", "out.csv.gz"])
def test_a_card_never_stands_beside_other_data(output):
    audit = Audit().load(write("input.csv", TABLE.to_csv(index=False)))
    card = audit.export(output).card_path
    assert hashlib.sha256(Path(output).read_bytes()).hexdigest() in card.read_text()
    audit.verdicts(answers(s0e0="P131"))
    replace = Path.replace

    def killed_at_the_card(scratch, path):
        if path.name == card.name:
            raise KeyboardInterrupt
        return replace(scratch, path)

    with mock.patch.object(Path, "replace", killed_at_the_card), pytest.raises(KeyboardInterrupt):
        audit.export(output)
    assert "P131" in pd.read_csv(output)["label"].tolist() and not card.exists()
