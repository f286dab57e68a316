"""Krippendorff's alpha, against the worked examples of "Computing Krippendorff's Alpha-Reliability" (2011)."""

import numpy as np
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
