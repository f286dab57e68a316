"""Which of a sample's verdicts to ask for again, so that a reviewer's slips do not move the rate.

Where most labels are right, nearly every slip is a false "wrong", so slips add up and do not cancel. An answer that
is rare in its stratum is therefore asked for a second time, and a third if those two differ: the last is the majority.
"""

import numpy as np

NOT_ASKED, RIGHT, WRONG, UNCLEAR = -1, 0, 1, 2
MOST_LOOKS = 3
# Checking one answer and not the other leaves the other's slips. Above this share, those would be the larger bias.
RARE = 1 / 3
BORROWED_DRAWS = 2  # from the whole sample, for a stratum that has few of its own


def needs_another_look(strata: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[draw] whether to ask again, from each draw's stratum and its `answers` [draw, MOST_LOOKS], oldest first.

    That is so for a rare first answer, and for two answers that differ. The rule is our own, and `benchmarks/slips.py`
    measures it. A draw that has no answer, or only an unclear one, is not asked again.
    """
    first, second, third = answers.T
    disputed = (second != NOT_ASKED) & (second != first) & (third == NOT_ASKED)
    return disputed | ((second == NOT_ASKED) & _is_rare(strata, latest(answers)))


def latest(answers: np.ndarray) -> np.ndarray:
    """[draw] the answer that stands, which is the last one given. NOT_ASKED where there is none."""
    return answers[np.arange(len(answers)), (answers != NOT_ASKED).sum(1) - 1]


def _is_rare(strata: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[draw] whether under RARE of the stratum's other draws got this answer. False where it is undecided.

    Their share is pulled towards the whole sample's, so it is defined for a stratum's only draw too.
    """
    wrong = (answers == WRONG).astype(float)
    decided = wrong + (answers == RIGHT)
    overall = (wrong.sum() - wrong + 0.5) / (decided.sum() - decided + 1)
    others_wrong, others = (np.bincount(strata, counted)[strata] - counted for counted in (wrong, decided))
    expected = (others_wrong + BORROWED_DRAWS * overall) / (others + BORROWED_DRAWS)
    return (decided > 0) & (np.where(wrong, expected, 1 - expected) < RARE)
