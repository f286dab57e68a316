"""Stored results are never stale, come back when they are lost, and do not pile up."""

import inspect
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest import mock
from uuid import uuid4

import msgspec
import pandas as pd
import pytest
from helpers import TRUTH, answers, row, run, stored_verdicts, truthfully, write, write_corpus

from auditor import Audit, AuditorError
from auditor.corpus.options import DataOptions
from auditor.files import digests
from auditor.store import artifacts, contents, datasets, migrations
from auditor.store.artifacts import Artifact
from auditor.store.contents import ReaderChoice
from auditor.store.datasets import load_dataset
from auditor.store.folder import Store

FIRST = ["disagreements", "corpus", "--predictions", "predictions.csv", "--entailment-budget", 0]


@pytest.fixture
def reviewed():
    write_corpus(sentences=60)
    ids = Audit("ids").load("corpus").examples["id"]
    write("predictions.csv", pd.DataFrame({"id": ids, "prediction": ids.map(TRUTH)}).to_csv())
    run(*FIRST)
    audit = Audit()
    audit.resolve_types(file=write("types.csv", "entity,type\nQ1,thing\n"))
    audit.verdicts(truthfully(audit.sample()))
    audit.verdicts(truthfully(audit.estimate_sample(40)))
    return audit


def results(audit):
    report = audit.report()
    return (
        report["error_rate"],
        report["categories"],
        audit.suspects(5)["id"].tolist(),
        audit.export("out.json").changed,
    )


def test_the_database_and_the_original_files_restore_the_audit(reviewed):
    before = results(reviewed)
    Path("restored").mkdir()
    shutil.copy("audit/audit.sqlite", "restored")
    shutil.move("corpus", "moved")
    assert "Give the original again" in run("report", "--audit", "restored", ok=False).err
    run("disagreements", "moved", *FIRST[2:], "--audit", "restored")
    assert results(Audit("restored")) == before and before[0]["reviewed"] == 40


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:9]), Path.unlink])
@pytest.mark.parametrize("pattern", ["data/*/examples.parquet", "runs/*/predictions.parquet", "runs/*/run.json"])
def test_a_damaged_result_is_named_and_comes_back_once_it_is_removed(audit, damage, pattern):
    audit.disagreements(predictions=write("predictions.csv", audit.examples[["id", "prediction"]].to_csv()))
    before = audit.examples
    damage(path := next(Path("audit").glob(pattern)))
    with pytest.raises(AuditorError, match=f"{path.parent.name} could not be read.*remove that folder"):
        audit.evaluate()
    shutil.rmtree(path.parent)
    pd.testing.assert_frame_equal(audit.examples, before)


def test_an_artifact_follows_its_inputs_and_its_code_and_leaves_no_others(monkeypatch):
    built = []

    def build(store, inputs, folder):
        built.append(inputs)
        (folder / "value").write_text(inputs)

    monkeypatch.setattr(digests, "PACKAGE", Path("code"))
    artifact, store = (
        Artifact("things", ("a.py",), build, lambda folder: (folder / "value").read_text()),
        Store(Path("audit")),
    )
    write("code/a.py", "1"), write("code/b.py", "2")
    values = [
        each.current(store, inputs)
        for each, inputs in (
            (artifact, "x"),
            (artifact, "x"),
            (artifact, "y"),
            (replace(artifact, code=("b.py",)), "y"),
        )
    ]
    digests.code_digest.cache_clear()
    assert (values, built) == (["x", "x", "y", "y"], ["x", "y", "y"])
    assert len(list(Path("audit/things").glob("[!.]*"))) == 1


def costly(store, inputs, folder):
    """Like training, it leaves a model that it finds."""
    if not (folder / "model").exists():
        write(folder / "model/weights", uuid4().hex)
    write(folder / "value", "12")


COSTLY = Artifact("things", (), costly, lambda folder: int((folder / "value").read_text()))


@pytest.mark.parametrize("error", [OSError("stale file handle"), ValueError("no such codec")])
def test_a_passing_read_error_removes_nothing(error):
    store = Store(Path("audit"))
    COSTLY.current(store, "x")
    before = {path: path.stat().st_mtime_ns for path in Path("audit/things").glob("[!.]*/**/*")}
    with pytest.raises(AuditorError, match=str(error)):
        replace(COSTLY, read=mock.Mock(side_effect=error)).current(store, "x")
    assert {path: path.stat().st_mtime_ns for path in before} == before


def test_an_interrupted_removal_leaves_no_result(monkeypatch):
    store = Store(Path("audit"))
    COSTLY.current(store, "x")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(artifacts, "remove", mock.Mock(side_effect=KeyboardInterrupt))
        COSTLY.current(store, "y")
    assert not COSTLY.has(store, COSTLY.key("x"))
    COSTLY.current(store, "y")
    assert [path.name for path in Path("audit/things").glob("[!.]*")] == [COSTLY.key("y")]


@pytest.mark.parametrize("format", [1, 2, 3])
def test_the_results_of_earlier_releases_are_used_as_they_are(format):
    def files():
        paths = (path for name in ("data", "runs") for path in Path("audit", name).glob("*/*"))
        return {path: path.stat().st_mtime_ns for path in paths}

    shutil.unpack_archive(Path(__file__).parents[1] / f"data/format{format}/study.zip")
    before = files()
    assert Audit().evaluate()["examples"] == len(Audit().examples)
    assert before and files() == before


def test_one_module_names_every_kind_of_record():
    for source in Path(contents.__file__).parents[1].rglob("*.py"):
        for name in re.findall(r"^class (\w+)\(StoredRecord", source.read_text(), re.MULTILINE):
            assert hasattr(contents, name) or f".{name}`" in contents.__doc__, source


@pytest.mark.parametrize("error", [RuntimeError, OSError, KeyboardInterrupt])
def test_a_block_that_fails_changes_nothing(audit, error):
    before = audit.examples
    with pytest.raises(error), audit.together():
        audit.load(write_corpus("other", 20, seed=1))
        raise error
    pd.testing.assert_frame_equal(audit.examples, before)


def test_a_failed_step_leaves_nothing_in_a_block_that_goes_on(audit):
    before = audit.examples
    with audit.together():
        audit.name_relations(pd.DataFrame({"id": ["P17"], "name": "land"}))
        with pytest.raises(AuditorError, match="typo"):
            audit.disagreements(negative="P47", predictions="typo.csv")
    assert audit.overview.dataset.negative == "P0" and "land" in set(audit.relations()["name"])
    assert audit.examples["prediction"].equals(before["prediction"])


def test_an_interruption_keeps_a_first_dataset_and_unfinished_work_but_no_other_change():
    def interrupted(store, inputs, folder):
        write(folder / "model/weights", "an hour's work")
        raise KeyboardInterrupt

    store = Store(Path("audit"))
    with pytest.raises(KeyboardInterrupt), store.changing():
        load_dataset(store, write_corpus(sentences=20), DataOptions())
        store.state.put(ReaderChoice(budget=0))
        replace(COSTLY, build=interrupted).make(store, "x", "key")
    store = Store(Path("audit"))
    assert store.has_dataset and store.state.get(ReaderChoice) is None
    assert not COSTLY.has(store, "key")
    assert (COSTLY.make(store, "x", "key") / "model/weights").read_text() == "an hour's work"


def test_a_local_model_is_known_by_its_content():
    before = digests.model_identity(str(write("encoder/weights", "1").parent))
    assert digests.model_identity(str(write("encoder/weights", "2").parent)) != before


def test_the_order_of_patches_counts():
    record = {"id": "t", "token": ["Ann", "of", "Rome"], "relation": "a", "subj_start": 0, "subj_end": 0}
    write("test.json", [record | {"obj_start": 2, "obj_end": 2}])
    patches = [write(f"{label}.json", [{"id": "t", "relation": label}]) for label in "bc"]
    assert [Audit().load("test.json", patches=order).examples["label"][0] for order in (patches, patches[::-1])] == [
        "c",
        "b",
    ]


def test_new_types_reach_the_report_at_once():
    write_corpus(sentences=120)
    types = Audit("typed").load("corpus").examples
    Path("corpus/entities_context.json").unlink()
    audit = Audit().load("corpus")
    audit.disagreements(predictions=types[["id"]].assign(prediction=types["label"]), entailment_budget=0)
    before = audit.report()["suspects"]
    audit.resolve_types(
        file=write("types.csv", types.rename(columns={"head_id": "entity", "head_type": "type"}).to_csv())
    )
    assert audit.report()["suspects"] != before


def test_old_predictions_are_removed(audit):
    for label in ("P17", "P19"):
        audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=label))
        audit.suspects(1)
    assert [len(list(Path("audit", name).glob("[!.]*"))) for name in ("data", "runs", "signals")] == [1, 1, 1]


@pytest.mark.parametrize(
    "mistake", [["--predictions", "typo.csv"], ["--model", "typo"], ["--relations", "typo.csv"], ["--preset", "typo"]]
)
def test_a_mistaken_command_leaves_the_old_dataset_and_its_predictions(audit, mistake):
    before = audit.examples
    run("disagreements", write_corpus("other", 20, seed=1), *mistake, ok=False)
    pd.testing.assert_frame_equal(audit.examples, before)


def test_another_dataset_never_takes_the_place_of_the_users_wording(audit):
    wording = "{head} lies within {tail}"
    audit.name_relations(pd.DataFrame({"id": ["P17"], "wording": [wording]}))
    with pytest.raises(AuditorError, match="your own names or wording.*auditor revise.*--audit"):
        audit.load(write_corpus("other", 20, seed=1, name="other.json"))
    audit.revise(shutil.copy("corpus/sentences.json", "other.json"))
    audit.load(write_corpus("other", 20, seed=1, name="other.json"))
    assert wording in set(audit.relations()["wording"])


@pytest.mark.parametrize("other", [["other"], ["--negative", "P47"]])
def test_other_examples_never_take_the_place_of_a_trained_run(encoder, other):
    write_corpus(sentences=20), write_corpus("other", 20, seed=1)
    run("disagreements", "corpus", "--encoder", encoder, "--max-steps", 1, "--entailment-budget", 0)
    before = Audit().examples
    assert "a model's results" in run("disagreements", *other, ok=False).err
    pd.testing.assert_frame_equal(Audit().examples, before)


@pytest.mark.parametrize("again", ["corpus", "moved"])
def test_an_upgrade_keeps_the_examples_of_the_same_files_until_a_revision(reviewed, monkeypatch, again):
    def by_new_rules(dataset, options, folder, progress, take=datasets.take_snapshot):
        described = take(dataset, options, folder, progress)
        write(folder / datasets.DESCRIPTION, msgspec.to_builtins(described) | {"fingerprint": "fpnew"})

    shutil.copytree("corpus", "moved")
    before, stored = results(reviewed), list(Path("audit/data").glob("[!.]*"))
    monkeypatch.setattr(artifacts, "code_digest", lambda *names: "after an upgrade")
    monkeypatch.setattr(datasets, "take_snapshot", by_new_rules)
    assert results(Audit().load(again)) == before and list(Path("audit/data").glob("[!.]*")) == stored
    reviewed.revise(again)
    assert list(Path("audit/data").glob("[!.]*")) != stored


def test_files_that_an_audit_has_read_are_not_refused_until_they_change():
    content = pd.DataFrame([row("José vécut à Orléans", "José", "Orléans", "P551")]).to_csv().encode("cp1252")
    audit = Audit().load(write("pairs.csv", content), encoding="cp1252")
    assert audit.load("pairs.csv").examples["text"].tolist() == ["José vécut à Orléans"]
    with pytest.raises(AuditorError, match="--encoding"):
        audit.load(write("pairs.csv", content + b"\n"))


def test_an_audit_keeps_its_negative_label_when_it_is_read_again(monkeypatch):
    table = pd.DataFrame([row(f"Ulm in Germany {label}", "Ulm", "Germany", label) for label in ("false", "0", "near")])
    Audit().load(write("pairs.csv", table.to_csv()), negative="0").verdicts(answers(s0e0="label"))
    monkeypatch.setattr(artifacts, "code_digest", lambda *names: "after an upgrade")
    assert Audit().load("pairs.csv").overview.dataset.negative == "0"
    with pytest.raises(AuditorError, match="Pass --negative 0 .*auditor revise"):
        Audit().load("pairs.csv", negative="false")
    assert Audit().revise("pairs.csv", negative="false")["kept"] == 1


def test_lost_predictions_that_came_from_memory_say_how_to_return(audit):
    audit.verdicts(answers(s0e0="label"))
    shutil.rmtree("audit/runs")
    with pytest.raises(AuditorError, match="Import them again"):
        audit.suspects()
    audit.disagreements(predictions=Audit("other").load("corpus").examples[["id"]].assign(prediction="P17"))
    assert audit.examples["verdict"][0] == "label"


def test_an_audit_shows_itself_and_names_its_arguments(audit):
    audit.verdicts(truthfully(audit.estimate_sample(50)))
    assert f"{audit.error_rate()['estimate']:.1%}" in repr(audit) and "<table>" in audit._repr_html_()
    assert "none yet" in repr(Audit("new")) and not Path("new").exists()
    examples = audit.examples.query("verdict != ''")
    assert (examples["wrong"] == (examples["label"] != examples["id"].map(TRUTH))).all()
    assert audit.examples["score"].between(0, 1).all()
    for _, method in inspect.getmembers(Audit, inspect.isfunction):
        assert all(each.kind != each.VAR_KEYWORD for each in inspect.signature(method).parameters.values())


def test_a_verdict_of_format_2_gets_its_queue_and_keeps_its_recording():
    recordings = ["page estimate-0 a1", "page fix b2", "0f3c"]
    Path("audit").mkdir()
    with closing(sqlite3.connect("audit/audit.sqlite")) as connection, connection:
        connection.executescript(f"{migrations.FORMAT_1}; {migrations.FORMAT_2}; PRAGMA user_version = 2")
        connection.executemany(
            "INSERT INTO verdicts (example, reviewer, status, holds, rejected, complete, note, through, adjudicates, "
            "source, created, recording) VALUES ('a', 'ann', 'unsure', '[]', '[]', 0, '', '', 0, 'human', '', ?)",
            [(each,) for each in recordings],
        )
    assert [each.queue for each in stored_verdicts()] == ["estimate-0", "fix", ""]
    assert [each.recording for each in stored_verdicts()] == recordings
