"""A notebook's jobs: ranking a table, and getting its release back."""

import datetime
import subprocess
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from cleanlab.rank import get_label_quality_scores
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import auditor
from auditor import Audit, AuditorError

NAMES = ["works_for", "no_relation", "born_in"]  # not in sorted order


def pairs(classes, names=NAMES):
    heads = [f"Ann{at}" for at in range(len(classes))]
    texts = [f"{head} met Rome." for head in heads]
    return pd.DataFrame({"text": texts, "head": heads, "tail": "Rome", "label": [names[each] for each in classes]})


CLASSES = np.arange(60) % 3
TABLE = pairs(CLASSES)
WRONG = 7
PROBABILITIES = 0.05 + 0.85 * np.eye(3)[np.where(np.arange(60) == WRONG, 2, CLASSES)]
SORTED = PROBABILITIES[:, np.argsort(NAMES)]
WITH_CLASSES = datasets.Dataset.from_pandas(TABLE.assign(label=CLASSES)).cast_column(
    "label", datasets.ClassLabel(names=NAMES)
)
INDEXES = {
    "shuffled": pd.Index(np.random.default_rng(0).permutation(60)),
    "repeated": pd.Index(["a", "b", "c", "d"] * 15, name="source"),
    "text": pd.Index([f"row {at}" for at in range(60)]),
    "two levels": pd.MultiIndex.from_product([list("abcdef"), range(10)], names=["text", None]),
    "dates": pd.date_range("2020", periods=60, tz="Europe/Rome"),
}


def test_dir_lists_the_public_names():
    assert {"Audit", "rank", "check", "apply_patch", "Fixing"} <= set(dir(auditor))
    assert all(hasattr(auditor, name) for name in dir(auditor)) and "import_module" not in dir(auditor)


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_suspects_have_the_callers_index_and_leave_no_folder(index, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    before = set(Path().iterdir())
    ranked = auditor.rank(TABLE.set_axis(index), pd.DataFrame(PROBABILITIES, index, NAMES))
    assert ranked.index.equals(index[ranked["sentence"].str.extract(r"Ann(\d+)")[0].astype(int)])
    assert (ranked.index[0], ranked["suggestion"].iloc[0], len(ranked)) == (index[WRONG], "born_in", 60)
    assert ranked.index.names == index.names and set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("data", "matrix", "labels", "suggestion"),
    [
        (TABLE, PROBABILITIES.tolist(), np.array(NAMES), "born_in"),
        (TABLE, SORTED, None, "born_in"),
        (TABLE.to_dict("records"), SORTED, None, "born_in"),
        (TABLE.astype({"label": pd.CategoricalDtype(NAMES)}), PROBABILITIES, None, "born_in"),
        (TABLE.astype({"label": pd.CategoricalDtype(NAMES)}), SORTED, None, "born_in"),
        (TABLE.assign(label=CLASSES), PROBABILITIES, None, "2"),
        (TABLE.assign(label=5 * CLASSES), PROBABILITIES, None, "10"),
        (TABLE.assign(label=CLASSES), PROBABILITIES, NAMES, "born_in"),
        (TABLE.assign(label=CLASSES).to_dict("records"), PROBABILITIES, NAMES, "2"),
        (WITH_CLASSES, PROBABILITIES, None, "born_in"),
        (WITH_CLASSES, PROBABILITIES, [0, 1, 2], "born_in"),
        (TABLE.assign(split=["train", "test"] * 30), SORTED, None, "born_in"),
        (TABLE, pd.DataFrame(PROBABILITIES, columns=NAMES).sample(frac=1, random_state=0), None, "born_in"),
    ],
)
def test_a_matrix_finds_its_labels(data, matrix, labels, suggestion):
    ranked = auditor.rank(data, matrix, labels)
    assert (ranked.index[0], ranked["suggestion"].iloc[0], len(ranked)) == (WRONG, suggestion, 60)
    assert ranked["score"].iloc[0] > 0.9 > 0.1 > ranked["score"].iloc[1]


@pytest.mark.parametrize(
    ("matrix", "labels", "message"),
    [
        (PROBABILITIES, None, "usual order.*labels=model.classes_"),
        (PROBABILITIES[:, :2], None, "2 columns.*3 labels"),
        (PROBABILITIES, TABLE["label"], "names the 3 columns.*60 names"),
        (PROBABILITIES[1:], NAMES, "59 rows.*60 examples"),
        (CLASSES, None, "a column for each label"),
    ],
)
def test_a_matrix_that_does_not_fit_is_refused(matrix, labels, message):
    with pytest.raises(AuditorError, match=message):
        auditor.rank(TABLE, matrix, labels)


def test_a_refusal_lists_integer_classes_in_their_order():
    with pytest.raises(AuditorError, match=r"usual order \(0, 5, 10\)"):
        auditor.rank(TABLE.assign(label=5 * CLASSES), PROBABILITIES[:, :2])


@pytest.mark.parametrize(
    ("data", "called"), [(TABLE[["label"]], "The table"), ({"test": TABLE[["label"]]}, "The table `test`")]
)
def test_a_refusal_names_the_table_and_not_its_scratch_file(data, called):
    with pytest.raises(AuditorError, match=f"^{called} holds no dataset"):
        Audit().load(data)


def test_labels_name_an_audits_integer_classes_and_leave_the_users_wording():
    table = TABLE.assign(label=CLASSES)
    audit = Audit().load(table, negative="1")
    audit.name_relations(pd.DataFrame({"id": [2], "wording": ["{head} is a native of {tail}"]}))
    audit.use_probabilities(PROBABILITIES, NAMES)
    sheet = audit.suspects(entailment_budget=0)
    claims = " ".join(sheet["claim"])
    assert "Ann0 works for Rome." in claims and "Ann2 is a native of Rome." in claims
    audit.verdicts(sheet.head(1).assign(verdict=2), reviewer="me")
    pd.testing.assert_frame_equal(audit.export(), table.assign(label=PROBABILITIES.argmax(1)))


def test_predictions_may_be_the_numbers_of_classes():
    audit = Audit().load(WITH_CLASSES)
    found = audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=PROBABILITIES.argmax(1)))
    assert found[["label", "prediction"]].to_numpy().tolist() == [["no_relation", "born_in"]]


def test_skipped_and_repeated_rows_keep_the_matrix_in_line():
    table, matrix = TABLE.set_axis(INDEXES["text"]), SORTED.copy()
    table.loc["row 2", "label"], matrix[2] = "", np.nan
    table.loc["row 4"] = table.loc["row 1"]
    for given in (matrix, np.delete(matrix, 2, 0)):
        ranked = auditor.rank(table, given)
        assert ranked.index[0] == "row 7" and set(ranked.index) == set(table.index) - {"row 2"}
        assert ranked.attrs["skipped"] == [("row 2", "the label is empty")]
    table.to_csv("pairs.csv", index=False)
    for name, source in {"file": "pairs.csv", "split": table.assign(split=["test"] * 30 + ["train"] * 30)}.items():
        audit = Audit(name).load(source)
        audit.use_probabilities(matrix)
        assert audit.examples.query("prediction != label")["id"].tolist() == ["s7e0"]


def test_a_table_is_ranked_without_probabilities():
    texts = ["Ann was born in Rome.", "Ann has never heard of Rome.", "Ann, a native of Rome, sang."]
    table = pd.DataFrame({"text": texts, "head": "Ann", "tail": "Rome", "label": "P19"}, index=[5, 3, 9])
    assert auditor.rank(table).index[0] == 3


@pytest.mark.parametrize(("sharpness", "names"), [(0.5, NAMES), (1, [*NAMES, *"abcdefg"]), (4, list("abcdefgh"))])
def test_good_probabilities_rank_as_well_as_cleanlab_and_give_the_share_of_errors(sharpness, names):
    random, count = np.random.default_rng(0), len(names)
    true = random.integers(count, size=2000)
    given = np.where(random.random(2000) < 0.1, (true + random.integers(1, count, 2000)) % count, true)
    matrix = softmax(sharpness * (random.normal(size=(2000, count)) + 2.5 * np.eye(count)[true]), axis=1)
    scores, wrong = auditor.rank(pairs(given, names), matrix, names)["score"].sort_index(), given != true
    assert roc_auc_score(wrong, scores) > roc_auc_score(wrong, -get_label_quality_scores(given, matrix)) - 0.002
    assert scores.mean() == pytest.approx(wrong.mean(), abs=0.02)
    assert wrong[scores > 0.5].mean() == pytest.approx(scores[scores > 0.5].mean(), abs=0.08)


def released(data, verdicts, **options):
    """From an audit that is opened anew. The `verdicts` are by place."""
    audit = Audit().load(data)
    ids = audit.examples["id"].iloc[list(verdicts)]
    audit.verdicts(pd.DataFrame({"id": ids, "verdict": list(verdicts.values())}), reviewer="me")
    return Audit().export(**options)


VERDICTS = {0: "born_in:reversed", 2: "wrong", 3: "works_for|born_in"}
PLACES = [0, 1, 3, 3, *range(4, 60)]


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_release_has_the_callers_index_columns_and_types(index):
    table = TABLE.assign(
        head_span=[(0, len(head)) for head in TABLE["head"]],
        tail_span=[(len(head) + 5, len(head) + 9) for head in TABLE["head"]],
        head_type=pd.Categorical(["PER"] * 60),
        tail_type=pd.Categorical(["LOC"] * 60),
        votes=pd.array([1, None] * 30, "Int8"),
        remark=[1, "one", None, 2**70] * 15,
        day=datetime.date(2020, 1, 1),
        vector=list(np.ones((60, 2), np.float32)),
    ).astype({"label": pd.CategoricalDtype(NAMES, ordered=True), "tail": object})
    table[7] = np.float32(0.1)
    table = table.set_axis(index)
    expected = table.iloc[PLACES].assign(
        head_type=pd.Categorical(["LOC"] + ["PER"] * 59, ["PER", "LOC"]),
        tail_type=pd.Categorical(["PER"] + ["LOC"] * 59, ["LOC", "PER"]),
    )
    for name, value in {"head": "Rome", "tail": "Ann0", "head_span": (9, 13), "tail_span": (0, 4)}.items():
        expected.iat[0, expected.columns.get_loc(name)] = value
    expected.iloc[[0, 3], 3] = "born_in"
    release = released(table, VERDICTS)
    pd.testing.assert_frame_equal(release, expected, check_freq=False)
    assert set(map(type, release["head_span"])) == {tuple} and release["vector"].iloc[0].dtype == np.float32


@pytest.mark.parametrize(
    "labels", [pd.array(CLASSES, "int8"), pd.Categorical(CLASSES), CLASSES.astype(object), CLASSES > 0]
)
def test_labels_keep_their_type(labels):
    table = TABLE.assign(label=labels)
    expected = table.assign(label=labels[[1, *range(1, 60)]])
    pd.testing.assert_frame_equal(released(table, {0: f"only {labels[1]}"}), expected)


def test_an_added_row_gets_a_new_id_in_the_index():
    release = released(TABLE.rename_axis("id"), VERDICTS)
    assert release.index[:5].tolist() == [0, 1, 3, 60, 4] and release.index.name == "id"


def test_records_come_back_as_records():
    records = [record | ({"seen": (1, 2)} if at % 2 else {}) for at, record in enumerate(TABLE.to_dict("records"))]
    expected = [dict(records[place]) for place in PLACES]
    expected[0] |= {"head": "Rome", "tail": "Ann0", "label": "born_in"}
    expected[3]["label"] = "born_in"
    assert released(records, VERDICTS) == expected


def test_a_dataset_comes_back_with_its_features_in_another_process():
    release = released(datasets.DatasetDict(train=WITH_CLASSES.select([9]), test=WITH_CLASSES), VERDICTS)
    assert release.features == WITH_CLASSES.features and release["label"][:4] == [2, 1, 0, 2]
    script = "import auditor; print(auditor.Audit().export().features)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str(WITH_CLASSES.features)


def test_a_release_follows_what_was_loaded_last():
    TABLE.to_csv("pairs.csv", index=False)
    audit = Audit().load(TABLE.to_dict("records")).load(TABLE.set_axis(INDEXES["text"]))
    assert audit.export().index.equals(INDEXES["text"])
    audit.revise(TABLE[10:])
    pd.testing.assert_frame_equal(audit.export(), TABLE[10:])
    audit.revise("pairs.csv")
    pd.testing.assert_frame_equal(audit.export(), TABLE)
    with pytest.raises(AuditorError, match="A patch is a file"):
        audit.export(patch=True)


def test_a_best_guess_has_each_labels_probability():
    audit = Audit().load(TABLE)
    audit.use_probabilities(SORTED)
    audit.entail(budget=0)
    release = audit.export(best_guess=True, changes="changes.csv")
    assert release.loc[WRONG, "label"] == "born_in" and release["label_probability"].between(0.5, 1).all()
    assert pd.read_csv("changes.csv")["id"].tolist() == ["s7e0"]
