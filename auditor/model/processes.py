"""Sharing work among a launcher's processes. Importing this does not import torch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from auditor.model.devices import is_launched


@contextmanager
def main_process_first(device: str | None) -> Iterator[None]:
    """A launcher's other processes run the block afterwards, and so find its work done."""
    if not is_launched():
        yield
        return
    from auditor.model.hardware import launch_state

    with launch_state(device).main_process_first():
        yield


def read_together(work: Callable[[], object], device: str | None) -> None:
    """Every process calls this. The first does `work`, and the others read a share of each claim list that it asks."""
    if not is_launched():
        work()
        return
    from auditor.model.entailment import HELPED, EntailmentModel
    from auditor.model.hardware import Hardware

    hardware = Hardware(device)
    if hardware.is_main:
        before = HELPED.set(True)
        try:
            work()
        finally:
            HELPED.reset(before)
        hardware.gather([])  # asks nothing, which dismisses the others
        return
    reader = cache(lambda name: EntailmentModel(name, hardware))
    while asked := hardware.gather([]):
        name, sentences, claims = asked
        reader(name).read_share(sentences, claims, lambda amount: None)
