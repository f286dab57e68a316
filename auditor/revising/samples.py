"""Which random samples still describe the new version, and what must be reviewed to have a rate again."""

from dataclasses import replace
from math import ceil

import numpy as np

from auditor.review.sampling import counted_part
from auditor.revising.move import Move
from auditor.stats.intervals import Rate
from auditor.store.ledger import Verdict
from auditor.store.samples import ESTIMATE, Sample, Stratum, packed

NEGLIGIBLE = 0.01  # of the examples: if no more have gone or changed, the others' sample still describes them
HARMLESS = 1 / 8  # of the interval's width, or half a standard error: the errors that may go without moving the rate
ARRIVALS = "new or changed in a revision"


def carried_samples(move: Move, samples: list[Sample], runs: dict[str, str], rate: Rate | None) -> list[Sample]:
    """The `samples` that still hold, with the new ids. `runs` gives the carried predictions' new key by their old one.

    None holds if much has changed, or if a drawn label that was found wrong has: the draws would then be cleaner than
    the rest. Nor does one if many other errors were found and have gone, since the `rate` would still count them.
    """
    unchanged, new_ids = move.earlier["unchanged_row"], move.store.examples["id"]
    mended = {id for id, each in move.decisions.items() if each.wrong and unchanged[id] < 0}
    if (unchanged < 0).mean() > NEGLIGIBLE or any(mended.intersection(each.examples) for each in samples):
        return []
    if rate and len(mended) / len(unchanged) > HARMLESS * (rate.high - rate.low):
        return []
    carried = []
    for sample in samples:
        places = unchanged.loc[sample.examples].to_numpy()
        counted = len(counted_part(sample.examples, sample.sizes, sample.kind, move.decisions))
        *sizes, counted = (int((places[:size] >= 0).sum()) for size in [*sample.sizes, counted])
        sample = replace(sample, examples=new_ids.iloc[places[places >= 0]].tolist(), sizes=sizes)
        if sample.kind == ESTIMATE:
            carried.append(_with_arrivals(move, sample, counted))
        elif sample.run in runs:
            carried.append(replace(sample, run=runs[sample.run]))
    return carried


def _with_arrivals(move: Move, sample: Sample, counted: int) -> Sample:
    """New and changed examples are a stratum of their own, whose draws are the next to review."""
    unchanged, ids = move.earlier["unchanged_row"].to_numpy(), move.store.examples["id"]
    strata = np.full(len(ids), len(sample.design))
    strata[unchanged[unchanged >= 0]] = sample.strata[unchanged >= 0]
    arrivals = np.flatnonzero(strata == len(sample.design))
    share = len(arrivals) / (len(ids) - len(arrivals))
    present, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    design = [*sample.design, Stratum(ARRIVALS, 0, share)]
    design = [Stratum(design[at].name, int(size), design[at].share) for at, size in zip(present, sizes, strict=True)]
    wanted = max(2, ceil(share * (counted or len(sample.examples))))
    drawn = ids.iloc[np.random.default_rng().permutation(arrivals)[:wanted]].tolist()
    return replace(
        sample,
        examples=[*sample.examples[:counted], *drawn, *sample.examples[counted:]],
        sizes=[size + len(drawn) for size in {*sample.sizes, counted} if size >= counted > 0 or size > counted],
        design=design,
        packed_strata=packed(strata),
    )


def restoring_the_rate(before: list[Sample], after: list[Sample], verdicts: list[Verdict]) -> tuple[int, str]:
    """How many examples must be reviewed for an error rate as good as the one before, and advice on how."""
    was, now = (
        max((each for each in part if each.kind == ESTIMATE), key=lambda each: len(each.examples), default=None)
        for part in (before, after)
    )
    if was is None:
        return 0, ""
    if now is None:
        return len(was.examples), (
            "The error rate no longer holds: too much has changed, or labels that were found wrong have. "
            f"To measure it again, review `auditor sample --estimate {len(was.examples)}`."
        )
    left = len(set(now.examples) - {each.example for each in verdicts if not each.version})
    if not left:
        return 0, "The error rate still holds."
    return left, (
        f"The error rate's sample still holds for the unchanged examples. Review its {left:,} open rows, in "
        f"`auditor review` or `auditor sample --estimate {len(now.examples)} --seed {now.seed} --output FILE`."
    )
