"""Corrected datasets and patches, beyond the contract that all formats share."""

import gzip
import json
import shutil
import zipfile
from pathlib import Path
from unittest import mock

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest
from format_files import CASES, FILES, TABLE, TACRED, by_sentence, facts, lines, read, release, snapshot
from helpers import Notices, answers, write

from auditor import Audit, AuditorError
from auditor.corpus.correcting import patched_release
from auditor.corpus.datasets import opened
from auditor.corpus.examples import Correction, Directed
from auditor.corpus.formats.base import Writing
from auditor.corpus.matching import contents
from auditor.corpus.options import DataOptions
from auditor.files.outputs import Outputs
from auditor.functions import apply_patch

BASE = pd.read_csv(CASES / "base.csv")
READ_BY_0_3 = CASES.with_name("read_by_0_3") / "audits.zip"
CHANGES = {"r0": Correction("works_for"), "r17": Correction("lives_in")}, ["r1", "r2", "r9"]
EXPECTED = BASE.assign(label=["works_for", *BASE["label"][1:17], "lives_in"]).drop([1, 2, 9])


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".csv.gz"])
@pytest.mark.parametrize("dataset", [CASES / "hf-shards", CASES / "hf-classlabel.parquet", BASE], ids=range(3))
def test_a_table_is_written_as_the_suffix_says(dataset, suffix):
    release(dataset, *CHANGES, f"output{suffix}")
    readers = {".tsv": pd.read_table, ".xlsx": pd.read_excel, ".parquet": pd.read_parquet}
    written = (readers | {".jsonl": lambda path: pd.read_json(path, lines=True)}).get(suffix, pd.read_csv)(
        f"output{suffix}"
    )
    assert written["head_end"].tolist() == EXPECTED["head_end"].tolist()
    assert facts(f"output{suffix}") == facts(EXPECTED)


@pytest.mark.parametrize(("case", "output"), [("tacred.json", "a.csv"), ("base.csv", "a.pdf"), ("brat", "a.json")])
def test_a_suffix_that_the_format_cannot_take_is_refused(case, output):
    with pytest.raises(AuditorError, match="cannot be written as"):
        release(CASES / case, {}, output=output)


def test_rows_leave_a_workbook_and_its_other_sheets_stay():
    with pd.ExcelWriter("pairs.xlsx") as book:
        BASE.to_excel(book, sheet_name="pairs", index=False, startrow=1)
        pd.DataFrame({"note": ["kept"]}).to_excel(book, sheet_name="notes")
    release("pairs.xlsx", *CHANGES, "output.xlsx")
    assert facts("output.xlsx") == facts(EXPECTED)
    assert pd.read_excel("output.xlsx", sheet_name="notes")["note"].tolist() == ["kept"]


def test_classes_stay_integers_and_a_saved_folder_loads():
    release(CASES / "hf-classlabel.parquet", *CHANGES, "output.parquet")
    assert pq.read_table("output.parquet")["label"].to_pylist()[::14] == [1, 3]
    datasets.Dataset.from_pandas(BASE).class_encode_column("label").save_to_disk("saved", num_shards=3)
    release("saved", *CHANGES)
    loaded = datasets.load_from_disk("output")
    assert loaded.features["label"].int2str(list(loaded["label"])) == EXPECTED["label"].tolist()


def test_shards_are_released_as_a_folder():
    release(CASES / "hf-shards", *CHANGES)
    assert sorted(path.name for path in Path("output").iterdir()) == sorted(
        p.name for p in (CASES / "hf-shards").iterdir()
    )
    assert facts("output") == facts(EXPECTED)


def test_other_splits_in_the_file_stay_though_they_share_ids():
    table = pd.concat([BASE.assign(split="train"), BASE.assign(split="test")])
    release(write("pairs.csv", table.to_csv(index=False)), *CHANGES)
    assert (facts("output", split="train"), facts("output", split="test")) == (facts(BASE), facts(EXPECTED))
    release(source := CASES / "spert-splits-in-one-file.json", {"s7e0": Correction("died_in")}, output="output.json")
    expected = json.loads(source.read_text())
    expected["test"][0]["relations"][0]["type"] = "died_in"
    assert json.loads(Path("output.json").read_text()) == expected


@pytest.mark.parametrize(
    ("evidence", "elsewhere", "stays"),
    [([0], True, False), ([1], True, True), ([0, 1], False, True), ([], True, True), ([], False, False)],
)
def test_a_document_keeps_a_fact_that_another_sentence_may_state(evidence, elsewhere, stays):
    document = FILES["docred"]()[0]
    document["sents"] = document["sents"] * 2
    document["vertexSet"] = [[each, *[each | {"sent_id": 1}] * elsewhere] for [each] in document["vertexSet"]]
    document["labels"][0]["evidence"] = evidence
    with by_sentence():
        notices = release(write("input", [document]), {"s0e0": Correction("P131")})
    new = {"h": 0, "t": 1, "r": "P131", "evidence": [0] if stays else evidence}
    assert json.loads(Path("output").read_text())[0]["labels"] == [*document["labels"] * stays, new]
    assert ("stay in their documents" in notices) == stays


@pytest.mark.parametrize("evidence", [[1], []])
def test_a_relabelled_fact_keeps_its_evidence_and_the_card_says_what_an_added_one_was_given(evidence):
    document = FILES["docred"]()[0]
    document["sents"] += [["More", "."]]
    document["labels"][0]["evidence"] = evidence
    audit = Audit().load(write("input", [document]))
    audit.verdicts(answers(d0e0="P131", d0e1="P150"))
    card = audit.export("output").card_path.read_text()
    assert [each["evidence"] for each in json.loads(Path("output").read_text())[0]["labels"]] == [evidence, [0]]
    assert "Added facts whose `evidence` is the sentences of their example's passage, and is not checked: 1." in card


@pytest.mark.parametrize(("label", "text"), [("P19", "x"), ("P20", "place of death"), ("near", "")])
def test_a_new_labels_text_is_the_files_own_or_its_name_and_never_its_id(label, text):
    notices = release(write("input", FILES["docred-hugging-face"]()), {"d0e0": Correction(label)})
    assert list(pd.read_parquet("output")["labels"][0]["relation_text"]) == [text]
    assert ("`relation_text`" in notices) == (text != "x")


@pytest.mark.parametrize("case", ["biored.PubTator", "biored.BioC.JSON", "biored.BioC.XML"])
def test_an_added_fact_is_given_no_novelty(case):
    notices = release(CASES / case, {"d0e2": Correction("Bind")})
    assert ("Veltrazine", "Bind") in {fact[:2] for fact in facts("output")}
    assert Path("output").read_text().count("No") == (CASES / case).read_text().count("No")
    assert "`novelty` is empty, since nobody gave it: 1." in notices


@pytest.mark.parametrize(("name", "key"), [("doccano", "relations"), ("triples", "triples")])
def test_an_added_relation_takes_no_value_from_another(name, key):
    record = {"text": "Ulm is in Germany", key: [{"subject": "Ulm", "predicate": "P17", "object": "Germany"}]}
    if name == "doccano":
        record = json.loads(FILES[name]().splitlines()[0])
    record[key][0]["confidence"] = 0.9
    notices = release(write("input", lines([record])), {"s0e0": Correction("P17", also=(Directed("P131"),))})
    assert [each["confidence"] for each in written_lines()[0][key]] == [0.9, None]
    assert "`confidence` is empty" in notices


def test_a_document_lists_no_negatives():
    release(write("input", FILES["docred"]()), {"d0e0": Correction("P0")})
    assert json.loads(Path("output").read_text())[0]["labels"] == []


def test_brat_loses_a_relation_with_its_notes_and_nothing_else():
    write("set/a.txt", "Ulm Bonn Pisa")
    kept = "T1\tLOC 0 3\tUlm\nT2\tLOC 4 8\tBonn\nT3\tLOC 9 13\tPisa\nA1\tBig T2\n"
    write("set/a.ann", kept + "R1\tnear Arg1:T1 Arg2:T2\n#1\tAnnotatorNotes R1\thm\nR2\tnear From:T1 To:T3\n")
    changes = {"a:R1": Correction("no_relation"), "a:R2": Correction("far", True), "a:T2-T3": Correction("far")}
    release("set", changes, all_pairs=True)
    assert Path("output/a.ann").read_text() == kept + "R2\tfar From:T3 To:T1\nR3\tfar Arg1:T2 Arg2:T3\n"
    assert Path("output/a.txt").read_text() == "Ulm Bonn Pisa"


@pytest.mark.parametrize(
    ("corrections", "removed", "fits"),
    [
        ({"tP17": Correction("P131")}, [], True),
        ({}, ["tP17"], False),
        ({"tP17": Correction("P131", also=(Directed("P361"),))}, [], False),
    ],
)
def test_a_patch_of_tacred_has_tacrevs_form_where_that_holds_it(corrections, removed, fits):
    release(TABLE.assign(id=["tP17", "tP19"]), corrections, removed, "table.json", patch=True)
    release(TACRED, corrections, removed, "tacred.json", patch=True)
    assert json.loads(Path("table.json").read_text())["auditor_patch"] == 2
    assert isinstance(json.loads(Path("tacred.json").read_text()), list) == fits


def test_a_patch_follows_unchanged_examples_into_a_revised_dataset():
    release(BASE, *CHANGES, "patch.json", patch=True)
    revised = BASE.drop(columns="id").assign(text=BASE["text"].mask(BASE["id"] == "r17", BASE["text"] + " Or not."))[
        ::-1
    ]
    apply_patch(revised, "patch.json", "output.csv", progress=(notices := Notices()))
    assert facts("output.csv") == facts(EXPECTED.replace("lives_in", "no_relation"))
    assert "4 of its 5 changes" in notices.text


def test_a_patch_without_hashes_follows_its_examples_if_their_version_is_known():
    release(BASE, *CHANGES, "patch.json", patch=True)
    patch = json.loads(Path("patch.json").read_text())
    file = write("patch.json", patch | {"changes": [each | {"example": ""} for each in patch["changes"]]})
    known = {patch["fingerprint"]: contents(read(BASE))}
    made, *_ = patched_release(
        BASE.drop(columns="id")[::-1], DataOptions(), file, Path("out.csv"), Notices(), known.get
    )
    Outputs().write(made.files)
    assert facts("out.csv") == facts(EXPECTED)


def test_a_removal_by_patch_is_kept_through_a_later_export():
    release(CASES / "base.csv", *CHANGES, "patch.json", patch=True)
    assert len(read(CASES / "base.csv", patches=("patch.json",))) == len(EXPECTED)
    release(CASES / "base.csv", {}, patches=("patch.json",))
    assert facts("output") == facts(EXPECTED)


@pytest.mark.parametrize(
    ("case", "options", "id", "label", "position", "expected"),
    [
        ("hf-classlabel.parquet", {}, "r0", "1", 0, "works_for"),
        ("windows-1251.csv", {"encoding": "cp1251"}, "s1e0", "lives_in", 1, "lives_in"),
        ("table-inclusive-ends.csv", {"offsets": "characters-inclusive"}, "r2", "lives_in", 2, "lives_in"),
        ("spert-splits-in-one-file.json", {}, "s6e0", "lives_in", 6, "lives_in"),
    ],
)
def test_a_snapshot_of_a_file_that_the_first_version_misread_is_released(case, options, id, label, position, expected):
    old = snapshot(CASES / case, **options)
    with zipfile.ZipFile(old.folder / "sources.zip") as copies:
        write(old.folder / "source.gz", gzip.compress(copies.read(case)))
    for name in ("sources.zip", "sources.json"):
        (old.folder / name).unlink()
    Outputs().write(old.corrected({id: Correction(label)}, Path("output")).files)
    wanted = read(CASES / case, **options)
    wanted.loc[position, "label"] = expected
    pd.testing.assert_frame_equal(read("output", **options), wanted)


@pytest.mark.parametrize("case", sorted({Path(name).parts[0] for name in zipfile.ZipFile(READ_BY_0_3).namelist()}))
def test_an_audit_that_was_read_by_earlier_rules_gives_the_release_that_it_gave(case):
    shutil.unpack_archive(READ_BY_0_3)
    Audit(Path(case, "audit")).export("output")
    new, old = (
        [*map(Path.read_bytes, sorted(path.glob("*")) or [path])] for path in (Path("output"), Path(case, "release"))
    )
    assert new == old


def written_lines():
    return [json.loads(line) for line in Path("output").read_text().splitlines()]


@pytest.mark.parametrize(("label", "uri"), [("place of death", "P20"), ("P20", "P20"), ("left for", None)])
def test_a_predicate_keeps_its_keys_and_gets_its_own_id(label, uri):
    release(CASES / "rebel.jsonl", {"s0e0": Correction(label)})
    predicate = {"uri": uri, "boundaries": None, "surfaceform": label, "annotator": "NoSubject-Triple-aligner"}
    assert written_lines()[0]["triples"][0]["predicate"] == predicate


def test_a_release_keeps_the_positions_of_misplaced_spans_and_says_so():
    notices = release(CASES / "rebel.jsonl", {"s1e0": Correction("place of birth")})
    assert ("Tobin Quell", "place of birth", "Port Eddic") in facts("output")
    assert written_lines()[1]["triples"][0]["object"]["boundaries"] == [22, 32]
    assert "In 2 examples a span is misplaced" in notices and "keeps the input's positions" in notices


@pytest.mark.parametrize("separator", [",", ", ", ";"])
def test_a_column_of_probabilities_shifts_no_span(separator):
    source = write("pairs.csv", TABLE.to_csv(index=False, sep="|").replace("|", separator))
    chances = pd.Series({"s0e0": 0.25, "s1e0": 1.0})
    Outputs().write(snapshot(source).corrected({}, Path("out.csv"), lambda release: chances).files)
    pd.testing.assert_frame_equal(read("out.csv"), read(source))
    assert pd.read_csv("out.csv", sep=separator[0])["label_probability"].tolist() == [0.25, 1.0]


def test_a_saved_folder_loads_with_its_probabilities():
    datasets.Dataset.from_pandas(BASE).save_to_disk("saved", num_shards=3)
    chances = pd.Series(0.5, BASE["id"])
    Outputs().write(snapshot("saved").corrected({}, Path("output"), lambda release: chances).files)
    assert list(datasets.load_from_disk("output")["label_probability"]) == [0.5] * len(BASE)


def test_integer_labels_stay_integers_in_a_list_of_relations():
    release(CASES / "triples-integer-labels.jsonl", {"s3e0": Correction("1", also=(Directed("2", True),))})
    assert [each["type"] for each in written_lines()[3]["triples"]] == [1, 2]


@pytest.mark.parametrize("name", ["crossre", "doccano"])
def test_a_record_without_relations_takes_its_first(name):
    first, second = map(json.loads, FILES[name]().splitlines())
    source = write("input", lines([first, second | {"relations": []}]))
    examples = read(source, all_pairs=True).query("id.str.startswith('s1')")
    release(source, {examples["id"].iloc[0]: Correction("near")}, all_pairs=True)
    assert (examples["head"].iloc[0], "near", examples["tail"].iloc[0]) in facts("output")
    assert len(written_lines()[1]["relations"][0]) == len(first["relations"][0])


def test_a_reversal_swaps_all_that_describes_the_entities():
    turned = {"r1": Correction("per:employee_of", swap=True)}
    release(CASES / "tacred-names.json", turned)
    record = json.loads(Path("output").read_text())[0]
    assert (record["subj"], record["subj_start"], record["obj"]) == ("Ilsa Verrow", 3, "Norvale Mills")
    table = pd.read_csv(CASES / "table-ner-columns.csv").assign(subj_url="mills", obj_url="ilsa")
    release(table, turned, output="output.csv")
    after = pd.read_csv("output.csv").loc[0, ["subj", "subj_ner", "subj_url", "obj_ner"]]
    assert after.tolist() == ["Ilsa Verrow", "PERSON", "ilsa", "ORGANIZATION"]


def test_a_reversal_leaves_the_texts_own_brackets():
    release(CASES / "chemprot-markers.jsonl", {"s4e0": Correction("INHIBITOR", swap=True)})
    assert written_lines()[4]["text"].endswith("[[ KRX4 ]] was << dorsanol >> >> orlomycin.")
    assert ("dorsanol", "INHIBITOR", "KRX4") in facts("output")


def test_masks_cannot_be_reversed_and_a_notice_says_so():
    notices = release(CASES / "masked-train.tsv", {"s0e0": Correction("0", swap=True), "s1e0": Correction("1")})
    assert read("output")["label"].tolist() == [*"1110"]
    assert "masks cannot show" in notices


def test_a_further_relation_is_a_further_row():
    release(CASES / "table-two-relations.csv", {"r1": Correction("P40", also=(Directed("P22"),))})
    assert pd.read_csv("output")[["id", "label"]].to_numpy().tolist()[:2] == [["r1", "P40"], ["r1-2", "P22"]]


@pytest.mark.parametrize(
    ("ids", "new"), [(["a", "a-2"], ["a-3", "a-4"]), ([7, 9], [10, 11]), (["7", "9"], ["10", "11"])]
)
def test_a_further_row_gets_an_id_that_no_row_has(ids, new):
    with opened(TABLE.assign(id=ids, split=["test", "train"]), DataOptions()) as dataset:
        split = dataset.open("test")
    writing = Writing(split.reading, "P0", lambda: False, ids=split.ids())
    correction = Correction("P17", also=(Directed("P131"), Directed("P361")))
    rows = split.format.corrected(next(split.records()), {0: correction}, writing)
    assert [each["id"] for each in rows] == [ids[0], *new]


def test_a_dialogue_keeps_its_parallel_lists_in_step():
    release(CASES / "dialogre.json", {"s0e1": Correction("per:place_of_residence", also=(Directed("per:origin"),))})
    expected = json.loads((CASES / "dialogre.json").read_text())
    expected[0][1][1] |= {"r": ["per:place_of_residence", "per:origin"], "rid": [18, 21], "t": ["lives in", ""]}
    assert json.loads(Path("output").read_text()) == expected


def test_no_relation_is_listed_only_where_no_other_label_is_left():
    release(CASES / "nyt10m-relations-list.jsonl", dict.fromkeys(["s0e0", "s2e0"], Correction("NA")))
    assert [each["relations"] for each in written_lines()] == [["/people/person/place_lived"], ["NA"], ["NA"]]


def test_a_release_of_many_files_looks_each_input_up_once():
    inputs = [write(f"set/{number}.ann", "") for number in range(50)]
    with mock.patch.object(Path, "resolve", autospec=True, side_effect=Path.resolve) as resolve:
        Outputs(inputs).write({Path("output", each.name): b"" for each in inputs})
    assert [call.args[0] for call in resolve.call_args_list].count(inputs[0]) == 1
