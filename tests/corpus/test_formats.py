"""One contract over every format: the same two facts go in, and come out corrected."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest
from format_files import FILES, HOLD_SEVERAL, LIST_ENTITIES, SENTENCES, TABLE, TACRED, ZIPPED, facts, read, release
from helpers import answers, run, write

import auditor
from auditor import Audit, AuditorError
from auditor.corpus.examples import Correction, Directed
from auditor.functions import apply_patch

BORN, LIES = ("Galileo Galilei", "P19", "Pisa"), ("Ulm", "P17", "Germany")


@pytest.fixture(params=FILES)
def name(request):
    return request.param


@pytest.fixture
def file(name):
    return write("input", FILES[name]())


def after(file, change, label="P17", **options):
    """The facts and notices once one example is changed, or with None removed. A patch has to give the same."""
    id = read(file, **options).query("label == @label and text.str.contains('Ulm')")["id"].iloc[0]
    changes = ({id: change}, ()) if change else ({}, [id])
    notices = release(file, *changes, **options)
    release(file, *changes, "patch.json", patch=True, **options)
    apply_patch(file, "patch.json", "patched")
    assert "Ulm" not in Path("patch.json").read_text()
    assert facts("output") == facts("patched")
    return facts("output"), notices


def test_is_recognised_by_content_plain_or_gzipped(name, file):
    assert facts(file) == [BORN, LIES]
    if name not in ZIPPED:
        assert facts(write("input.gz", gzip.compress(file.read_bytes()))) == [BORN, LIES]


def test_export_without_changes_is_the_input(name, file):
    release(file, {}, output=(output := Path("output.zip" if name in ZIPPED else "output")))
    if name in ZIPPED:
        assert {*zipfile.ZipFile(output).namelist()} == {*zipfile.ZipFile(file).namelist()}
    else:
        assert output.read_bytes() == file.read_bytes()


def test_a_reversed_relation_is_exported(name, file):
    found, notices = after(file, Correction("P150", swap=True))
    assert found == [BORN, ("Germany", "P150", "Ulm")]
    assert bool(notices) == (name in ("chemprot", "docred-hugging-face"))  # a new label needs a group, or a text


def test_a_removed_example_is_gone(file):
    assert after(file, None) == ([BORN], "")


@pytest.mark.parametrize("label", ["P131", "P17"], ids=["changed", "right"])
def test_several_relations_are_held_or_a_notice_says_that_they_are_not(name, file, label):
    found, notices = after(file, Correction(label, also=(Directed("P150", reversed=True),)))
    further = [("Germany", "P150", "Ulm")] if name in HOLD_SEVERAL else []
    assert found == [BORN, *further, ("Ulm", label, "Germany")]
    assert ("cannot hold" in notices) == (not further)


@pytest.mark.parametrize("name", [name for name in LIST_ENTITIES if name != "wikidata"])
def test_a_relation_that_is_found_among_all_pairs_is_added(file):
    examples = read(file, all_pairs=True)
    assert sorted(examples["label"]) == ["P0", "P0", "P17", "P19"]
    assert {*read(file)["id"]} == {*examples.query("label != 'P0'")["id"]}
    assert after(file, Correction("P150"), "P0", all_pairs=True)[0] == [BORN, ("Germany", "P150", "Ulm"), LIES]


@pytest.mark.parametrize("name", LIST_ENTITIES)
def test_a_relation_that_does_not_hold_goes_unless_the_file_lists_negatives(name, file):
    assert after(file, Correction("P0"))[0] == [BORN]
    assert len(read("output")) == 1 + (name == "wikidata")


def test_export_leaves_every_other_field():
    audit = Audit().load(write("test.json", TACRED))
    audit.verdicts(answers(tP17="no_relation", tP19="wrong"))
    exported = audit.export("out.json", drop_rejected=False)
    assert json.loads(Path("out.json").read_text()) == [TACRED[0] | {"relation": "no_relation"}, TACRED[1]]
    assert exported.unresolved["id"].tolist() == ["tP19"]
    audit.export("patch.json", patch=True, drop_rejected=False)
    assert json.loads(Path("patch.json").read_text()) == [{"id": "tP17", "relation": "no_relation"}]


def test_export_spares_the_input_and_ignores_machine_verdicts():
    audit = Audit().load(write("test.json", TACRED))
    audit.verdicts(answers(tP17="P131"), source="model")
    with pytest.raises(AuditorError, match="never overwritten"):
        audit.export("test.json")
    assert (audit.export("a.json").changed, audit.export("b.json", machine_verdicts=True).changed) == (0, 1)


def test_a_patch_is_refused_for_other_data():
    Audit().load(TABLE).export("patch.json", patch=True)
    write("other.csv", TABLE.assign(label="P31").to_csv())
    assert "checksums differ" in run("apply-patch", "other.csv", "patch.json", "--output", "out", ok=False).err


def test_tacrev_keeps_unlisted_rows_and_retacred_drops_them():
    write("tacred/test.json", TACRED)
    write("tacred/test_patch.json", [{"id": "tP17", "relation": "per:origin"}])
    write("tacred/test_id2label.json", {"tP19": "per:identity"})
    labels = {
        name: Audit(f"a-{name}").load(name, data="tacred").examples["label"].tolist()
        for name in ("tacred", "tacrev", "retacred")
    }
    assert labels == {"tacred": ["P17", "P19"], "tacrev": ["per:origin", "P19"], "retacred": ["per:identity"]}
    Audit("a-retacred").export("out.json")
    assert json.loads(Path("out.json").read_text()) == [TACRED[1] | {"relation": "per:identity"}]


def test_a_zip_gives_splits_and_types_and_is_never_unpacked():
    vertex = {"kbID": "Q3012", "tokenpositions": [1], "type": "LEXICAL"}
    sentence = {"tokens": SENTENCES[0], "vertexSet": [vertex]}
    edges = [{"kbID": "P17", "left": [], "right": [4]}, {"kbID": "P17", "left": [1], "right": [4]}]
    with zipfile.ZipFile("corpus.zip", "w") as archive:
        archive.writestr("v1/graphs-held-out.02_06.json", json.dumps([sentence | {"edgeSet": edges}]))
        archive.writestr("../graphs-training.02_06.json", json.dumps(FILES["wikidata"]()))
        archive.writestr(
            "v1/entities_context.json", json.dumps({"Q3012": {"instances": [{"kbID": "Q515", "label": "city"}]}})
        )
    examples = Audit().load("wikidata", data="corpus.zip").examples
    assert examples[["id", "head_type"]].to_numpy().tolist() == [["s0e1", "city"]]
    found = auditor.check("corpus.zip")
    assert [(each["id"], each["reason"]) for each in found["skipped_examples"]] == [
        ("s0e0", "the head's span is empty")
    ]
    assert not list(Path("..").glob("graphs-*"))


@pytest.mark.parametrize(
    ("path", "examples", "skipped", "negative"),
    [
        ("sorokin", 373, 0, "P0"),
        ("conll04/test.arrow", 422, 0, "no_relation"),
        ("wiki80", 5600 + 3920, 0, "NA"),
        ("fewrel", 320, 0, "P0"),
        ("docred", 3602, 1044, "P0"),
        ("semeval", 8000, 0, "Other"),
    ],
)
def test_real_files_are_read_and_take_a_correction(data, path, examples, skipped, negative):
    found = run("check", data / "formats" / path, "--json").json
    assert (found["examples"], found["skipped"], found["negative"]) == (examples, skipped, negative)
    audit = Audit().load(data / "formats" / path)
    before = audit.examples
    audit.verdicts(answers(**{before["id"][0]: "P9999"}))
    audit.export("output")
    after = Audit("again").load("output").examples
    assert sorted(after["label"]) == sorted(["P9999", *before["label"][1:]])
    assert sorted(after["text"]) == sorted(before["text"])


def test_a_patch_from_a_patched_audit_applies_to_the_original():
    for name, content in (("test.json", TACRED), ("pairs.csv", TABLE.assign(id=["tP17", "tP19"]).to_csv())):
        first = Audit(f"first-{name}").load(write(name, content))
        first.verdicts(answers(tP17="P150:reversed"))
        first.export("first.json", patch=True)
        second = Audit(f"second-{name}").load(name, patches="first.json")
        second.verdicts(answers(tP19="P20"))
        second.export("second.json", patch=True)
        run("apply-patch", name, "second.json", "--output", f"out-{name}")
        assert facts(f"out-{name}") == [("Galileo Galilei", "P20", "Pisa"), ("Germany", "P150", "Ulm")]


def test_one_broken_record_or_edge_is_counted_alone():
    semeval = FILES["semeval"]() + '3\t"No tags here"\r\nOther\r\n'
    wikidata = FILES["wikidata"]()
    wikidata[0]["edgeSet"].append({"kbID": "P0", "left": ["1"], "right": [4]})
    for content in (semeval, wikidata):
        found = auditor.check(write("input", content))
        assert (found["examples"], found["skipped"]) == (2, 1)


def test_a_broken_split_is_not_passed_over():
    write("set/train.csv", TABLE.to_csv()), write("set/test_notes.csv", "a,b")
    run("check", "set")
    write("set/test.csv", "a,b")
    assert "test.csv holds no dataset" in run("check", "set", ok=False).err
