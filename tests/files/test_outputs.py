"""Every command writes through one door: the format follows the suffix, and inputs and unrecorded work are safe."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import BIN, answers, row, run, write

from auditor import Audit
from auditor.files.outputs import Outputs

TABLE = pd.DataFrame(
    row(f"Ann \x1b[31m{number} saw Łódź", "Ann", "Łódź", "P19", id=f"r{number}") for number in range(4)
)
WRITERS = [
    "sample",
    "sample --estimate 4",
    "suspects",
    "verdicts",
    "relations",
    "fix",
    "report",
    "export",
    "check table1.csv",
    "resolve-types --types types.csv",
]


@pytest.fixture(autouse=True)
def small(own_folder):
    write("guesses.csv", TABLE[["id"]].assign(prediction="P20").to_csv()), write("types.csv", "entity,type\n")
    run(
        "disagreements",
        write("table1.csv", TABLE.to_csv(index=False)),
        "--predictions",
        "guesses.csv",
        "--entailment-budget",
        0,
    )


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_replaces_an_input_or_unrecorded_work(command):
    Path("link.csv").symlink_to("table1.csv")
    write("verdicts.csv", "id,verdict\nr0,P20\n"), write("notes.csv", "id,verdict,note\nr0,,hard\n")
    for name in ("table1.csv", "link.csv", "guesses.csv", "verdicts.csv", "notes.csv"):
        before = Path(name).read_bytes()
        error = run(*command.split(), "--output", name, ok=False).err
        assert ("never overwritten" in error or "not recorded" in error) and Path(name).read_bytes() == before


def test_notes_are_recorded_and_then_their_sheet_may_go():
    run("verdicts", write("notes.csv", "id,verdict,note\nr0,,hard\n"))
    run("sample", "--output", "notes.csv")
    assert Audit().list_verdicts()["note"].tolist() == ["hard"] and len(Audit().suspects()) == 4


@pytest.mark.parametrize("edit", [{"wording": "{head} hails from {tail}"}, {"name": "home town"}])
def test_edited_wording_is_safe_until_it_is_taken_back(edit):
    for _ in range(2):
        run("relations", "--output", "relations.csv")
    pd.read_csv("relations.csv").assign(**edit).to_csv("relations.csv", index=False)
    assert "not recorded" in run("relations", "--output", "relations.csv", ok=False).err
    Audit().name_relations("relations.csv")
    run("relations", "--output", "relations.csv")
    assert edit.items() <= pd.read_csv("relations.csv").iloc[0].to_dict().items()


def test_rows_that_were_recorded_before_are_not_called_empty():
    Audit().verdicts(answers(r0="wrong"))
    run("sample", "--output", "sheet.csv")
    assert "1 were already there, and 3 rows are empty" in run("verdicts", "sheet.csv").out


def test_verdicts_typed_beside_an_export_are_safe():
    Audit().verdicts(answers(r0="wrong"))
    run("export", "--output", "out.csv", "--keep-rejected")
    pd.read_csv("out.csv.unresolved.csv").assign(verdict="P20").to_csv("out.csv.unresolved.csv", index=False)
    assert "not recorded" in run("export", "--output", "out.csv", ok=False).err
    run("verdicts", "out.csv.unresolved.csv")
    run("export", "--output", "out.csv")
    assert pd.read_csv("out.csv")["label"][0] == "P20"


def test_tables_replace_their_own_earlier_set_and_nothing_else():
    before = Path("table1.csv").read_bytes()
    assert "table1.csv" in run("report", "--tables", ".", ok=False).err and Path("table1.csv").read_bytes() == before
    write("tables/mine.csv", "kept")
    run("report", "--tables", "tables")
    assert Path("tables/table6.csv").exists()
    Audit("other").load(TABLE).report(tables="tables")
    assert not Path("tables/table6.csv").exists() and Path("tables/mine.csv").read_text() == "kept"


@pytest.mark.parametrize(
    ("name", "read"),
    [("s.xlsx", pd.read_excel), ("s.tsv", pd.read_table), ("s.parquet", pd.read_parquet), ("s.csv.gz", pd.read_csv)],
)
def test_the_format_follows_the_suffix_and_reads_back(name, read):
    run("sample", "--output", name)
    assert sorted(read(name)["id"]) == TABLE["id"].tolist()
    assert "4 rows are empty" in run("verdicts", name).out


@pytest.mark.parametrize("command", ["sample", "report", "export"])
def test_a_suffix_that_cannot_be_written_is_refused(command):
    run(command, "--output", "out.pdf", ok=False)
    assert not Path("out.pdf").exists()


def test_a_link_stays_a_link_and_a_private_file_private():
    write("real.csv", "old").chmod(0o600)
    Path("link.csv").symlink_to("real.csv")
    run("sample", "--output", "link.csv")
    assert Path("link.csv").is_symlink() and Path("real.csv").stat().st_mode & 0o777 == 0o600
    assert "r0" in Path("real.csv").read_text() and "\x1b" not in Path("real.csv").read_text()


def test_files_that_are_written_again_keep_their_permissions():
    Audit().export("out.csv", changes="changes.csv")
    Path("changes.csv").chmod(0o640)
    before = {path: path.stat().st_mode for path in Path().glob("*.*")}
    Audit().export("out.csv", changes="changes.csv")
    assert {path: path.stat().st_mode for path in Path().glob("*.*")} == before


KILLED_WRITE = """
import os, sys
from pathlib import Path
from auditor.files.outputs import Outputs

renames, rename = iter(range(int(sys.argv[1]))), Path.replace
Path.replace = lambda *paths: os._exit(9) if next(renames, None) is None else rename(*paths)
Outputs().write({Path(name): b"new" for name in sys.argv[2:]}, describing=Path("set/card"))
"""


@pytest.mark.parametrize(("renames", "left"), [(0, {"data": "old"}), (2, {"data": "new", "changes": "new"})])
def test_a_killed_write_mixes_no_versions_and_the_next_clears_it_up(renames, left):
    paths = [write(f"set/{name}", "old") for name in ("data", "card", "changes")]
    assert subprocess.run([sys.executable, "-c", KILLED_WRITE, str(renames), *paths]).returncode == 9
    assert {path.name: path.read_text() for path in paths if path.exists()} == left
    under_way = write(f"set/.partial-{os.getpid()}-big", "")
    Outputs().write({Path("set/other"): b""})
    assert list(Path("set").glob(".*")) == [under_way]


def test_a_pipe_in_a_windows_code_page_takes_any_letter():
    done = subprocess.run(
        [BIN / "auditor", "sample"], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert done.returncode == 0 and "Łódź".encode() in done.stdout and b"\x1b[31m" not in done.stdout
