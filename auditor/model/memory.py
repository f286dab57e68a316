"""Giving memory back between the stages of an audit."""

import ctypes
import platform

import pyarrow as pa


def release_freed_memory() -> None:
    """Allocators keep what tables and tensors have freed, each for itself, which on a large dataset is gigabytes."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
