"""Ctrl-C, also while compiled code is too busy to hear it."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

GRACE_SECONDS = 1.5
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def ended_by_ctrl_c() -> Iterator[None]:
    """End the process if Ctrl-C has not ended this block in time. It must be safe to kill."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    over, (heard, told) = threading.Event(), socket.socketpair()
    told.setblocking(False)
    before = signal.set_wakeup_fd(told.fileno())
    threading.Thread(target=_watch, args=(heard, over), daemon=True).start()
    try:
        yield
    finally:
        over.set()
        signal.set_wakeup_fd(before)
        told.close()


def _watch(heard: socket.socket, over: threading.Event) -> None:
    with heard:
        while signals := heard.recv(64):
            if signal.SIGINT in signals and not over.wait(GRACE_SECONDS):
                if sys.stderr.isatty():
                    os.write(2, _SHOW_CURSOR)
                os._exit(130)
