"""Files as people save them, awkward examples, limits and the download."""

import gzip
import hashlib
import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import answers, row, run, stand_in, write
from hypothesis import given
from hypothesis import strategies as st

import auditor
from auditor import Audit, AuditorError
from auditor.corpus import download
from auditor.files import limits
from auditor.files.outputs import Outputs
from auditor.files.sources import Source
from auditor.files.tables import read_table, text_column

TABLE = pd.DataFrame(
    [
        row("Zürich, a city; in Switzerland", "Zürich", "Switzerland", "P17", id="a"),
        row("Ulm or Pisa", "Ulm", "Pisa", "P0", id="b"),
    ]
)
CSV = TABLE.to_csv(index=False)


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.to_csv(index=False, sep=";"),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.encode("utf-32"),
        ("\ufeff" + CSV).encode("utf-16-be"),
        re.sub(",(?! )", ", ", CSV),
        TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
        "My labels, 2026\n\n" + CSV.replace("\n", "\n,,,\n\n"),
        TABLE.rename(columns=lambda name: name.replace("_", " ").title()).to_csv(index=False),
        CSV.replace("P17", "p17").replace(",6,", ",6.0,"),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(saved):
    pd.testing.assert_frame_equal(Audit("a").load(write("saved.csv", saved)).examples, Audit("b").load(TABLE).examples)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace(",b\n", ",a\n"), "row 3: the id 'a' is also on row 2"),
        (CSV.replace('"', ""), "row 2: more cells"),
        (CSV.replace("Ulm or", '"Ulm or'), "row 3"),
        (CSV.replace("tail_end", "end"), "has no 'tail_end'"),
        (CSV.replace("Ulm or", "Ulm" + " " * 100_000), "row 3: the text is over the limit"),
        ('[{"tokens": ["cut', "not valid JSON"),
        ("[" * 1_000_000, "nested deeper"),
        (gzip.compress(bytes(80 * 2**20), 9), "expands more than"),
        ("", "holds no dataset"),
        (CSV.replace("Zürich", "Цюрих и его большое озеро").replace("Pisa", "Пиза").encode("cp1251"), "--encoding"),
    ],
    ids=range(10),
)
def test_bad_input_names_the_file_and_the_cause(content, message):
    error = run("check", write("bad.csv", content), ok=False).err
    assert "bad.csv" in error and message in error


def test_check_finds_each_kind_of_fault():
    fine = row("Ulm is in Germany", "Ulm", "Germany", "P17")
    write("set/train.csv", pd.DataFrame([fine]).to_csv())
    test = [
        fine,
        fine,
        fine | {"label": "P131"},
        fine | {"tail_end": 99},
        row("New York City", "New York City", "York", "P0"),
        row("Ulm", "Ulm", "Ulm", "P0"),
    ]
    write("set/test.csv", pd.DataFrame(test).to_csv())
    counts = {each["check"]: each["count"] for each in auditor.check("set")["findings"] if each["split"] == "test"}
    assert counts == {
        "skipped": 1,
        "duplicates": 1,
        "conflicting_labels": 3,
        "same_span": 1,
        "overlapping_spans": 1,
        "rare_labels": 5,
        "missing_types": 5,
        "shared_sentences": 3,
        "shared_pairs": 3,
        "unseen_labels": 3,
    }
    run("check", "set")
    run("check", "set", "--strict", ok=False)
    run("check", "set/train.csv", "--strict")


def test_text_that_was_garbled_is_pointed_out():
    garbled = TABLE.assign(
        text=[TABLE["text"][0], "Ulm or Pisa, " + "Łódź in Zürich".encode().decode("cp1252", "ignore")]
    )
    assert {each["check"]: each["count"] for each in auditor.check(garbled)["findings"]}["garbled_text"] == 1


def test_the_negative_label_can_be_set():
    table = TABLE.assign(label=["apart", "near"])
    assert auditor.check(table, negative="Apart")["splits"][0]["negative_share"] == 0.5
    with pytest.raises(AuditorError, match="No example has the label"):
        auditor.check(table, negative="void")


def labelled(*labels):
    return [row(f"Ulm lies in Germany {label}", "Ulm", "Germany", label) for label in labels]


@pytest.mark.parametrize(
    "labels",
    [
        ("false", "true"),
        ("False", "Other", "effect"),
        ("DDI-false", "DDI-effect"),
        ("unrelated", "positive", "negative"),
        ("not related", "treats"),
        ("No_Interaction", "binds"),
        ("NIL", "born_in"),
        ("unknown", "spouse"),
        ("0", "1"),
    ],
)
def test_a_label_that_plainly_means_no_relation_is_read_so(labels):
    found = auditor.check(labelled(*labels))
    assert (found["negative"], found["relations"]) == (labels[0], len(labels) - 1)


@pytest.mark.parametrize("labels", [("negative", "positive"), ("no_effect", "raises"), ("-1", "1")])
def test_a_label_that_may_mean_no_relation_is_asked_about(labels):
    with pytest.raises(AuditorError, match=f"--negative {labels[0]}.*all are relations, pass --negative no_relation"):
        auditor.check(labelled(*labels))
    assert auditor.check(labelled(*labels), negative=labels[0])["relations"] == len(labels) - 1
    assert auditor.check(labelled(*labels), negative="no_relation")["relations"] == len(labels)


def test_two_names_for_no_relation_are_refused_and_so_is_a_third():
    with pytest.raises(AuditorError, match="Several labels seem to mean no relation: NA, false"):
        auditor.check(labelled("false", "NA", "near"))
    with pytest.raises(AuditorError, match="No example has the label 'none'"):
        auditor.check(labelled("NA", "near"), negative="none")


def test_an_id_that_a_spreadsheet_may_have_changed_is_refused():
    audit = Audit().load(TABLE.assign(id=["007", "7"]))
    with pytest.raises(AuditorError, match="row 2: a spreadsheet may have"):
        audit.verdicts(write("verdicts.csv", "id,verdict\n7,wrong\n"))
    with pytest.raises(AuditorError, match="no example has the id '1.2E.07'"):
        audit.verdicts(answers(**{"1.2E+07": "wrong"}))
    assert audit.verdicts(answers(**{"007": "wrong"})).added == 1


@given(st.text("=+-@' a,;\"é", min_size=1).map(str.strip).filter(bool))
def test_written_cells_are_never_formulas_and_read_back(text):
    Outputs().write_table(Path("cells.csv"), pd.DataFrame({"id": [text], "verdict": ""}))
    table = read_table(Source(Path("cells.csv")), "id", "verdict")
    assert table["id"].iloc[0][0] not in "=+-@"
    assert text_column(table, "id").tolist() == [text]


def test_the_download_is_checked_and_cached(monkeypatch):
    monkeypatch.setenv("AUDITOR_CACHE", "cache")
    monkeypatch.setattr(download, "SHA256", hashlib.sha256(b"corpus").hexdigest())

    def fetch(*mirrors):
        monkeypatch.setattr(download, "MIRRORS", mirrors)
        return download.fetch_wikidata_corpus()

    with stand_in(lambda *_: (200, {}, b"a login page")) as wrong, stand_in(lambda *_: (200, {}, b"corpus")) as right:
        with pytest.raises(AuditorError, match="checksum differs.*tudatalib.*--data"):
            fetch(wrong)
        assert not list(Path("cache").iterdir())
        path = fetch(wrong, right)
    assert fetch(right) == path
    assert path.read_bytes() == b"corpus"


@pytest.mark.parametrize("text", ['"Ann lives in Rome"', '"Ann" lives in Rome', 'So "Ann" lives in Rome'])
def test_quotes_in_tab_separated_text_survive_quoted_or_not(text):
    table = pd.DataFrame([row(text, "Ann", "Rome", "P551")])
    joined = "\t".join(table.columns) + "\n" + "\t".join(map(str, table.iloc[0])) + "\n"
    for content in (joined, table.to_csv(sep="\t", index=False)):
        assert Audit().load(write("pairs.tsv", content)).examples["text"].tolist() == [text]


def test_utf_8_with_little_of_another_script_is_never_taken_for_another_encoding():
    rows = [row(f"Ilsa was born in Norvale {n}", "Ilsa", "Norvale", "born_in") for n in range(18)]
    table = pd.DataFrame([row("级躲唉览", "级躲", "唉览", "born_in"), *rows])
    assert Audit().load(write("pairs.csv", table.to_csv(index=False))).examples["text"][0] == "级躲唉览"


@pytest.mark.parametrize(
    ("word", "encoding"), [("Zürich", "cp1252"), ("Gdańsk", "cp1250"), ("Москва", "cp1251"), ("東京都中央区", "cp932")]
)
def test_no_encoding_is_guessed(word, encoding):
    text = CSV.replace("Zürich", word)
    error = run("check", write("pairs.csv", text.encode(encoding)), ok=False).err
    assert "line 2" in error and "--encoding" in error
    assert Audit().load("pairs.csv", encoding=encoding).examples["text"][0].startswith(word)
    marked = write("marked.csv", text.encode("utf-8-sig"))
    assert Audit("marked").load(marked, encoding=encoding).examples["text"][0].startswith(word)


@pytest.mark.parametrize(
    ("command", "content"),
    [
        (["verdicts"], "id,verdict,note\na,wrong,Łódź\n"),
        (["relations", "--relations"], "id,wording\nP17,{head} leży w {tail}\n"),
    ],
)
def test_a_table_of_a_persons_work_in_a_legacy_encoding_is_kept_until_it_is_saved_as_advised(command, content):
    audit = Audit().load(TABLE)
    error = run(*command, write("work.csv", content.encode("cp1250")), ok=False).err
    assert "CSV UTF-8" in error and "--encoding" not in error
    assert "not recorded" in run("verdicts", "--output", "work.csv", ok=False).err
    run(*command, write("work.csv", content.encode("utf-8-sig")))
    assert content.strip().split(",")[-1] in [*audit.list_verdicts()["note"], *audit.relations()["wording"]]


@pytest.mark.parametrize("saved", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_a_columnar_table_is_read_in_pieces_from_the_disk(saved, monkeypatch):
    table = pd.DataFrame({"id": range(70_000)})
    saved(table, "table")
    whole = Path("table").read_bytes()
    write("table.gz", gzip.compress(whole))
    assert read_table(Source(Path("table.gz")), "id")["id"].tolist() == table["id"].tolist()
    monkeypatch.delattr(Source, "read")
    assert read_table(Source(Path("table")), "id")["id"].tolist() == table["id"].tolist()
    with pytest.raises(AuditorError, match="damaged or cut short"):
        read_table(Source(write("cut", whole[:-100])), "id")
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    with pytest.raises(AuditorError, match="over the limit"):
        read_table(Source(Path("table")), "id")
