"""The step of changes, and documents that are opened from it, in real Chromium."""

import shutil

import pytest
from helpers import run, stored_verdicts, write
from planted_documents import document, holds, truthfully
from planted_pairs import PAIRS, TRUE, finish, fixed_weights, in_bulk, leaning
from playwright.sync_api import expect
from reviewing import Tab, said

from auditor import Audit

ISLAND = {
    "title": "Catania <city>",
    "sents": [["Catania", "is", "a", "Sicilian", "port", "."], ["Sicily", "has", "Etna", "."]],
    "vertexSet": [
        [{"name": name, "type": kind, "sent_id": sentence, "pos": [at, at + 1]} for name, sentence, at in mentions]
        for kind, mentions in (
            ("LOC", [("Catania", 0, 0)]),
            ("LOC", [("Sicilian", 0, 3), ("Sicily", 1, 0)]),
            ("LOC", [("Etna", 1, 2)]),
            ("ORG", [("Catania", 0, 0)]),
        )
    ],
    "labels": [{"h": 0, "t": 1, "r": "P131", "evidence": [0]}],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    documents = Audit(folder / "documents").load(write(folder / "documents.json", list(map(document, range(200)))))
    with fixed_weights:
        finish(leaning(Audit(folder / "pairs").load(PAIRS), TRUE["label"]), reviews=150)
        finish(leaning(documents, holds(documents.examples), sureness=3), truthfully, reviews=100)
    return folder


@pytest.fixture
def opened(folder, browser):
    """Gives an audit, and a tab at its changes. The audit is one of the `folder`'s, by name, or any other."""
    with fixed_weights, browser.new_context(viewport={"width": 1366, "height": 640}) as context:
        servers = []

        def open_changes(audit, reviewer="Ann"):
            audit = Audit(shutil.copytree(folder / audit, "audit")) if isinstance(audit, str) else audit
            servers.append(audit.review(reviewer=reviewer))
            return audit, Tab(context, servers[-1].url + "#changes")

        yield open_changes
        for server in servers:
            server.stop()


def click(tab, button):
    tab.settle()
    button.click()
    tab.settle()


def test_a_point_is_picked_on_the_page_as_by_the_command(opened):
    audit, tab = opened("pairs")
    state = run("fix", "--json").json
    first, *_, last = points = state["points"]
    assert state["cut"] == 4 and state["measured_precision"] == last["precision"]
    expect(tab["#points b"]).to_have_text([f"{each['changes']} changes" for each in points])
    expect(tab["#points"]).to_be_in_viewport(ratio=1)

    click(tab, tab["#points button"].first)
    expect(tab["#totals"]).to_contain_text(str(audit.fix_status().settled.precision))
    assert run("fix", "--json").json["measured_precision"] == first["precision"]
    assert len(in_bulk(audit)) == first["changes"] < last["changes"]
    tab["#by-relation summary"].click()
    removed = (audit.export("out.csv").changes["label"] == "P47").sum()
    expect(tab["#by-relation tr"].filter(has_text="P47").locator("td + td")).to_have_text(["200", str(200 - removed)])

    assert "with the cut that you picked" in run("fix", "--cut", 2).out
    assert "no point 5" in run("fix", "--cut", 5, ok=False).err
    assert "keeps the promise of 99.9%" in run("fix", "--cut", 4, "--precision", 0.999, ok=False).err
    tab.reload()
    expect(tab["#points [aria-current=true]"]).to_have_attribute("value", "2")
    click(tab, tab["#advice [name=cut]"])
    assert run("fix", "--json").json == state


def test_every_change_can_be_reached_and_has_a_reason(opened):
    audit, tab = opened("pairs")
    seen, onward = [], tab["#changed"].get_by_text("Next")
    while True:
        expect(tab["#changed > .quiet"]).to_contain_text(f"{len(seen) + 1} to ")
        seen += tab["#changed li"].evaluate_all("(rows) => rows.map((row) => row.dataset.example)")
        expect(tab["#changed li:not(:has(.said p))"]).to_have_count(0)
        if not onward.count():
            break
        onward.click()
    assert sorted(seen) == sorted(audit.export("out.csv").changes["id"])


@pytest.mark.parametrize(("label", "word"), [("P47", "border"), ("P0", "born")])
def test_a_change_is_found_and_overruled_and_that_is_undone(opened, label, word):
    audit, tab = opened("pairs", reviewer=None)
    before, verdicts = audit.export("out.csv").changes, len(stored_verdicts())
    change = in_bulk(audit).query("label == @label").iloc[-1]
    tab["#change-search"].fill(f"{word} {change['head'].upper()}")
    entry = tab[f"#changed [data-example={change['id']}]"]
    expect(tab["#changed li"]).to_have_count(1)
    entry.get_by_text("Overrule").click()
    tab["#name"].fill("Bo")
    tab.press("Enter")
    expect(entry).to_contain_text("Bo answered")
    expect(tab["#totals h2"]).to_contain_text(f"{len(before) - 1} changes")
    assert set(before["id"]) - set(audit.export("out.csv").changes["id"]) == {change["id"]}
    assert said()[verdicts:] == [(change["id"], label) if label != "P0" else (change["id"],)]
    click(tab, entry.get_by_text("Undo"))
    expect(entry).to_contain_text("Overrule")
    assert audit.export("out.csv").changes.equals(before)


def test_a_rules_change_shows_the_facts_that_it_follows_from_and_goes_with_them(opened):
    audit, tab = opened("documents")
    change = in_bulk(audit).query("corrected == 'P17' and by.str.contains('by rule')").iloc[0]
    town, region, land = (name + change["document"][1:] for name in ("Town", "Region", "Land"))
    tab["#change-batch"].select_option(change["by"])
    tab["#change-search"].fill(change["id"])
    entry = tab[f"#changed [data-example={change['id']}]"]
    facts = entry.locator(".said [data-open]")
    expect(entry.locator("ins")).to_have_text(f"{town} is in the country {land}.")
    expect(facts).to_have_text([f"{town} is located in {region}.", f"{region} is in the country {land}."])
    click(tab, facts.first)
    tab.press("n", "n")
    expect(tab["#change-search"]).to_have_value(change["id"])
    expect(entry).to_have_count(0)


def test_a_document_is_opened_by_name_and_corrected(opened):
    audit = Audit().load(write("documents.json", [document(0), ISLAND]))
    _, tab = opened(leaning(audit, audit.examples["label"]))
    tab["#change-search"].fill("catania")
    click(tab, tab["#changed"].get_by_text(ISLAND["title"]))
    expect(tab["#changed .said"]).to_have_text(["Catania is located in Sicily."])
    click(tab, tab["#changed"].get_by_text("Judge"))
    expect(tab["#sentence cite"]).to_have_text(ISLAND["title"])
    expect(tab["#claim"]).to_contain_text("Catania is located in Sicily.")
    tab.press("n", "n")
    expect(tab["#changed del"]).to_have_text("Catania is located in Sicily.")

    click(tab, tab["#changed"].get_by_text("add a fact"))
    for name in ("Catania (ORG, 3)", "Etna"):  # the first shares its span with the town
        click(tab, tab["#sentence button"].filter(has_text=name))
    tab.choose("P159")
    expect(tab["#changed ins"]).to_have_count(1)
    changes = audit.export("out.json").changes[["head_entity", "tail_entity", "change"]]
    assert changes.to_numpy().tolist() == [["0", "1", "removed"], ["3", "2", "added"]]
