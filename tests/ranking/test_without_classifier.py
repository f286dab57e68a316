"""An audit that no classifier would add to is ranked, sampled, fixed, exported and reported without one."""

import pandas as pd
import pytest
from planted_pairs import PAIRS

from auditor import Audit, AuditorError
from auditor.predictions.guesses import awaits_classifier
from auditor.store.folder import Store


def labelled(labels):
    return PAIRS.head(len(labels)).assign(label=labels)


@pytest.mark.parametrize(
    ("labels", "awaits"),
    [
        (["born_in", "works_for"] * 10, False),
        (["born_in", "works_for", "no_relation"] * 10, True),
        ([*(f"relation_{number // 2}" for number in range(20)), *["born_in", "no_relation"] * 5], False),
    ],
)
def test_a_classifier_is_awaited_only_where_it_can_find_missing_relations(labels, awaits):
    audit = Audit().load(labelled(labels))
    assert awaits_classifier(Store(audit.folder)) == awaits


def test_every_step_works_with_no_classifier():
    labelled(["born_in", "works_for"] * 60).to_csv("pairs.csv", index=False)
    audit = Audit()
    suspects = audit.suspects(dataset="pairs.csv", entailment_budget=40)
    assert audit.overview.predictions is None and set(suspects["prediction"]) == {""}
    assert suspects["score"].nunique() > 1 and audit.examples["score"].notna().all()
    audit.verdicts(audit.estimate_sample(10).assign(verdict="label"))
    while (fixing := audit.fix(reviews=20)).to_review:
        audit.verdicts(fixing.sheet.assign(verdict="wrong"))
    audit.export("release.csv")
    audit.export("training.csv", best_guess=True)
    assert len(pd.read_csv("release.csv")) < 120
    report = audit.report("report.html")
    assert report["suspects"] and report["error_rate"] and report["run"] is None
    assert "ranked by patterns in the labels, and by the entailment model" in report["methods_paragraph"]
    for needs_predictions in (audit.evaluate, audit.sample):
        with pytest.raises(AuditorError, match="auditor disagreements"):
            needs_predictions()
