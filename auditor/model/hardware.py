"""The device, the precision, and the threads and processes that share the work."""

import atexit
import gc
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, PartialState
from accelerate.utils import gather_object
from torch import nn

from auditor.errors import AuditorError
from auditor.model.devices import device_kind, is_launched

Job = TypeVar("Job")
Result = TypeVar("Result")


@cache
def launch_state(device: str | None) -> PartialState:
    """Joins a launcher's other processes. The first call fixes the device for the life of the process."""
    # Imported later, this module would keep the group alive for ever, as its functions' default argument.
    importlib.import_module("torch.distributed.nn")

    # The others wait while the first process downloads and reads the corpus.
    state = PartialState(cpu=device_kind(device) == "cpu", timeout=timedelta(hours=2))
    atexit.register(_leave, state)
    return state


def _leave(state: PartialState) -> None:
    """The group's threads end only once nothing refers to it. One that outlives Python can abort the process."""
    gc.collect()  # the wrapper of a trained network refers to it from a cycle
    state.destroy_process_group()


class Hardware:
    def __init__(self, device: str | None = None) -> None:
        self.device = torch.device(device_kind(device))
        self.rank, self.processes = 0, 1
        if is_launched():
            state = launch_state(device)
            self.device, self.rank, self.processes = state.device, state.process_index, state.num_processes
        self.is_main = self.rank == 0
        self.precision = _precision(self.device.type)

    def dtype(self, config: Any) -> torch.dtype:
        """For a model so configured. DeBERTa's first version mixes precisions in attention, and needs fp32."""
        return torch.bfloat16 if self.precision == "bf16" and config.model_type != "deberta" else torch.float32

    def mixed_precision(self, config: Any) -> AbstractContextManager[Any]:
        if self.dtype(config) == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, torch.bfloat16)

    def in_threads(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        """The results, in order. On a CPU each core takes whole jobs, so that no core waits for another."""
        cores = torch.get_num_threads()
        workers = len(jobs) if len(jobs) < 2 * cores else cores  # three jobs on two cores all start at once
        if self.device.type != "cpu" or workers < 2:
            yield from map(work, jobs)
            return
        try:
            with ThreadPoolExecutor(workers, initializer=_use_cores, initargs=(max(1, cores // workers),)) as pool:
                yield from pool.map(work, jobs)
        finally:
            torch.set_num_threads(cores)

    def own_share(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """Dealt in turn: jobs come sorted by length, so accelerate's slices would give one process the longest."""
        return jobs[self.rank :: self.processes]

    def trained_together(self, network: nn.Module) -> nn.Module:
        if self.processes == 1:
            return network
        unused = DistributedDataParallelKwargs(find_unused_parameters=True)
        accelerator = Accelerator(cpu=self.device.type == "cpu", mixed_precision="no", kwargs_handlers=[unused])
        return accelerator.prepare_model(network)

    def gather(self, items: list[Any]) -> list[Any]:
        """Every process's items, in order of rank."""
        return gather_object(items) if self.processes > 1 else items

    def wait(self) -> None:
        if self.processes > 1:
            PartialState().wait_for_everyone()


def _use_cores(count: int) -> None:
    torch.get_num_threads()  # a thread's first call sets it up, and would undo the next line
    torch.set_num_threads(count)


def _precision(kind: str) -> str:
    """The fastest that the device has instructions for. Emulated, bf16 is many times slower than fp32."""
    on_x86 = kind == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    has = {
        "bf16": torch.cuda.is_bf16_supported(including_emulation=False)
        if kind == "cuda"
        else on_x86 and torch.cpu._is_avx512_bf16_supported(),
        "int8": on_x86 and torch.backends.mkldnn.is_available(),
        "fp32": True,
    }
    usable = [name for name, found in has.items() if found]
    if (wanted := os.environ.get("AUDITOR_PRECISION") or usable[0]) not in usable:
        raise AuditorError(f"AUDITOR_PRECISION is {wanted!r}. On this {kind} it can be: {', '.join(usable)}.")
    return wanted
