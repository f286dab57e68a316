"""Giving memory back between the stages of an audit."""

import pyarrow as pa


def release_freed_memory() -> None:
    """Allocators keep what tables and tensors have freed, each for itself, which on a large dataset is gigabytes."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()  # the C library's, which numpy and torch use
