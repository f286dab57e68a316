"""Which device will be used. torch is imported only if it may have a GPU to offer."""

import os
from importlib.metadata import version

from auditor.errors import AuditorError


def device_kind(device: str | None = None) -> str:
    """cpu, cuda or mps: the one asked for, or else the fastest."""
    wanted = (device or "").casefold()
    usable = ["cpu"] if wanted == "cpu" else [*_gpus(), "cpu"]
    if wanted and wanted not in usable:
        raise AuditorError(f"The device {device!r} is not available. Here --device can be: {', '.join(usable)}.")
    return wanted or usable[0]


def is_launched() -> bool:
    """Whether this is one of several processes, under torchrun or `accelerate launch`."""
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def _gpus() -> list[str]:
    if version("torch").endswith("+cpu"):
        return []
    import torch

    return [kind for kind, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)) if backend.is_available()]
