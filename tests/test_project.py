"""The manual's commands run, and the packages keep their order."""

import ast
import re
import shlex
from pathlib import Path

import pytest
from helpers import TRUTH, run, write, write_corpus

from auditor import Audit
from auditor.cli.reference import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = [
    "files",
    "corpus",
    "store",
    "wikidata",
    "model",
    "predictions",
    "signals",
    "stats",
    "review",
    "fixes",
    "experiments",
    "report",
    "page",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_what_the_manual_shows_runs(page, encoder, endpoint, monkeypatch):
    """On a small corpus with a small model. `.ci/check-install` runs the demo, and test_pages.py the review page."""
    write_corpus("corpus", 60, 0, "test.json"), write_corpus("corpus", 90, 1, "train.json")
    examples = Audit().load("wikidata", data="corpus").examples
    write("pairs.csv", examples.to_csv(index=False))
    write("predictions.csv", examples[["id"]].assign(prediction=examples["id"].map(TRUTH)).to_csv(index=False))
    monkeypatch.setenv("AUDITOR_ENDPOINT", endpoint)
    small = ["--encoder", encoder, "--epochs", "6" if "wikidata" in page.name else "1"]
    if page.name == "reviewing.md":
        run("disagreements", "--predictions", "predictions.csv")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("auditor ")]
    for _, command, *rest in (shlex.split(line, comments=True) for line in lines):
        trains = command in ("train", "disagreements", "experiment") and not {"--predictions", "--model"} & set(rest)
        if command not in ("demo", "review"):
            run(command, *rest, *(small if trains else []))
    for block in blocks(page, "python"):
        exec(block, {})
    assert lines or blocks(page, "python")


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower()


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_those_above(layer):
    banned = [f"auditor.{below}" for below in LAYERS[LAYERS.index(layer) + 1 :]] + ["torch"] * (layer != "model")
    for file in (ROOT / "auditor" / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "module", node.names[0].name).startswith(tuple(banned)), file
