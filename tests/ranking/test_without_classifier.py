"""An audit that no classifier would add to is ranked, sampled, fixed, exported and reported without one."""

import pandas as pd
import pytest
from planted_pairs import PAIRS

from auditor import Audit, AuditorError
from auditor.fixes.rounds import choose, draw_ahead
from auditor.predictions.guesses import awaits_classifier
from auditor.signals import reading
from auditor.store.contents import ReaderChoice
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


def test_teaching_starts_on_a_rough_ranking_and_the_list_waits_for_the_finished_one(monkeypatch):
    monkeypatch.setattr(reading, "ROUGH", 5)
    audit = Audit().load(labelled(["P19", "no_relation"] * 150))
    store = Store(audit.folder)
    store.state.put(ReaderChoice(budget=20))
    reading.rank_roughly(store)
    assert reading.can_teach(store) and not reading.is_ranked(store) and audit.overview.predictions is None
    choose(store, reviews=60)
    while draw_ahead(store) or (fixing := audit.fix_status()).to_review:
        audit.verdicts(fixing.sheet.assign(verdict=["label", "wrong"] * 5))
    assert fixing.settled.reviewed == 30 and not fixing.settled.campaign.frozen_for
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P19"))
    reading.finish_ranking(store := store.reopened())
    draw_ahead(store)
    assert audit.fix_status().settled.campaign.frozen_for
