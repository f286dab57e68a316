"""The report in each state and form, and its page in real Chromium and Firefox."""

import base64
import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import LABELS, TRUTH, row, run, truthfully, write, write_corpus
from planted_pairs import answered
from playwright.sync_api import expect

from auditor import Audit
from auditor.presentation.tables import Table
from auditor.report import writing
from auditor.report.document import Section
from auditor.report.markup import latex_table
from auditor.review.policy import Decisions
from auditor.store.contents import Experiments
from auditor.store.folder import Store

HOSTILE = "=1+1 <script>document.title='ran'</script> \\input{x} 100% | Ulm & <b>Germany</b> \x1b[2J www.x.org 서울"
RELEASED_KEYS = """auditor created synthetic dataset examples sentences skipped skipped_examples check types experiments
run signals names disagreements categories groups error_rate error_rate_note category_examples suspects confusion
cleanlab scores corrected_scores verdicts credit"""
RELEASED_TABLES = "error-rate strata table6 table7 table8 suspects-missing suspects-unsupported scores table1 types"
CUT_OFF = """() => document.documentElement.scrollWidth > innerWidth
    || [...document.querySelectorAll(".frame, th, td")].some((box) => box.scrollWidth > box.clientWidth + 1)"""


@pytest.fixture
def reviewed(audit):
    for sheet in (audit.estimate_sample(200), audit.sample()):
        audit.verdicts(truthfully(sheet), reviewer="Ann")
    return audit


def opened(browser, audit, **options):
    audit.report("report.html")
    page = browser.new_page(**options)
    page.goto(Path("report.html").resolve().as_uri())
    return page


def every_form(audit, **options):
    """The text of each document and table file, by name."""
    report = writing.build_report(Decisions(Store(audit.folder), **options))
    for ending in ("html", "md", "tex", "csv"):
        write(f"forms/report.{ending}", writing.rendered(report, Path(f"report.{ending}")))
    audit.report("forms/report.json", tables="forms", **options)
    return {path.name: path.read_text() for path in Path("forms").glob("[!.]*")}


def test_the_first_screen_answers_without_scripts_or_requests(reviewed, browser):
    drawn = reviewed.estimate_sample(200).head(1)
    reviewed.verdicts(
        drawn.assign(verdict="wrong" if drawn["label"].isin(drawn["id"].map(TRUTH)).any() else "label"), reviewer="Bob"
    )
    reviewed.verdicts(truthfully(drawn), reviewer="Cy", adjudicate=True)
    rate, loaded = reviewed.error_rate(), []
    page = opened(browser, reviewed, java_script_enabled=False, viewport={"width": 1280, "height": 720})
    page.on("request", lambda request: loaded.append(request.url))
    page.reload()
    expect(page.locator(".headline strong").first).to_have_text(f"{rate['estimate']:.1%}")
    for words in (f"{rate['low']:.1%} to {rate['high']:.1%}", "and Bob (1).", "ruled on by Cy", "auditor fix"):
        expect(page.locator("header").get_by_text(words)).to_be_in_viewport()
    expect(page.locator("#worst-relations svg circle, #missing-relations svg circle").first).to_be_visible()
    for folded in ("#strata table", "#noise-matrix table"):
        expect(page.locator(folded)).to_be_hidden()
    assert len(loaded) == 1


def test_a_row_of_table_6_opens_onto_all_its_verdicts_and_notes(audit, browser):
    sheet = audit.sample("P0-P17")
    answers = ["P17|P131"] * 7 + ["P0"] * 3
    audit.verdicts(sheet.assign(verdict=answers, note=["only implied"] + [""] * 9), reviewer="Ann")
    page = opened(browser, audit, java_script_enabled=False)
    own = page.locator("#table6 tr", has_text="P0-P17")
    expect(own).to_contain_text("70.0% (39.7–89.2)")
    expect(page.locator("#table6 tr", has_text="P0-P47")).to_contain_text("unreviewed")
    examples = own.locator("+ tr li:visible")
    expect(examples).to_have_count(0)
    own.locator("summary").click()
    expect(examples).to_have_count(10)
    expect(examples.filter(has_text="Ann: only implied")).to_contain_text("Ann: P17 (country) and P131 (located in")
    expect(page.locator("#found-wrong li")).to_have_count(7)


def test_the_estimates_are_provisional_until_surprising_answers_have_had_a_second_look(audit):
    sheet = truthfully(audit.estimate_sample(200))
    least_doubted = sheet["id"].map(audit.examples.set_index("id")["score"]).nsmallest(3).index
    sheet.loc[least_doubted, "verdict"] = "wrong"
    audit.verdicts(sheet)
    again = audit.estimate_sample(200).query("verdict == ''")
    assert set(sheet["id"][least_doubted]) <= set(again["id"])
    caveat = f"provisional: {len(again)} surprising answers"
    assert caveat in audit.report()["answers"]["How sure"] and caveat in every_form(audit)["error-rate.tex"]
    audit.export("release.json")
    assert Path("release.json.card.md").read_text().count(caveat) == 2  # by the table, and for a paper
    audit.verdicts(again.assign(verdict=again["id"].map(sheet.set_index("id")["verdict"])))
    assert "provisional" not in audit.report()["answers"]["How sure"]


def test_answers_by_habit_give_no_rate_and_the_report_says_why(audit):
    audit.verdicts(audit.estimate_sample(200).assign(verdict="label"))
    report = audit.report()
    assert report["error_rate"] is None and "given by habit" in " ".join(report["caveats"])


def test_table_6_counts_unsure_apart(audit):
    audit.verdicts(audit.sample("P0-P17").assign(verdict=["P17"] + ["unsure"] * 9))
    audit.report("table6.csv")
    own = pd.read_csv("table6.csv", index_col=0).loc["P0-P17"]
    assert (own["Reviewed"], own["Undecided"]) == (1, 9) and own["Label is wrong low"] < 0.1


def test_a_category_whose_examples_all_have_verdicts_is_exact_without_a_sample(audit):
    members = audit.examples.query("label == 'P0' and prediction == 'P17'")[["id"]]
    answers = members.assign(verdict=["P0"] * 3 + ["P17"] * (len(members) - 3))
    audit.verdicts(answers[:-1])
    audit.verdicts(truthfully(audit.sample("P0-P47")))

    def shown():
        return next(line for line in every_form(audit)["table6.md"].splitlines() if line.startswith("| P0-P17 "))

    assert f"{len(members) - 1} reviewed outside its sample" in shown() and "| 0 | not measured |" in shown()
    audit.verdicts(answers[-1:])
    assert shown().endswith(f"| {1 - 3 / len(members):.1%} (exact) |") and "outside" not in shown()


def test_tiny_categories_that_were_reviewed_whole_do_not_stand_for_their_group():
    labels = [f"r{n}" for n in range(5) for _ in range(4)] + ["rare"]
    audit = Audit().load(pd.DataFrame([row(f"A{n} met B", f"A{n}", "B", each) for n, each in enumerate(labels)]))
    ids = audit.examples[["id"]]
    audit.disagreements(predictions=ids.assign(prediction=["rare"] * 20 + ["r0"]))
    audit.verdicts(ids.tail(1).assign(verdict="wrong"))
    assert audit.report()["groups"][-1]["error_rate"] is None and "rare-r0" not in every_form(audit)["table6.md"]
    audit.verdicts(ids.head(20).assign(verdict="label"))
    rate = audit.report()["groups"][-1]["error_rate"]
    assert [rate["low"], rate["estimate"], rate["high"]] == pytest.approx([1 / 21] * 3)


def test_a_repeated_sentence_does_not_stand_for_its_group():
    rows = [row("Ann met Bob", "Ann", "Bob", "r0")] * 8 + [row(f"A{n} met B", f"A{n}", "B", "r1") for n in range(20)]
    audit = Audit().load(pd.DataFrame(rows))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=["r1"] * 8 + ["r0"] * 20))
    audit.verdicts(audit.examples[["id"]].head(1).assign(verdict="label"))
    assert audit.report()["groups"][-1]["error_rate"] is None
    audit.verdicts(audit.sample("r1-r0", n=20).assign(verdict="wrong"))
    assert audit.report()["groups"][-1]["error_rate"]["low"] == pytest.approx(20 / 28)


def test_before_any_review_table_6_has_only_counts(audit):
    audit.report("table6.csv")
    assert pd.read_csv("table6.csv").columns.tolist() == ["Label-prediction", "Relations", "Count", "Mirror"]


def test_counts_of_one_are_singular():
    rows = [row("Ulm, Germany", "Ulm", "Germany", "P17"), row("Pisa, Italy", "Pisa", "Italy", "P0")]
    audit = Audit().load(pd.DataFrame(rows))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P0"), entailment_budget=0)
    sheet = audit.estimate_sample(2).sort_values("label").assign(verdict=["unsure", "wrong"])
    audit.verdicts(sheet)
    audit.verdicts(sheet, reviewer="tiny", source="model")
    text = every_form(audit)["report.md"]
    assert "of the 1 example that both judged" in text
    assert not re.findall(r"(?<![\w.,])(?<!Table )1 (?!is\b|has\b)(?:random )?[a-z]+s\b", text)


def test_the_key_comes_before_the_examples_and_every_link_leads_to_something_open(reviewed, browser):
    page = opened(browser, reviewed)
    for table in ("#table7", "#found-wrong", "#table6 .opened"):
        expect(page.locator(f"{table} .head").first).to_have_text("head")
    assert every_form(reviewed)["table7.md"].split("\n\n")[1] == "The **head** and the *tail* are marked."
    for link in page.locator("nav a").all():
        link.click()
        expect(page.locator(":target > h2 + *")).to_be_in_viewport()
    expect(page.locator("#provenance")).to_be_visible()


def test_in_firefox_rows_and_tables_open_and_nothing_is_cut_off(reviewed, firefox):
    reviewed.report("report.html")
    firefox.send("Navigate", url=Path("report.html").resolve().as_uri())
    for table in ("#table6", "#table7"):
        visible = f"() => document.querySelector('{table} .sentence').checkVisibility()"
        assert not firefox.evaluate(visible)
        firefox.click(f"{table} summary")
        assert firefox.evaluate(visible)
    firefox.evaluate("() => document.querySelectorAll('details').forEach((each) => each.open = true)")
    for width in (500, 800, 1280):
        firefox.send("SetWindowRect", width=width, height=800)
        assert not firefox.evaluate(CUT_OFF), width


def test_in_print_folded_tables_show_their_first_rows_and_ids_stay_whole(browser, firefox, pdftotext):
    ids = [f"e7798fb926b9403cfcd2e7798fb926b9{n:04}" for n in range(60)]
    rows = [row(f"A{n} met B at the fair that is held in spring", f"A{n}", "B", "P17") for n in range(60)]
    audit = Audit().load(pd.DataFrame(rows).assign(id=ids))
    audit.verdicts(audit.examples[["id"]].assign(verdict="wrong"))
    opened(browser, audit).pdf(path="chromium.pdf", prefer_css_page_size=True)
    firefox.send("Navigate", url=Path("report.html").resolve().as_uri())
    Path("firefox.pdf").write_bytes(base64.b64decode(firefox.send("Print")))
    for name in ("chromium.pdf", "firefox.pdf"):
        text = " ".join(subprocess.check_output([pdftotext, "-raw", name, "-"], text=True).split())
        assert set(re.findall(r"e779\w*", text)) == set(ids[:50]), name
        assert " 50 of 60." in text and "An entity has no type" in text
        assert text.count("Labels that reviews found wrong") == 1


def test_latex_compiles_alone_and_inside_a_paper_of_two_columns(reviewed, pdflatex, pdftotext):
    reviewed.verdicts(reviewed.examples[["id"]].head(100).assign(verdict="wrong", note=HOSTILE), reviewer="Bob")
    tables = [name for name in every_form(reviewed) if name.endswith(".tex") and name != "report.tex"]
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,tabularx}\usepackage[T1]{fontenc}"
    body = "".join(rf"\input{{{name}}}\clearpage" for name in tables)
    write("forms/paper.tex", rf"{preamble}\usepackage{{lmodern}}\begin{{document}}{body}\end{{document}}")
    for name in ("paper", "report"):
        log = subprocess.check_output([pdflatex, "-interaction=nonstopmode", name], cwd="forms", errors="replace")
        assert r"\input{x}" in subprocess.check_output([pdftotext, f"forms/{name}.pdf", "-"], text=True)
    assert "too large" not in log and r"Overfull \vbox" not in log


def test_table_6_can_be_cited_in_a_paper_and_prints_with_its_examples(reviewed, browser):
    latex = every_form(reviewed)["table6.tex"]
    assert latex.count(r"\label{tab:table6}") == 1 and "the paper" not in latex
    page = opened(browser, reviewed)
    expect(examples := page.locator("#table6 .opened").first).to_be_hidden()
    page.emulate_media(media="print")
    expect(examples).to_be_visible()


def test_a_long_latex_table_is_split_into_floats_of_like_size():
    for count in range(1, 160):
        floats = latex_table(Table("Long", ["n"], [[n] for n in range(count)])).split(r"\midrule")[1:]
        sizes = [each.partition(r"\bottomrule")[0].count("\\\\") for each in floats]
        assert sum(sizes) == count and max(sizes) - min(sizes) <= 1 and max(sizes) <= 42


def test_nothing_is_cut_off_on_a_phone_or_on_a4(reviewed, browser):
    reviewed.name_relations(pd.DataFrame({"id": LABELS[1:], "name": "per:stateorprovinces_of_residence_or_birth"}))
    layers = [{"measure": "cosine", "model": "h3", "layers": np.linspace(0, 20, 25).tolist()}]
    result = dict.fromkeys(("experiment", "title", "encoder"), "wide") | {"rows": layers, "seeds": [0]}
    result |= dict.fromkeys(("epochs", "max_steps", "training_examples", "test_examples"), 1)
    Store(reviewed.folder).state.put(Experiments({"wide": result}))
    page = opened(browser, reviewed)
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    for width, media in ((390, "screen"), (688, "print"), (1000, "screen")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert not page.evaluate(CUT_OFF), width


def test_hostile_text_stays_text_in_every_form(browser):
    label = "<i>$x_1$</i>\x07"
    examples = [row(HOSTILE, "Ulm", "<b>Germany</b>", "P0"), row("Pisa, Italy", "Pisa", "Italy", label)]
    audit = Audit().load(pd.DataFrame(examples))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=label))
    audit.verdicts(audit.estimate_sample(2).assign(verdict="wrong", note=HOSTILE), reviewer="<u>Eve</u>")
    page, forms = opened(browser, audit), every_form(audit)
    expect(page.locator("#table7 .sentence")).to_have_text(HOSTILE.replace("\x1b", " "))
    assert not page.locator("script, b, i, u").count()
    assert pd.read_csv("forms/table7.csv")["Sentence"][0].startswith("'=")
    assert r"\textbackslash{}input\{x\} 100\% \textbar{} \textbf{Ulm} \&" in forms["table7.tex"]
    assert r"\nonlatin{서울}" in forms["table7.tex"]
    for name, text in forms.items():
        assert not re.search("[\x1b\x07]", text), name
        assert name.endswith((".csv", ".json")) or not re.search(r"<(script|b|i|u)>", text), name
        assert not name.endswith(".md") or "www.x" not in text
    assert label[:-1] in "".join(ElementTree.fromstring(forms["worst-relations.svg"]).itertext())


def test_a_caveat_reaches_every_form_that_rests_on_it(audit):
    for sheet in (audit.estimate_sample(100), audit.sample()):
        audit.verdicts(truthfully(sheet), reviewer="a model", source="model")
    plain = audit.report()
    assert plain["error_rate"] is None and not plain["caveats"] and "decide nothing" in plain["answers"]["Who judged"]
    forms = every_form(audit, machine_verdicts=True)
    without = {name.split(".")[0] for name, text in forms.items() if "model-labelled, and not" not in text}
    assert without <= {"table1", "checks", "types"} and "error-rate.svg" in forms
    assert "not judged by people" in run("report", "--machine-verdicts").err
    assert "not judged by people" in " ".join(run("evaluate", "--corrected", "--machine-verdicts").out.split())


def test_a_new_section_is_one_function_and_one_line(audit, monkeypatch):
    def section(found):
        table = Table("Lengths", ["Longest"], [[123_456]], name="lengths")
        return Section("lengths", "How long?", {"longest": 123_456}, [table], caveats=("Mind the gap.",))

    monkeypatch.setattr(writing, "SECTIONS", [*writing.SECTIONS, section])
    forms = every_form(audit)
    assert json.loads(forms["report.json"])["longest"] == 123_456
    for name in ("report.html", "report.md", "report.tex", "lengths.csv", "lengths.md", "lengths.tex"):
        assert re.search("123,?456", forms[name]) and "Mind the gap." in forms[name]


def test_the_released_keys_and_files_stay_and_can_be_written_again(reviewed):
    reviewed.report(tables="tables")
    report = run("report", "--json", "--tables", "tables").json
    assert {*RELEASED_KEYS.split(), "relations", "error_rate_after", "batches", "judge"} <= report.keys()
    assert all(
        Path("tables", f"{name}.{ending}").exists()
        for name in RELEASED_TABLES.split()
        for ending in ("csv", "md", "tex")
    )
    assert {"label", "examples", "reviewed", "error_rate"} <= report["relations"][0].keys()
    assert report["error_rate_after"]["estimate"] < report["error_rate"]["estimate"]
    examples, confusion = reviewed.examples, report["confusion"]
    counts = pd.crosstab(examples["label"], examples["prediction"]).loc[confusion["labels"], confusion["labels"]]
    assert confusion["counts"] == counts.to_numpy().tolist()
    scores = pd.read_csv("tables/scores.csv").iloc[-1]
    assert scores["F1 low"] == pytest.approx(report["corrected_scores"]["estimated_f1"]["low"])


def test_without_a_ranking_it_has_the_verdicts_and_asks_for_one():
    audit = Audit().load(write_corpus(sentences=30))
    audit.verdicts(audit.examples[["id"]].head(3).assign(verdict="wrong"), reviewer="Ann")
    result = run("report", "--json", "--tables", "tables")
    assert (result.json["run"], result.json["error_rate"], result.json["verdicts"]["wrong"]) == (None, None, 3)
    assert "Not measured" in result.err and "`auditor suspects`" in result.err
    assert len(pd.read_csv("tables/found-wrong.csv")) == 3


def test_without_text_the_models_vote_and_the_steps_it_names_work():
    labels = pd.Series(["born_in", "no_relation"] * 20)
    for name in ("first", "second", "third"):
        table = pd.DataFrame({"id": labels.index, "label": labels, "prediction": "born_in"})
        write(f"models/{name}.csv", table.to_csv(index=False))
    run("disagreements", "--predictions", "models")
    page = Path(run("report").out.strip()).read_text()
    assert "<title>Label audit of the predictions of 3 models" in page and "majority vote" in page
    assert "auditor review" not in page and "Random examples" not in page
    draw, record = (command.split() for command in re.findall("`auditor (.*?)`", Audit().report()["next"][0]))
    run(*draw)
    pd.read_csv("sheet.csv").assign(verdict="label").to_csv("sheet.csv", index=False)
    run(*record)
    assert "0.0% of the labels are wrong" in run("report").err


def test_without_a_negative_label_nothing_is_missing():
    audit = Audit().load(
        pd.DataFrame([row(f"A{n} met B{n}", f"A{n}", f"B{n}", ["knows", "owns"][n % 2]) for n in range(60)])
    )
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="knows"), entailment_budget=0)
    sheet = audit.estimate_sample(40)
    audit.verdicts(sheet.assign(verdict=np.where(sheet["label"] == "owns", "wrong", "label")))
    forms = every_form(audit)
    assert "Missing" not in forms["report.md"] and "guessed" in forms["wording-flags.csv"]
    assert json.loads(forms["report.json"])["answers"]["Worst relations"].startswith("owns, ")


def test_without_a_negative_label_none_is_suggested():
    audit = Audit().load(pd.DataFrame([row(f"A{n} met B", f"A{n}", "B", "knows") for n in range(20)]))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="knows"))
    audit.report(tables=".")
    assert set(pd.read_csv("suspects-unsupported.csv")["Suggested"]) == {"remove it"}


def test_the_noise_matrix_leaves_out_rare_labels():
    labels = ["P0"] * 300 + ["P17"] * 100 + ["P807"] * 3
    audit = Audit().load(pd.DataFrame([row(f"A{n} met B", f"A{n}", "B", each) for n, each in enumerate(labels)]))
    usual, unsure, related = [0.97, 0.03, 0], [0.6, 0.39, 0.01], [0.1, 0.9, 0]
    probabilities = [usual] * 190 + [unsure] * 100 + [related] * 110 + [[0.995, 0, 0.005]] * 3
    audit.use_probabilities(np.array(probabilities), ["P0", "P17", "P807"])
    assert any(cell["true"] == "P807" and cell["count"] > 50 for cell in audit.report(tables=".")["cleanlab"]["matrix"])
    assert pd.read_csv("noise-matrix.csv")["Estimated true"].tolist() == ["P17"]


def test_after_fix_it_lists_what_the_export_changes(fixed):
    fixed.verdicts(answered(fixed.estimate_sample(200)), reviewer="Ann")
    fixed.export("release.csv", changes="changes.csv")
    report, changes = fixed.report(tables="tables"), pd.read_csv("changes.csv")
    grounds, batches = changes["by"].value_counts(), pd.read_csv("tables/batches.csv", index_col="Batch")
    assert report["fixes"]["corrected"] + report["fixes"]["removed"] == grounds.pop("verdict")
    assert batches["Examples"].to_dict() == grounds.to_dict()
    assert f"the {grounds.sum():,} changes made in batches" in report["answers"]["Fixed"]
    assert f"{changes['corrected'].isna().sum():,} removed" in report["headlines"][1]
    assert report["answers"]["Worst relations"].startswith("P47 (shares border with)")
    assert pd.read_csv("tables/missing-relations.csv")["Relation"][0] == "P19 (place of birth)"


def test_the_judge_is_compared_with_people(reviewed):
    sheet = reviewed.estimate_sample(200).head(40)
    is_wrong = (sheet["label"] != sheet["id"].map(TRUTH)).to_numpy() ^ (np.arange(40) < 4)
    reviewed.verdicts(sheet.assign(verdict=np.where(is_wrong, "wrong", "label")), reviewer="tiny", source="model")
    forms = every_form(reviewed)
    assert "agrees with people on 90.0%" in forms["report.html"] and "model-labelled" in forms["judge.svg"]
    differing = pd.read_csv("forms/judge-differs.csv")
    assert set(differing["Id"]) == set(sheet["id"][:4]) and "tiny (model-labelled)" in differing["Verdicts"][0]


def test_long_lists_are_cut_in_documents_and_whole_as_csv(audit):
    audit.verdicts(audit.examples[["id"]].head(700).assign(verdict="wrong"))
    forms = every_form(audit)
    wrong = audit.report()["verdicts"]["wrong"]
    assert len(pd.read_csv("forms/found-wrong.csv")) == wrong and f"first 500 of {wrong:,}" in forms["report.html"]
    assert forms["found-wrong.tex"].count(r"\begin{table}") > 10


def test_the_terminal_explains_the_marks(audit):
    assert "Sentences mark the [H]head[/H] and the [T]tail[/T]." in run("suspects", "-n", 1).out
