"""How much memory this process may still take."""

from contextlib import suppress
from pathlib import Path

CONTROL_GROUPS = Path("/sys/fs/cgroup")
_LIMIT_AND_STATISTICS = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


def available_bytes() -> int:
    """The least of what the machine has free and what the limits of a container or shell leave."""
    import psutil

    available = int(psutil.virtual_memory().available)
    for limit, statistics, in_use in _LIMIT_AND_STATISTICS:
        with suppress(OSError, ValueError, KeyError):  # No such limit, or it reads "max".
            lines = (CONTROL_GROUPS / statistics).read_text().splitlines()
            used = int(dict(line.split() for line in lines)[in_use])
            available = min(available, int((CONTROL_GROUPS / limit).read_text()) - used)
    if hasattr(psutil, "RLIMIT_AS"):  # Only Linux and FreeBSD have it.
        process = psutil.Process()
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            available = min(available, most - process.memory_info().vms)
    return available
