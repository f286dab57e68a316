"""Every example of every finding, with its twin."""

import numpy as np
import pandas as pd
import pytest
from helpers import row, run, write
from hypothesis import given
from hypothesis import strategies as st

import auditor
from auditor.corpus.twins import repeats_and_rivals, shared_sentences

BORN = "Marie Curie was born in Warsaw, in Poland."


def test_each_finding_lists_all_its_examples_with_their_twins():
    born, warsaw = row(BORN, "Marie Curie", "Warsaw", "P19"), row(BORN, "Warsaw", "Poland", "P17")
    write("set/train.csv", pd.DataFrame([born, warsaw]).assign(id=["born", "warsaw"]).to_csv())
    tagged = warsaw | {"text": f"{BORN} (Reuters)"}
    test = [tagged, tagged, tagged | {"label": "P19"}, row("Ulm is in Germany", "Ulm", "Germany", "P17")]
    write("set/test.csv", pd.DataFrame([*test, born | {"tail_end": 99}]).assign(id=list("abcde")).to_csv())
    counts = run("check", "set", "--findings", "found.csv", "--json").json["findings"]
    found = pd.read_csv("found.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(auditor.findings("set"), found)
    assert found.groupby(["finding", "split"]).size().to_dict() == {
        (each["check"], each["split"]): each["count"] for each in counts
    }
    assert found[found["fault"]][["finding", "id", "other_id", "other_split"]].to_numpy().tolist() == [
        ["skipped", "e", "", ""],
        ["duplicates", "b", "a", "test"],
        *(["conflicting_labels", *ids, "test"] for ids in ("ac", "bc", "ca")),
        *(["shared_sentences", id, "warsaw", "train"] for id in "abc"),
    ]
    assert "never overwritten" in run("check", "set", "--findings", "set/test.csv", ok=False).err
    assert "its own file" in run("check", "set", "--findings", "x.csv", "--output", "x.csv", ok=False).err


def test_sound_data_has_a_table_of_findings_with_no_rows():
    rows = [row(f"Ann saw Rome {n} times", "Ann", "Rome", "P19", head_type="PER", tail_type="LOC") for n in range(5)]
    found = auditor.findings(pd.DataFrame(rows))
    assert found.empty and list(found.columns[:4]) == ["finding", "split", "id", "other_id"]


@pytest.mark.parametrize(
    ("one", "other", "is_shared"),
    [
        (BORN, "marie curie was born in warsaw , in poland", True),
        (BORN, f"{BORN} Source: en.wikipedia.org", True),
        (BORN, f"PARIS (AP) - {BORN} [3]", True),
        ("居里夫人出生于波兰的首都华沙。", "居里夫人出生于波兰的首都华沙。（新华社）", True),
        (BORN, "Marie Curie was born in Warsaw, in 1867.", False),
        (BORN, f"{BORN} She went on to win two Nobel Prizes, in physics and in chemistry.", False),
        ("The number of their sons was 1", "The number of their sons was 12", False),
        ("He did not.", "He did not go.", False),
    ],
)
def test_a_sentence_is_shared_with_a_little_added_in_either_split(one, other, is_shared):
    for first, second in ((one, other), (other, one)):
        assert shared_sentences(["Something else", first], [second]).tolist() == [1 if is_shared else -1]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=12))
def test_an_example_has_a_twin_just_when_another_repeats_or_contradicts_it(examples):
    repeated, rivals = repeats_and_rivals(*np.array(examples).T)
    for at, (pair, label) in enumerate(examples):
        others = [place for place, other in enumerate(examples) if other[0] == pair and other[1] != label]
        assert rivals[at] in (others or [-1])
        assert repeated[at] == (examples.index((pair, label)) if (pair, label) in examples[:at] else -1)


@pytest.mark.parametrize("text", ["", "  "])
@pytest.mark.parametrize("columns", [["head_start", "head_end", "tail_start", "tail_end"], ["head", "tail"]])
def test_a_row_with_no_text_is_reported_as_that(text, columns):
    born = row(BORN, "Marie Curie", "Warsaw", "P19") | {"head": "Marie Curie", "tail": "Warsaw"}
    table = pd.DataFrame([born, born | {"text": text}])[["text", *columns, "label"]]
    [skipped] = auditor.check(write("pairs.csv", table.to_csv(index=False)))["skipped_examples"]
    assert skipped["reason"] == "the text is missing"
