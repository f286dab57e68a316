"""The small reader, which is five times as fast as the base one: what it is shown, and how far it is trusted."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

SMALL_COST = 0.2  # of a cropped claim, in claims that the base model reads

# Words that are kept before the first entity, after the second, and at each end of a long gap between them.
BEFORE, AFTER, GAP_ENDS = 5, 4, 8
NEGATION = re.compile(r"\b(?:not?|never|none|neither|nor|cannot|without|den(?:y|ie[sd]))\b|n['’]t\b", re.IGNORECASE)
LONGEST_WORD = 30  # on average, in characters: text with no spaces is cut too


def cropped(text: str, first: tuple[int, int], second: tuple[int, int]) -> str:
    """The entities, whole, and the words near them. The middle of a long gap goes."""
    end = max(first[1], second[1])
    before = _words(text[max(0, first[0] - BEFORE * LONGEST_WORD) : first[0]])[-BEFORE:]
    after = _words(text[end : end + AFTER * LONGEST_WORD])[:AFTER]
    gap = _words(text[first[1] : second[0]])
    between = text[first[0] : end]
    if len(gap) > 2 * GAP_ENDS:
        parts = [text[slice(*first)], *gap[:GAP_ENDS], "... ", *gap[-GAP_ENDS:], text[slice(*second)]]
        between = "".join(parts)
    return "".join([*before, between, *after]).rstrip()


def _words(text: str) -> list[str]:
    """With their spaces, so that they join up again."""
    return re.findall(r"\s*\S+\s*|\s+", text)


FEWEST_COMPARED, MOST_COMPARED = 30, 100
COMPARING_SHARE = 0.2  # of the budget, at most
TRUSTED = 0.65  # the correlation is over 0.8 on `webred` and `kbp`, and below this on `pgr`
TRUSTED_IF_SCARCE = 0.5  # where most labels would go unread; below it, five weak answers tell less than a good one
DOUBT = 8.0  # the log-odds within which a label would be reread if the readers did not agree at all; chosen on `kbp`


def sample_size(budget: int) -> int:
    """How many claims both readers are asked, to compare them."""
    return min(MOST_COMPARED, int(COMPARING_SHARE * budget))


class Trust(NamedTuple):
    """How well the two readers agree on a random sample of the claims, and the small one's answers."""

    correlation: float
    small: np.ndarray  # its log-odds of every claim on the base reader's scale, or NaN

    def combined(self, base: np.ndarray) -> np.ndarray:
        """[claim] the mean of the answers that it has, since the two readers err differently. NaN if it has none."""
        return pd.DataFrame({"base": base, "small": self.small}).mean(axis=1).to_numpy()

    def to_reread(self, log_odds: np.ndarray) -> np.ndarray:
        """Where the small reader has answered, and the base one might overturn these log-odds of a wrong label."""
        return ~np.isnan(self.small) & (np.abs(log_odds) < DOUBT * (1 - self.correlation))


def agreement(base: np.ndarray, small: np.ndarray, sample: np.ndarray, *, is_scarce: bool = False) -> Trust | None:
    """Compares the two readers' log-odds [claim], which are NaN where there is no answer.

    Only the places in `sample` count, since rereadings are not random. The small reader's answers are given the base
    one's mean and deviation there. None if Pearson's correlation is too low, or there are too few answers to tell.
    """
    sample = sample[~np.isnan(base + small)[sample]]
    if len(sample) < FEWEST_COMPARED or base[sample].std() == 0 or small[sample].std() == 0:
        return None
    correlation = np.corrcoef(base[sample], small[sample])[0, 1]
    if correlation < (TRUSTED_IF_SCARCE if is_scarce else TRUSTED):
        return None
    scaled = base[sample].mean() + (small - small[sample].mean()) * base[sample].std() / small[sample].std()
    return Trust(correlation, scaled)
