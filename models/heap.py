"""What becomes of freed memory, where the allocator is glibc's."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -3, -4, -8

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_between_threads() -> None:
    """Let one thread use what another has freed. Call this before they start."""
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)


def keep_freed() -> None:
    """Keep what is about to be needed again, which saves faulting it in."""
    if _glibc:
        _glibc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        _glibc.mallopt(M_MMAP_MAX, 0)


def keep_only_small() -> None:
    """Keep what a frame needs for the next one, and give a large photo's memory back at once."""
    if _glibc:
        _glibc.mallopt(M_MMAP_THRESHOLD, 2 * 2**20)
        _glibc.mallopt(M_TRIM_THRESHOLD, 8 * 2**20)


def release_freed() -> None:
    """Give the system the free pages that lie between those in use."""
    if _glibc:
        _glibc.malloc_trim(0)
