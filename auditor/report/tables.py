"""The report's tables, apart from how they are written."""

from typing import Any

from auditor.predictions.categories import CONFUSED, GROUPS, MISSING, TOP_PER_GROUP, UNSUPPORTED
from auditor.report.cells import Percent, Sentence, Share, Table

Findings = dict[str, Any]
SCORES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "macro_f1": "Macro F1", "accuracy": "Accuracy"}
SAMPLED_ROWS = 40


def report_tables(found: Findings) -> dict[str, Table]:
    """By name, without the empty ones."""
    tables: dict[str, Table] = {}
    if found["run"]:
        tables |= {"error-rate": _error_rate(found), "strata": _strata(found), "table6": _table6(found)}
        tables |= {"table7": _examples(found, confused=False), "table8": _examples(found, confused=True)}
        tables |= {f"suspects-{kind}": _suspects(found, kind) for kind in ("missing", "unsupported")}
        tables |= {"scores": _scores(found), "models": _models(found), "noise-matrix": _noise(found)}
    if found["check"]:
        tables |= {
            "table1": statistics_table(found["check"]),
            "checks": checks_table(found["check"]),
            **_type_tables(found["types"]),
        }
        skipped = [[row["id"], row["file"], row["row"], row["reason"]] for row in found["skipped_examples"]]
        note = "The first hundred. `auditor check --json` lists them all." if len(skipped) == 100 else ""
        tables["skipped"] = Table("Skipped examples", ["Id", "File", "Row", "Reason"], skipped, note)
    tables |= {f"experiment-{result['experiment']}": experiment_table(result) for result in found["experiments"]}
    return {name: table for name, table in tables.items() if table.rows}


def relation_names(names: dict[str, str]) -> str:
    """`no relation → country`, or nothing where the labels are their own names."""
    return " → ".join(names.values()) if any(_adds_to(label, name) for label, name in names.items()) else ""


def _adds_to(label: str, name: str) -> bool:
    return name not in (label, label.replace("_", " "), "no relation")


def _relations(found: Findings, *labels: str) -> str:
    return relation_names({label: found["names"].get(label, label) for label in labels})


def _error_rate(found: Findings) -> Table:
    rate = found["error_rate"]
    kinds = {"missing": "Missing relation", "unsupported": "Unsupported relation", "wrong relation": "Wrong relation"}
    shares = (
        [*((title, rate["kinds"][kind]) for kind, title in kinds.items()), ("All wrong labels", rate)] if rate else []
    )
    rows = [[title, Share(share), round(share["estimate"] * found["examples"])] for title, share in shares]
    return Table(
        "Wrong labels, by kind", ["Kind", "Share of all labels (95% interval)", "Examples, about"], rows, totals=(3,)
    )


def _strata(found: Findings) -> Table:
    strata = found["error_rate"]["strata"] if found["error_rate"] else []
    rows = [[each["name"], each["size"], each["reviewed"], each["wrong"]] for each in strata]
    return Table("The sample's strata", ["Stratum", "Examples", "Reviewed", "Wrong"], rows)


def _table6(found: Findings) -> Table:
    negative = found["dataset"]["negative"]
    names = {MISSING: f"{negative}-All", UNSUPPORTED: f"All-{negative}", CONFUSED: "All-All"}
    rows, totals = [], []

    def rates(row: dict[str, Any]) -> list[Any]:
        absent = (
            "too few in order"
            if row["reviewed"] and row.get("counted") == 0
            else "undecided"
            if row["reviewed"]
            else "unreviewed"
        )
        return [row["reviewed"], Share(row["relation_holds"], absent), Share(row["error_rate"], absent)]

    for group, total in zip(GROUPS, found["groups"], strict=True):
        members = [row for row in found["categories"] if row["group"] == group]
        for row in members[:TOP_PER_GROUP] + [row for row in members[TOP_PER_GROUP:] if row["reviewed"]][:SAMPLED_ROWS]:
            notes = [_relations(found, row["label"], row["prediction"]), row["note"]]
            notes.append(f"rates from the first {row['counted']}" if 0 < row["counted"] < row["reviewed"] else "")
            rows.append(
                [
                    f"{row['label']}-{row['prediction']}",
                    "; ".join(filter(None, notes)),
                    row["count"],
                    row["mirror"],
                    *rates(row),
                ]
            )
        if members:
            coverage = f"{total['sampled_categories']} of {total['categories']:,} categories sampled"
            coverage += f", with {total['sampled_share']:.0%} of the examples"
            totals.append(len(rows))
            rows.append([names[group], coverage, total["count"], None, *rates(total)])
    if rows:
        totals.append(len(rows))
        rows.append(
            [
                "label ≠ prediction",
                "",
                found["disagreements"],
                None,
                sum(total["reviewed"] for total in found["groups"]),
                Share(None, ""),
                Share(None, ""),
            ]
        )
    columns = ["Label-prediction", "Relations", "Count", "Mirror", "Reviewed", "P* holds", "Label is wrong"]
    note = (
        "P* is the category's relation; between two relations, the predicted one. "
        "Rates come from randomly drawn examples only, "
        "with 95% intervals. An All row weights its sampled categories by their size, and speaks for those alone."
    )
    return Table("Where the model and the labels disagree (the paper's Table 6)", columns, rows, note, tuple(totals))


def _examples(found: Findings, *, confused: bool) -> Table:
    negative = found["dataset"]["negative"]
    rows = [
        [
            f"{row['label']}-{row['prediction']}",
            _relations(found, row["label"], row["prediction"]),
            Sentence(row["sentence"], row["pieces"]),
        ]
        + [row.get("wikidata"), row["verdict"], row["id"]]
        for row in found["category_examples"]
        if (negative not in (row["label"], row["prediction"])) == confused
    ]
    title = (
        "Random examples of one relation against another (Table 8)"
        if confused
        else "Random examples of a relation against none (Table 7)"
    )
    return Table(
        title, ["Label-prediction", "Relations", "Sentence", "Wikidata now", "Verdict", "Id"], rows
    ).without_empty_columns()


def _suspects(found: Findings, kind: str) -> Table:
    def named(label: str) -> str:
        bare = label.removesuffix(":reversed")
        name = found["names"].get(bare, bare)
        return f"{label} ({name})" if _adds_to(bare, name) else label

    rows = [
        [
            Sentence(row["sentence"], row["pieces"]),
            named(row["label"]) if kind != "missing" else "",
            named(row["suggestion"]),
            row["reason"],
            row.get("wikidata"),
            row["id"],
        ]
        for row in found["suspects"]
        if row["kind"] == kind
    ]
    title = "Relations that may be missing" if kind == "missing" else "Relations that may be unsupported or wrong"
    return Table(
        title, ["Sentence", "Label", "Suggested", "Reason", "Wikidata now", "Id"], rows
    ).without_empty_columns()


def _scores(found: Findings) -> Table:
    return scores_table(found["corrected_scores"] or found["scores"])


def scores_table(scores: dict[str, Any]) -> Table:
    versions = {"As given": scores["original"] or scores} | (
        {"With the verdicts so far": scores} if scores["original"] else {}
    )
    rows = [[labels, *(Percent(values[name]) for name in SCORES)] for labels, values in versions.items()]
    note = "F1 leaves out no-relation, as is standard. Accuracy counts it; the paper calls that F1 micro."
    if scores["original"]:
        note += (
            f" {scores['corrected']:,} labels are corrected and {scores['left_out']:,} left out. {scores['caution']}"
        )
    if scores.get("estimated_f1"):
        note += f" From that sample, the F1 with every label corrected is {Share(scores['estimated_f1'])}."
    return Table("Scores", ["Labels", *SCORES.values()], rows, note)


def _models(found: Findings) -> Table:
    return models_table(found["corrected_scores"] or found["scores"])


def models_table(scores: dict[str, Any]) -> Table:
    if not scores["original"]:
        rows = [
            [model["rank"], model["name"], *(Percent(model[name]) for name in SCORES)] for model in scores["models"]
        ]
        return Table("Each imported model", ["Rank", "Model", *SCORES.values()], rows)
    rows = [
        [
            model["rank"],
            model["original_rank"],
            model["name"],
            Percent(model["original"]["f1"]),
            Percent(model["f1"]),
            Share(model["estimated_f1"], ""),
        ]
        for model in scores["models"]
    ]
    columns = ["Rank", "Rank before", "Model", "F1 before", "F1 corrected", "F1 estimated for all labels"]
    return Table("Each imported model, before and after correction", columns, rows).without_empty_columns()


def _noise(found: Findings) -> Table:
    noise = found["cleanlab"] or {"matrix": [], "flagged": 0, "estimated_wrong_share": 0}
    cells = [cell for cell in noise["matrix"] if cell["label"] != cell["true"]][:10]
    rows = [
        [
            cell["label"],
            cell["true"],
            _relations(found, cell["label"], cell["true"]),
            cell["count"],
            Percent(cell["share_of_true"]),
        ]
        for cell in cells
    ]
    note = (
        f"cleanlab flags {noise['flagged']:,} examples, "
        f"and puts wrong labels at {noise['estimated_wrong_share']:.1%}. That rests "
        "on the model alone, which has learned the labels' noise, so it is no measurement. "
        "The JSON report has the whole matrix."
    )
    columns = ["Label", "Estimated true", "Relations", "Examples", "Share of the true class"]
    return Table("cleanlab's noise matrix: the largest cells", columns, rows, note).without_empty_columns()


def statistics_table(check: dict[str, Any]) -> Table:
    names = ["split", "sentences", "examples", "skipped", "relations", "entity_types"]
    rows = [[*(row[name] for name in names), Percent(row["negative_share"])] for row in check["splits"]]
    return Table("The dataset (the paper's Table 1)", [*(_heading(name) for name in names), "No relation"], rows)


def checks_table(check: dict[str, Any]) -> Table:
    rows = [
        [
            each["title"],
            each["split"],
            "fault" if each["fault"] else "note",
            each["count"],
            "\n".join(f"{one['id']}  {one['detail']}" for one in each["examples"][:2]),
        ]
        for each in check["findings"]
    ]
    return Table("Structural checks", ["Finding", "Split", "Level", "Count", "For example"], rows)


def _type_tables(types: dict[str, Any]) -> dict[str, Table]:
    coverage = f"The dataset gives {types['coverage_before']:.1%} of entity mentions a type."
    if types["by_rule"]:
        coverage += f" With resolved types, {types['coverage_after']:.1%} have one."
    return {
        "types": Table(
            "The commonest entity types", ["Type", "Mentions"], list(map(list, types["commonest"].items())), coverage
        ),
        "type-rules": Table("Resolved types, by rule", ["Rule", "Entities"], list(map(list, types["by_rule"].items()))),
    }


def experiment_table(result: dict[str, Any]) -> Table:
    names = list(dict.fromkeys(name for row in result["rows"] for name in row if name != "layers"))
    layers = range(len(result["rows"][0].get("layers", ())))
    rows = [
        [Percent(cell) if isinstance(cell := row.get(name), float) else cell for name in names]
        + [round(value, 3) for value in row.get("layers", ())]
        for row in result["rows"]
    ]
    method = (
        f"{result['encoder']}, {result['epochs']} epochs on {result['training_examples']:,} examples"
        + (f" (stopped after {result['max_steps']} steps)" if result["max_steps"] else "")
        + f", tested on {result['test_examples']:,}; seeds: {', '.join(map(str, result['seeds']))}."
    )
    columns = [*map(_heading, names), *(f"Layer {layer}" for layer in layers)]
    return Table(result["title"], columns, rows, f"{method} {result.get('note', '')}".strip())


def _heading(name: str) -> str:
    return SCORES.get(name, name.replace("_", " ").capitalize())
