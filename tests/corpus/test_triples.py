"""Triples by name, as language models write them."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest
from format_files import CASES, facts, lines, read, release
from helpers import answers, run, write

from auditor import Audit, AuditorError, check
from auditor.corpus.datasets import read_splits
from auditor.corpus.examples import Correction, marked_sentence, names, passage
from auditor.corpus.options import DataOptions
from auditor.relations import Relations

CASE = CASES / "triples-by-name.jsonl"
TEXT = "Ivo Marek works for Tessel Bank."
TRIPLES = [["Ivo Marek", "works_for", "Tessel Bank"], ["Ivo Marek", "born_in", "Oslo"], ["Ivo Marek", "born_in", "Ulm"]]


def keyed(*keys):
    return lambda triples: [dict(zip(keys, each, strict=True)) for each in triples]


def nodes(triples):
    return [{"source": {"id": head}, "target": {"id": tail}, "type": label} for head, label, tail in triples]


def split_of(dataset, **options):
    return read_splits(dataset, DataOptions(**options))[0][0]


def written():
    return [json.loads(line) for line in Path("output").read_text().splitlines()]


SHAPES = [
    (lambda each: {"text": TEXT, "triples": each}, {}),
    (lambda each: {"sent": TEXT, "triples": keyed("sub", "rel", "obj")(each)}, {}),
    (lambda each: {"sentence": TEXT, "relation": keyed("head", "relation", "tail")(each)}, {}),
    (lambda each: {"Passage": TEXT, "Relations": keyed("Subject", "Predicate", "Object")(each)}, {}),
    (lambda each: {"content": TEXT, "edges": keyed("source", "relationship", "target")(each)}, {}),
    (lambda each: {"source": {"page_content": TEXT}, "relationships": nodes(each)}, {}),
    (lambda each: {"input": TEXT, "output": {"model": "m", "triples": keyed("s", "p", "o")(each)}}, {}),
    (lambda each: {"text": TEXT, "triples": [" | ".join(triple) for triple in each]}, {}),
    (lambda each: {"input": TEXT, "output": json.dumps(each)}, {}),
    (lambda each: {"text": TEXT, "triples": TRIPLES[:1], "run": {"triples": each}}, {"triples": "run.triples"}),
    (lambda each: {"text": TEXT, "triples": [[h, t, r] for h, r, t in each]}, {"tail": "1", "label": "2"}),
    (
        lambda each: {"story": TEXT, "found": keyed("who", "how", "what")(each)},
        {"text": "story", "triples": "found", "head": "who", "label": "how", "tail": "what"},
    ),
]


@pytest.mark.parametrize(("shape", "columns"), SHAPES)
@pytest.mark.parametrize("saved", [lines, json.dumps, lambda records: json.dumps({"data": records})])
def test_every_shape_is_read_and_written_back(shape, columns, saved):
    write("input", saved([shape(TRIPLES) | {"id": 7}]))
    examples = read("input", columns=columns)
    assert examples["id"].tolist() == ["s0e0", "s0e1", "s0e2"]
    assert examples[["head", "label", "tail"]].to_numpy().tolist() == TRIPLES
    release("input", {"s0e1": None, "s0e2": Correction("works_for", swap=True)}, columns=columns)
    expected = shape([TRIPLES[0], ["Ulm", "works_for", "Ivo Marek"]]) | {"id": 7}
    assert json.loads(Path("output").read_text()) == json.loads(saved([expected]))


@pytest.mark.parametrize(
    "nested",
    [
        lambda texts: json.dumps(dict(zip("abc", texts, strict=True))),
        lambda texts: lines([{"title": "A", "sentences": texts[:2]}, {"title": "B", "sentences": texts[2:]}]),
    ],
)
def test_a_record_may_hold_several_texts(nested):
    texts = [{"text": TEXT, "triples": TRIPLES[:count]} for count in (1, 3, 2)]
    assert read(write("input", nested(texts)))["id"].tolist() == ["s0e0", "s1e0", "s1e1", "s1e2", "s2e0", "s2e1"]
    release("input", {"s1e2": None, "s2e1": None})
    texts = [{"text": TEXT, "triples": TRIPLES[:count]} for count in (1, 2, 1)]
    assert written() == [json.loads(line) for line in nested(texts).splitlines()]


def test_a_table_may_have_a_row_for_each_triple_or_a_cell_of_them():
    pd.DataFrame(TRIPLES, columns=["subject", "predicate", "object"]).assign(text=TEXT).to_csv("rows.csv", index=False)
    pd.DataFrame({"text": [TEXT], "triples": [str(list(map(tuple, TRIPLES)))]}).to_csv("cells.csv", index=False)
    run("check", "cells.csv", "--output", "checked.csv")
    assert facts("rows.csv") == facts("cells.csv") == facts("checked.csv") == sorted(map(tuple, TRIPLES))
    release("cells.csv", {"s0e1": None}, output="output.csv")
    assert facts("output.csv") == sorted(map(tuple, TRIPLES[::2]))


def test_what_is_no_triple_is_a_finding_and_stays():
    junk = [["Ivo Marek", "works"], "Note: that is all", None, {"subject": "Ivo"}, ["Ivo", "in", "Ulm", "Bavaria"], []]
    junk += [{"subject": "Ivo Marek", "predicate": "knows", "object": each} for each in (None, ["Al", "Bo"])]
    others = [{"text": TEXT, "triples": "I found none."}, {"text": TEXT, "triples": None}, {"triples": TRIPLES}]
    split = split_of(write("input", lines([{"text": TEXT, "triples": [*junk, *TRIPLES]}, *others])))
    assert split.examples["id"].tolist() == ["s0e8", "s0e9", "s0e10"] and len(split.skipped) == len(junk) + 2
    release("input", {"s0e9": None})
    assert written() == [{"text": TEXT, "triples": [*junk, *TRIPLES[::2]]}, *others]


def test_mistaken_keys_get_the_way_in():
    with pytest.raises(AuditorError, match="--column triples=KEY"):
        read(write("unknown", lines([{"story": TEXT, "found": TRIPLES}])))
    with pytest.raises(AuditorError, match="tail's name is not in the text.*place from 0"):
        read(write("turned", lines([{"text": TEXT, "triples": [[h, t, r] for h, r, t in TRIPLES[1:]]}] * 10)))


@pytest.mark.parametrize(
    ("name", "words"), [("India", "Indiana"), ("35", "3.5"), ("C++", "C"), ("19", "1990"), ("_", "it")]
)
def test_other_words_never_stand_for_a_name(name, words):
    split = split_of(write("input", lines([{"text": f"Ivo likes {words}.", "triples": [["IVO", "likes", name]]}])))
    assert names(next(split.examples.itertuples())) == ("Ivo", name)


def test_open_predicates_are_never_refused():
    predicates = ["not part of", "part of", "part of, and near", "near", *(f"has part {n}" for n in range(5_001))]
    records = [{"text": TEXT, "triples": [["Ivo", each, "Tessel"]]} for each in predicates]
    assert read(write("input", lines(records)))["label"].tolist() == predicates


@pytest.mark.parametrize(
    ("predicate", "claim"),
    [
        ("birthPlace", "A was born in B."),
        ("WORKS_FOR", "A works for B."),
        ("was born in", "A was born in B."),
        ("LOCATED_IN", "A is located in B."),
        ("lived near", "A lived near B."),
        ("near", "A is near B."),
        ("overlooks", "A overlooks B."),
        ("preserves heritage of", "A preserves heritage of B."),
        ("member of", "A is a member of B."),
        ("leaderTitle", "B is the leader title of A."),
        ("ceo", "B is the ceo of A."),
    ],
)
def test_a_predicate_gives_one_claim(predicate, claim):
    relation = Relations("no_relation", of_triples=True)[predicate]
    assert (relation.statement("A", "B"), relation.candidates) == (claim, ())


def test_a_long_text_gives_a_short_passage_with_its_marks():
    chance = random.Random(0)
    for _ in range(20):
        sentences = [
            f"Nothing much happened on day {number}{chance.choice(['. ', ' ', chr(10)])}" for number in range(200)
        ]
        for name in ("Ivo Marek", "Tessel Bank"):
            sentences.insert(chance.randrange(200), f"Then came {name}. ")
        record = {"text": "".join(sentences), "triples": [TRIPLES[0], ["Tessel Bank (firm)", "in", "Oslo"]]}
        found, absent = split_of(write("input", lines([record]))).examples.itertuples()
        text, marks = passage(found)
        assert len(text) < len(found.text) / 3
        assert {role: text[start:end] for start, end, role in marks} == {"head": "Ivo Marek", "tail": "Tessel Bank"}
        assert "came [H]Tessel Bank[/H]." in marked_sentence(absent)
        assert marked_sentence(absent).endswith("not in the text: [T]Oslo[/T])")


def test_a_verdict_stays_with_its_own_absent_name_through_a_revision():
    audit = Audit().load(write("input", lines([{"text": TEXT, "triples": TRIPLES}])))
    audit.verdicts(answers(s0e1="wrong"))
    audit.revise(write("revised", lines([{"text": TEXT, "triples": TRIPLES[::-1][1:] + TRIPLES[2:]}])))
    audit.export("output")
    assert written()[0]["triples"] == TRIPLES[::2]


def test_predictions_may_spell_a_predicate_as_their_own_rows_do():
    audit = Audit().load(CASE)
    spelled = ["founded", "located in", "born_in", "works_for", "WORKS_FOR", "works for"]
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=spelled), entailment_budget=0)
    assert audit.examples["prediction"].tolist() == audit.examples["label"].tolist()


def test_an_invented_name_ranks_first_and_leaves_the_release():
    audit = Audit()
    first = audit.suspects(dataset=CASE).iloc[0]
    assert first["id"] == "s0e2" and "does not name “Norway”" in first["reason"]
    assert audit.overview.predictions is None and audit.examples["label"].nunique() == 4
    audit.verdicts(answers(s0e2="wrong", s1e0="works for", s2e0="label", s3e0="WORKS_FOR"))
    audit.export("output")
    records = [json.loads(line) for line in CASE.read_text().splitlines()]
    del records[0]["triples"][2]
    assert written() == records
    audit.verdicts(
        (sheet := audit.estimate_sample(6)).assign(verdict=sheet["id"].map({"s0e2": "wrong"}).fillna("label"))
    )
    counts = audit.report("report.html")["triples"]
    assert (counts["count"], counts["name_not_in_text"], counts["stated"]["estimate"]) == (6, 1, pytest.approx(5))


def test_several_predicates_of_one_pair_are_no_fault():
    triples = [["Ivo Marek", predicate, "Tessel Bank"] for predicate in ("works_for", "founded")]
    found = run("check", write("input", lines([{"text": TEXT, "triples": triples}])), "--strict", "--json").json
    assert [each["count"] for each in found["findings"] if each["check"] == "conflicting_labels"] == [2]


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("bad", ['{"text": "Ivo Marek works", "triples": [["Ivo', "Sorry.", "```json", '{"a": }'])
@pytest.mark.parametrize("more", [{}, {"split": "test"}])
def test_a_line_that_is_not_json_is_a_finding_and_stays(place, bad, more):
    def saved(*triples):
        good = [json.dumps({"text": TEXT, "triples": each} | more) for each in triples]
        return "\n".join([*good[:place], bad, *good[place:]])

    found = check(write("input.jsonl", saved(TRIPLES, TRIPLES[:1])), columns={"text": "text"})
    [skipped] = found["skipped_examples"]
    assert (found["examples"], skipped["row"], skipped["reason"]) == (4, place + 1, "the line is not valid JSON")
    release("input.jsonl", {"s1e1" if place == 0 else "s0e1": None})
    assert Path("output").read_text() == saved(TRIPLES[::2], TRIPLES[:1])


def test_a_line_that_is_not_json_stays_in_every_form_of_a_release():
    record = {"text": TEXT, "triples": TRIPLES}
    audit = Audit("audit").load(write("input.jsonl", f"{json.dumps(record)}\nSorry.\n"))
    audit.export("output.json")
    assert audit.export() == json.loads(Path("output.json").read_text()) == [record, "Sorry."]
    with pytest.raises(AuditorError, match="row 2: the line is not valid JSON"):
        audit.verdicts(write("verdicts.jsonl", '{"id": "s0e0", "verdict": "wrong"}\nSorry.\n'))


def test_a_line_in_another_encoding_is_not_skipped():
    records = [{"text": f"{TEXT} {end}", "triples": TRIPLES} for end in ("", "Zoë says so.")]
    write("input.jsonl", "\n".join(json.dumps(each, ensure_ascii=False) for each in records).encode("cp1252"))
    with pytest.raises(AuditorError, match="row 2 is not text in UTF-8.*--encoding"):
        check("input.jsonl")
    assert check("input.jsonl", encoding="cp1252")["examples"] == 6
