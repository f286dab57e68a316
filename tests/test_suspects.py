import numpy as np
import pandas as pd
import pytest
from helpers import TRUTH, row

from auditor import Audit
from auditor.corpus.relations import Relations
from auditor.signals.claims import choose_claims
from auditor.signals.structure import implied_relations


def test_the_list_ranks_everything_and_serves_both_kinds(audit):
    suspects = audit.suspects()
    assert len(suspects) == len(TRUTH) and suspects["score"].is_monotonic_decreasing
    top = suspects[:50]
    assert (top["label"] != top["id"].map(TRUTH)).mean() > 0.7
    assert top["kind"].value_counts().min() >= 15 and top["kind"].nunique() == 2
    assert set(audit.suspects(20, kind="missing")["label"]) == {"P0"}


def test_verdicts_turn_the_list_to_the_noise_that_is_there(audit):
    top = audit.suspects(40)
    audit.verdicts(top.assign(verdict=np.where(top["kind"] == "missing", "label", "wrong")))
    following = audit.suspects(30)
    assert not set(following["id"]) & set(top["id"])
    assert (following["kind"] == "unsupported").mean() > 0.9


def test_entailment_finds_a_label_that_the_model_repeats():
    table = pd.DataFrame(
        [
            row("Curie was born in Warsaw.", "Curie", "Warsaw", "P19"),
            row("A book about Euler was sold in Paris.", "Euler", "Paris", "P19"),
            row("Ulm is a city in Germany.", "Ulm", "Germany", "P17"),
        ]
    )
    audit = Audit().load(table)
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=table["label"]))
    first = audit.suspects().iloc[0]
    assert first["id"] == "s1e0" and "does not seem to state P19 (place of birth)" in first["reason"]


def test_inverses_and_chains_are_learned_from_the_labels():
    rows = []
    for number in range(12):
        town, county, land = (f"{name}{number}." for name in ("Town", "County", "Land"))
        text, last = f"{town} {county} {land}", number == 11
        rows += [row(text, town, county, "in"), row(text, county, land, "in")]
        rows += [row(text, town, land, "none" if last else "in"), row(text, county, town, "none" if last else "has")]
    implied = implied_relations(Audit().load(pd.DataFrame(rows)).examples, "none")
    assert implied.iloc[-2]["chain_relation"] == "in" and implied.iloc[-2]["chain"] > 0.5
    assert implied.iloc[-1]["inverse_relation"] == "has" and implied.iloc[-1]["inverse"] > 0.3


def test_claims_keep_to_the_budget_and_to_the_users_wording(audit):
    examples = audit.examples
    signals = pd.DataFrame({"suggestion": "P17:reversed", "score": np.linspace(0, 1, len(examples))})
    claims = choose_claims(examples, signals, Relations("P0", {"P17": {"wording": "{tail} has {head}"}}), 90)
    asked = examples.iloc[claims["row"]]
    assert len(claims) == 90 and (asked["label"] == "P0").sum() == 30
    last = asked[asked["label"] == "P0"].iloc[-1]
    assert f"{last.text[last.head_start : last.head_end]} has {last.text[last.tail_start : last.tail_end]}." in set(
        claims["claim"]
    )


@pytest.mark.parametrize("labels", [[0, 1, 2], ["P0", "P0", "P0"]])
def test_labels_that_make_no_claims_are_ranked_without_entailment(labels):
    table = pd.DataFrame(row(f"Ann saw Rome {number}", "Ann", "Rome", label) for number, label in enumerate(labels))
    audit = Audit().load(table)
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=table["label"]))
    assert len(audit.suspects()) == 3
