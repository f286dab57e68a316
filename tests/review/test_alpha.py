"""Krippendorff's alpha, against the worked examples of "Computing Krippendorff's Alpha-Reliability" (2011)."""

import numpy as np
import pandas as pd
import pytest

from auditor.review.reviewers import nominal_alpha


def counts(*reviewers):
    """Each reviewer's answers are one character for each unit, with a dot for none."""
    values = sorted(set("".join(reviewers)) - {"."})
    return np.array([[unit.count(value) for value in values] for unit in zip(*reviewers, strict=True)])


@pytest.mark.parametrize(
    ("reviewers", "alpha"),
    [
        (["0100000010", "1110010000"], 0.095),
        (["aabbdcccedda", "babbbccceddd"], 0.692),
        (["123321412...", "1233224125.3", ".3332342251.", "12332441251."], 0.743),
        (["ab", "ab"], 1),
        (["ab", "ba"], -0.5),
    ],
)
def test_known_values(reviewers, alpha):
    assert nominal_alpha(counts(*reviewers)) == pytest.approx(alpha, abs=0.0005)


@pytest.mark.parametrize("reviewers", [["aa", "aa"], ["aab", "aa."], ["a.", ".b"]])
def test_it_is_undefined_without_two_values_that_can_be_paired(reviewers):
    assert nominal_alpha(counts(*reviewers)) is None


def test_reviewers_who_name_the_same_relations_agree_though_nearly_every_label_is_wrong(audit):
    ids = audit.examples.query("label == 'P0'").drop_duplicates("text")["id"][:20]
    named = ["P17", "P19"] * 9
    for reviewer, last in {"Ann": ["P0", "P17"], "Ben": ["P19", "P0"]}.items():
        audit.verdicts(pd.DataFrame({"id": ids, "verdict": [*named, *last]}), reviewer=reviewer)
    judged = audit.report()["verdicts"]
    # Of 40 answers, 19 are P17, 19 are P19 and 2 are P0, and two examples are split.
    assert judged["relation_agreement"] == {"examples": 20, "alpha": pytest.approx(1 - 4 * 39 / (1600 - 726))}
    assert judged["agreement"]["alpha"] < 0
    assert "0.82 on which relation holds" in audit.export("out.json").card_path.read_text()
