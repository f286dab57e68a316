"""The six steps from a file to a release: where each stands, and how many answers the user has time for."""

from collections.abc import Mapping

import msgspec

from auditor.fixes.stored import started
from auditor.page.desk import Desk
from auditor.page.releases import releases
from auditor.review.queues import CONFLICTS, FIX, MEASURE, Queue
from auditor.store.contents import OwnRelations

READ, WORDING, CHANGES, RELEASE = "read", "wording", "changes", "release"
STEPS = {READ: "Data", WORDING: "Wording", FIX: "Teach", MEASURE: "Measure", CHANGES: "Changes", RELEASE: "Release"}
ANSWERS_A_MINUTE = 10  # our guess, which the page states


class Step(msgspec.Struct, frozen=True):
    name: str
    title: str
    left: int  # answers
    is_done: bool


def steps(desk: Desk, lists: Mapping[str, Queue], place: str = "") -> list[Step]:
    """A step that only shows something is done once the reviewer's `place`, or the audit, is past it."""
    teaching, measuring = lists[FIX], lists[MEASURE]
    has_begun = bool(measuring.total or started(desk.store))
    left = {each.name: each.left or len(each.waiting) for each in (teaching, measuring)}
    passed = list(STEPS)[: list(STEPS).index(place)] if place in STEPS else []
    is_taught = bool(teaching.total or not unreviewed(desk)) and not teaching.has_work
    is_released = next(reversed(releases(desk.decisions).values()), False)
    done = {
        READ: READ in passed or has_begun or desk.store.state.get(OwnRelations) is not None,
        WORDING: WORDING in passed or has_begun,
        FIX: is_taught,
        MEASURE: bool(measuring.total or not unreviewed(desk)) and not (left[MEASURE] or measuring.preparing),
        CHANGES: is_released or (is_taught and CHANGES in passed),
        RELEASE: is_released,
    }
    return [Step(name, title, left.get(name, 0), done[name]) for name, title in STEPS.items()]


def still_to_do(desk: Desk, lists: Mapping[str, Queue]) -> list[str]:
    """For the report that the page writes."""
    undone = [each.title for each in steps(desk, lists) if each.name in lists and not each.is_done]
    advice = [f"On the page, finish the step {title}, and write the release again." for title in undone]
    if lists[CONFLICTS].waiting:
        advice.append("On the page, rule on the disputes, under “Other lists”.")
    return advice


def unreviewed(desk: Desk) -> int:
    return desk.store.dataset.examples - len(desk.decisions.reviewed)


def answers_in(minutes: int, desk: Desk) -> int:
    return min(minutes * ANSWERS_A_MINUTE, unreviewed(desk))
