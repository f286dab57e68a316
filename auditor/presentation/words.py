"""Numbers, lists and verdicts as parts of plain sentences."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from auditor.corpus.examples import Directed
from auditor.errors import counted
from auditor.relations import Relations
from auditor.stats.intervals import Interval, Rate
from auditor.store.ledger import Judgement

COMMAND = re.compile(r"`((?:auditor |--)[^`]*)`")
STATUSES = {"unsure": "unsure", "bad-span": "the entities are marked wrongly", "conflict": "disputed"}
NAMED = 6


def sentences(*parts: object) -> str:
    return joined(" ", *parts)


def joined(separator: str, *parts: object) -> str:
    """The parts that are text, so that `condition and "…"` drops out when the condition fails."""
    return separator.join(part for part in parts if part and isinstance(part, str))


def listed(items: Iterable[str]) -> str:
    names = list(items)
    if len(names) > NAMED + 1:
        names[NAMED:] = [f"{len(names) - NAMED:,} others"]
    return joined(" and ", ", ".join(names[:-1]), *names[-1:])


def tallied(counts: Mapping[str, int]) -> str:
    return listed(f"{name} ({counts[name]:,})" for name in sorted(counts, key=lambda name: -counts[name]))


def about(count: float) -> str:
    """An estimated count, with no more digits than it deserves."""
    return f"{float(f'{count:.2g}'):,.0f}"


def between(rate: Interval | Rate) -> str:
    return f"{rate.low:.1%} to {rate.high:.1%}"


def removal_test(credit: Mapping[str, Any]) -> str:
    """Of what `Audit.explain` returns."""
    return (
        f"Over {counted(credit['examples'], 'example')}, removing the three most credited words lowers the "
        f"prediction's probability by {credit['fall_without_credited_words']:.3f} on average. Removing three at random "
        f"lowers it by {credit['fall_without_random_words']:.3f}."
    )


def verdict_words(judgement: Judgement, relations: Relations) -> str:
    if judgement.status != "decided":
        return STATUSES[judgement.status]

    def titles(members: Iterable[Directed]) -> list[str]:
        return ["no relation" if each.label == relations.negative else relations.title(each) for each in members]

    if judgement.holds:
        return f"{listed(titles(judgement.holds))} {'holds' if len(judgement.holds) == 1 else 'hold'}"
    rejected = titles(each for each in judgement.rejected if each.label != relations.negative)
    return joined(
        ", but ",
        rejected and f"{listed(rejected)} {'does' if len(rejected) == 1 else 'do'} not hold",
        Directed(relations.negative) in judgement.rejected and "some relation holds",
    )
