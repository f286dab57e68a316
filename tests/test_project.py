"""The manual's commands run, and the packages keep their order."""

import ast
import json
import re
import shlex
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pandas as pd
import pytest
from helpers import TRUTH, run, write, write_corpus

from auditor import Audit
from auditor.cli.reference import reference
from auditor.corpus.examples import mentions

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
ON_WIKIDATA = ("README.md", "wikidata.md")
# These pages go on from an audit of this dataset.
AUDITED = {
    "clean.md": "pairs.csv",
    "team.md": "pairs.csv",
    "releases.md": "pairs.csv",
    "training.md": "sentences.json",
    "page.md": "sentences.json",
}
LAYERS = [
    "errors",
    "progress",
    "files",
    "relations",
    "corpus",
    "store",
    "wikidata",
    "model",
    "predictions",
    "signals",
    "ranking",
    "stats",
    "review",
    "estimates",
    "fixes",
    "release",
    "revising",
    "overview",
    "experiments",
    "presentation",
    "report",
    "page",
    "arguments",
    "audit",
    "functions",
    "demo",
    "cli",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def as_document(number, sentence):
    """One of the corpus's sentences, in DocRED's form."""
    spans = [entity["tokenpositions"] for entity in sentence["vertexSet"]]
    return {
        "title": f"Document {number}",
        "sents": [sentence["tokens"]],
        "vertexSet": [[{"sent_id": 0, "pos": [span[0], span[-1] + 1]}] for span in spans],
        "labels": [
            {"h": spans.index(edge["left"]), "t": spans.index(edge["right"]), "r": edge["kbID"]}
            for edge in sentence["edgeSet"]
            if edge["kbID"] != "P0"
        ],
    }


def write_what_the_manual_names():
    write_corpus("corpus", 60, 0, "test.json"), write_corpus("corpus", 90, 1, "train.json")
    examples = Audit("source").load("corpus").examples
    write("pairs.csv", examples.to_csv(index=False))
    write("test.csv", Audit("other").load("corpus/train.json").examples.to_csv(index=False))
    truth = examples["id"].map(TRUTH)
    for name, predicted in (("predictions.csv", truth), ("bert.csv", truth), ("lstm.csv", examples["label"])):
        write(name, examples[["id"]].assign(prediction=predicted).to_csv(index=False))
    write("rulings.csv", examples[["id"]].head(3).assign(verdict="label").to_csv(index=False))
    named = zip(
        examples["text"], mentions(examples, "head"), examples["label"], mentions(examples, "tail"), strict=True
    )
    write("triples.jsonl", [{"text": text, "triples": [triple]} for text, *triple in named if triple[1] != "P0"][:30])
    sentences = json.loads(write_corpus(".", 60).read_text())
    write("documents.json", [as_document(number, each) for number, each in enumerate(sentences)])


def fill_in(sheet):
    """As the manual's reader does before recording it. Documents have no planted truth, so their labels stand."""
    table = pd.read_csv(sheet, dtype=str)
    table.fillna({"verdict": table["id"].map(TRUTH).fillna("label")}).to_csv(sheet, index=False)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_what_the_manual_shows_runs(page, encoder, narrow_encoder, endpoint, monkeypatch):
    """On a small corpus with a small model. `.ci/check-install` runs the demo, and test_pages.py the review page."""
    write_what_the_manual_names()
    monkeypatch.setenv("AUDITOR_ENDPOINT", endpoint)
    small = ["--encoder", narrow_encoder, "--epochs", "1"]
    if page.name in ON_WIKIDATA:
        small = ["--encoder", encoder, "--epochs", "6"]
        Audit().load("wikidata", data="corpus")
    if page.name in AUDITED:
        run("disagreements", AUDITED[page.name], "--predictions", "predictions.csv", "--entailment-budget", "0")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("auditor ")]
    for _, command, *rest in (shlex.split(line, comments=True) for line in lines):
        trains = command in ("train", "disagreements", "experiment") and not {"--predictions", "--model"} & set(rest)
        if command == "verdicts" and not rest[0].startswith("--"):
            fill_in(rest[0])
        if command in ("disagreements", "suspects") and page.name not in (*ON_WIKIDATA, "triples.md"):
            rest += ["--entailment-budget", "0"]  # the reader is slow, and runs on those pages
        if command not in ("demo", "review", "clean"):
            run(command, *rest, *(small if trains else []))
    exec("\n".join(blocks(page, "python")), {})  # as the cells of one notebook


def test_every_task_has_commands_that_run():
    """The tasks are the first column of the README's table of pages."""
    pages = [ROOT / path for path in re.findall(r"^\| \[.*?\]\((.*?)\)", PAGES[0].read_text(), re.MULTILINE)]
    assert pages and all(blocks(page, "sh") for page in pages)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"](docs/{page.name})" not in (ROOT / "README.md").read_text()] == []


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run `make docs`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)


def imported(source):
    """Every module that the source names, as `auditor.report` for `from auditor import report` too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            yield from (f"{node.module}.{each.name}" for each in node.names)


def layers_used(source):
    names = [name.split(".") for name in imported(source)]
    return {parts[1] if parts[0] == "auditor" else parts[0] for parts in names if parts != ["auditor"]} & {
        *LAYERS,
        "torch",
    }


@pytest.mark.parametrize(
    "line", ["from auditor import page", "import os, auditor.page.server", "from auditor.page import x"]
)
def test_the_layer_check_sees_every_form_of_import(line):
    assert layers_used(f"def later():\n    {line}") == {"page"}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_those_above(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], *["torch"] * (layer == "model")}
    if layer == "cli":  # the commands call the public names, and show their results
        allowed = {"errors", "progress", "presentation", "demo", "cli"}
    files = [*(ROOT / "auditor" / layer).rglob("*.py"), *(ROOT / "auditor").glob(f"{layer}.py")]
    assert files and {file.name: used for file in files if (used := layers_used(file.read_text()) - allowed)} == {}


MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path.read_text()
    for path in (ROOT / "auditor").rglob("*.py")
}


def circle_among(modules):
    """Imports inside functions and for typing count too. The top package only names the public API."""
    uses = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imported(source)} & modules.keys()
        for module, source in modules.items()
        if module != "auditor"
    }
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_modules_import_each_other():
    assert circle_among({"auditor.a": "from auditor import b", "auditor.b": "def f():\n    from auditor.a import x"})
    assert circle_among(MODULES) is None


def test_a_class_name_means_one_thing():
    names = Counter(
        node.name
        for source in MODULES.values()
        for node in ast.parse(source).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    # Each section of the report has its `Data`.
    assert [name for name, count in names.items() if count > 1 and name != "Data"] == []


def test_every_package_has_its_place():
    assert {path.stem for path in (ROOT / "auditor").glob("[!_]*") if path.name != "py.typed"} == set(LAYERS)
