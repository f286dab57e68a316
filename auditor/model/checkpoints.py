"""The state of an unfinished training run, in one file and with no pickle."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from auditor.files.writing import replacing


@contextmanager
def as_os_error() -> Iterator[None]:
    """safetensors reports a full disk with an error of its own."""
    try:
        yield
    except SafetensorError as error:
        raise OSError(str(error)) from None


def save_checkpoint(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> None:
    tensors = {f"weight/{name}": value.detach() for name, value in network.named_parameters() if value.requires_grad}
    for number, state in optimizer.state_dict()["state"].items():
        tensors.update({f"{number}/{name}": value for name, value in state.items()})
    with replacing(path) as scratch, as_os_error():
        save_file({**tensors, "step/": torch.tensor(step)}, scratch)


def restore_checkpoint(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Returns the number of steps already taken."""
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in load_file(path).items():
        group, _, name = key.partition("/")
        groups[group][name] = value
    step = int(groups.pop("step")[""])
    network.load_state_dict(groups.pop("weight"), strict=False)
    optimizer.load_state_dict(
        {**optimizer.state_dict(), "state": {int(number): state for number, state in groups.items()}}
    )
    return step
