"""The six steps from a file to a release: where each stands, and how the user's time is shared among them."""

from collections.abc import Mapping

import msgspec

from auditor.errors import AuditorError
from auditor.fixes.stored import started
from auditor.page.desk import Desk
from auditor.page.releases import releases
from auditor.review.queues import FIX, MEASURE, Queue
from auditor.store.contents import Allowance, OwnRelations

READ, WORDING, CHANGES, RELEASE = "read", "wording", "changes", "release"
STEPS = {READ: "Data", WORDING: "Wording", MEASURE: "Noise", FIX: "Fix", CHANGES: "Changes", RELEASE: "Release"}
ANSWERS_A_MINUTE = 10  # our guess, which the page states
SAMPLE_SHARE, SMALLEST_SAMPLE = 1 / 3, 50


class Step(msgspec.Struct, frozen=True):
    name: str
    title: str
    left: int  # answers
    is_done: bool


def steps(desk: Desk, lists: Mapping[str, Queue], place: str = "") -> list[Step]:
    """A step that only shows something is done once the reviewer's `place`, or the audit, is past it."""
    allowance, measuring, fixing = desk.store.state.get(Allowance), lists[MEASURE], lists[FIX]
    has_begun = bool(allowance or measuring.total or started(desk.store))
    left = {MEASURE: measuring.left or len(measuring.waiting), FIX: fixing.left}
    if allowance and not measuring.total:
        left[MEASURE] = allowance.measuring
    if allowance and not started(desk.store):
        left[FIX] = min(allowance.fixing, unreviewed(desk))
    passed = list(STEPS)[: list(STEPS).index(place)] if place in STEPS else []
    is_fixed = (started(desk.store) or not unreviewed(desk)) and not fixing.has_work
    is_released = next(reversed(releases(desk.decisions).values()), False)
    done = {
        READ: READ in passed or has_begun or desk.store.state.get(OwnRelations) is not None,
        WORDING: WORDING in passed or has_begun,
        MEASURE: bool(measuring.total) and not measuring.has_work,
        FIX: is_fixed,
        CHANGES: is_released or (is_fixed and CHANGES in passed),
        RELEASE: is_released,
    }
    return [Step(name, title, left.get(name, 0), done[name]) for name, title in STEPS.items()]


def unreviewed(desk: Desk) -> int:
    return desk.store.dataset.examples - len(desk.decisions.reviewed)


def allowance_for(minutes: int, examples: int) -> Allowance:
    """A third of the answers measure the noise, and the rest fix it."""
    if minutes < 1:
        raise AuditorError("Give the time in minutes, such as 30.")
    answers = min(minutes * ANSWERS_A_MINUTE, max(2, examples))
    measuring = min(max(round(SAMPLE_SHARE * answers), SMALLEST_SAMPLE), answers)
    return Allowance(measuring, answers - measuring)
