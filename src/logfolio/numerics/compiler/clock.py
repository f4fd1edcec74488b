"""The time, also for kernels."""

import time


def nanoseconds() -> int:
    return time.monotonic_ns()
