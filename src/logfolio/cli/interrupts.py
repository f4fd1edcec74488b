"""Ctrl-C and `kill`, also while compiled code is too busy to hear them."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

GRACE_SECONDS = 1.5
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def ended_by_signals() -> Iterator[None]:
    """Ctrl-C or SIGTERM ends this block tidily, or else after a moment the process.

    That must be safe to kill.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    over, (heard, told) = threading.Event(), socket.socketpair()
    watcher = threading.Thread(target=_watch, args=(heard, received, over), daemon=True)
    watcher.start()
    told.setblocking(False)
    wakeup, complain = signal.set_wakeup_fd(told.fileno()), sys.unraisablehook
    # The compiler calls back into Python, and cannot pass on what is raised there.
    sys.unraisablehook = lambda lost: (
        lost.exc_type in (KeyboardInterrupt, SystemExit) or complain(lost)
    )
    on_termination = signal.signal(signal.SIGTERM, _end)
    try:
        yield
    finally:
        over.set()
        signal.signal(signal.SIGTERM, on_termination)
        sys.unraisablehook = complain
        signal.set_wakeup_fd(wakeup)
        told.shutdown(socket.SHUT_WR)
        told.close()
        watcher.join()
        if received:
            _end(received[0])


def _end(number: int, frame: object = None) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _watch(heard: socket.socket, received: list[int], over: threading.Event) -> None:
    with heard:
        while signals := heard.recv(64):
            received += [number for number in signals if number in (signal.SIGINT, signal.SIGTERM)]
            if received and not over.wait(GRACE_SECONDS):
                if sys.stderr.isatty():
                    os.write(2, _SHOW_CURSOR)
                os._exit(128 + received[0])
