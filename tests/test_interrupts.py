"""Ctrl-C is heard, however long the work."""

import os
import subprocess
import sys
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

from logfolio.core import threads
from logfolio.core.threads import free_cores, side_by_side
from logfolio.numerics.compiler.clock import nanoseconds
from logfolio.numerics.compiler.kernels import kernel


def test_a_loop_that_returns_after_every_row_gives_the_same_run(tmp_path):
    """It returns when its time is up, which no result may show."""
    script = """
import sys, numpy as np, logfolio as lf
from helpers import changing_market
from logfolio.learning import loop
loop.LONGEST_CALL = int(sys.argv[1])
market, specs = changing_market(90, 4, 0), ("eg", "tco", "anticor:window=3", "by-state:base=eg")
np.save(sys.argv[2], [lf.backtest(spec, market, 0.001, delay=1).weights for spec in specs])
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    for limit in (-1, 10**12):
        arguments = sys.executable, "-c", script, str(limit), tmp_path / f"w{limit}.npy"
        subprocess.run(arguments, env=environment, check=True)
    np.testing.assert_array_equal(*map(np.load, tmp_path.glob("*.npy")))


def test_a_kernel_reads_the_clock_that_python_does():
    @kernel
    def now():
        return nanoseconds()

    assert nanoseconds() <= now() <= nanoseconds()


def test_an_interrupted_caller_stops_the_work_that_it_handed_out():
    caller, begun, ends = threading.current_thread(), threading.Event(), []

    def work(_):
        if threading.current_thread() is caller:
            begun.wait(60 * helpers)
            raise KeyboardInterrupt
        begun.set()
        ends.append(threads._thread.abandoned.wait(60))
        with pytest.raises(CancelledError):
            threads.stop_if_abandoned()
        ends.append("stopped")

    helpers = min(free_cores(), 1)
    with pytest.raises(KeyboardInterrupt):
        side_by_side(work, range(2))
    assert ends == [True, "stopped"] * helpers


def test_ctrl_c_ends_a_command_that_does_not_hear_it():
    script = """
import os, signal, threading
from logfolio.cli.interrupts import ended_by_signals
signal.signal(signal.SIGINT, lambda *_: None)  # As deaf as compiled code.
with ended_by_signals():
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait(100)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 130


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_during_an_export_leaves_only_the_old_files(tmp_path, name, status):
    script = f"""
import signal, sys, pandas
from logfolio.cli.interrupts import ended_by_signals
from logfolio.output.exports import write_tables
signal.signal(signal.SIGINT, signal.default_int_handler)
tables = {{"a.csv": pandas.DataFrame([1.0]), "b.csv": lambda: signal.raise_signal(signal.{name})}}
try:
    with ended_by_signals():
        write_tables(tables)
except KeyboardInterrupt:
    sys.exit(130)
"""
    (tmp_path / "a.csv").write_text("old")
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    assert ended.returncode == status
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.csv", "old")]


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_while_a_command_saves_a_figure_leaves_no_file(tmp_path, name, status):
    script = f"""
import signal, matplotlib.figure
from logfolio.cli import main
def half_saved(figure, path, **options):
    open(path, "w").close()
    signal.raise_signal(signal.{name})
signal.signal(signal.SIGINT, signal.default_int_handler)
matplotlib.figure.Figure.savefig = half_saved
main()
"""
    sweep = ["sweep", "demo", "-s", "olmar:eps=5,10,window=3,4", "--workers", "1"]
    arguments = sys.executable, "-c", script, *sweep, "--heatmap", "map.png"
    ended = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (ended.returncode, list(tmp_path.iterdir())) == (status, [])
    assert "Traceback" not in ended.stderr


def test_an_interrupted_workbook_leaves_no_file(tmp_path):
    script = """
import pandas
from logfolio.output.workbooks import write_workbook
def interrupt():
    raise KeyboardInterrupt
write_workbook("x.xlsx", {"a": pandas.DataFrame([1.0]), "b": interrupt})
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    ended = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        check=False,
    )
    assert b"KeyboardInterrupt" in ended.stderr and not list(tmp_path.iterdir())


def test_ctrl_c_during_the_first_imports_is_quiet():
    script = """
import runpy, sys
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "typer":
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
runpy.run_module("logfolio", run_name="__main__")
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (ended.returncode, ended.stderr) == (130, b"")


def test_ctrl_c_that_a_callback_swallows_still_ends_the_command():
    script = """
import ctypes, signal, sys
from logfolio.cli.interrupts import ended_by_signals
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
try:
    with ended_by_signals():
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
        raise RuntimeError("What the compiler says after that.")
except KeyboardInterrupt:
    sys.exit(130)
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (ended.returncode, ended.stderr) == (130, b"")
