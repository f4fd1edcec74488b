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
    """Ctrl-C ends this block, or else after a moment the process. That must be safe to kill."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed, over, (heard, told) = threading.Event(), threading.Event(), socket.socketpair()
    watcher = threading.Thread(target=_watch, args=(heard, pressed, over), daemon=True)
    watcher.start()
    told.setblocking(False)
    wakeup, complain = signal.set_wakeup_fd(told.fileno()), sys.unraisablehook
    # The compiler calls back into Python, and cannot pass on what is raised there.
    sys.unraisablehook = lambda lost: lost.exc_type is KeyboardInterrupt or complain(lost)
    try:
        yield
    finally:
        over.set()
        sys.unraisablehook = complain
        signal.set_wakeup_fd(wakeup)
        told.shutdown(socket.SHUT_WR)
        told.close()
        watcher.join()
        if pressed.is_set():
            raise KeyboardInterrupt


def _watch(heard: socket.socket, pressed: threading.Event, over: threading.Event) -> None:
    with heard:
        while signals := heard.recv(64):
            if signal.SIGINT in signals:
                pressed.set()
                if not over.wait(GRACE_SECONDS):
                    if sys.stderr.isatty():
                        os.write(2, _SHOW_CURSOR)
                    os._exit(130)
