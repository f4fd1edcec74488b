"""What the commands print. Results go to standard output, all else to standard error."""

import logging
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from logfolio.core.errors import InputError
from logfolio.output import formatting
from logfolio.output.formatting import headline as headline
from logfolio.output.formatting import is_missing, percent_text, printable

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

BRIEF = ("strategy", "wealth", "floor", "regret", "bound", "CAGR", "Sharpe", "drawdown", "breach")
MOST_WEIGHTS = 100
QUIET_SECONDS = 0.4
"""Work that ends sooner shows no progress."""


@cache
def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _shown(text: str) -> str:
    """Letters that standard output lacks become escapes, so that names stay apart and aligned."""
    encoding = _console().encoding
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "", style: str = "", indent: int = 0) -> None:
    import textwrap

    console, margin = _console(), " " * indent
    lines = textwrap.wrap(_shown(text), console.width - indent, break_on_hyphens=False)
    console.print("\n".join(margin + line for line in lines), style=style, soft_wrap=True)


def notify(notices: Iterable[str], prefix: str = "Note: ") -> None:
    for notice in notices:
        logging.getLogger("logfolio").info("%s%s", prefix, notice)


def print_json(document: Any) -> None:
    from logfolio.output.exports import strict_json

    print(strict_json(document))


@contextmanager
def printed_afterwards(show: Callable[[], None], as_json: bool) -> Iterator[None]:
    """Files are written in this block first, so that a pipe that closes early loses none.

    If one cannot be, the result is still shown. JSON is then the error alone.
    """
    try:
        yield
    except InputError:
        if not as_json:
            show()
        raise
    show()


def print_table(
    titles: Sequence[str], rows: Iterable[Sequence[str]], text: Sequence[int] = (0,)
) -> None:
    """Figures are aligned right. The `text` columns are aligned left, and fold if need be."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, title in enumerate(titles):
        side: Any = "left" if position in text else "right"
        table.add_column(Text(_shown(title)), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_shown(cell)) for cell in row))
    _console().print(table)


def print_frame(frame: "pd.DataFrame", digits: int = 4) -> None:
    import pandas as pd

    from logfolio.data.dates import label

    def write(value: Any) -> str:
        if is_missing(value) or value is pd.NA or value is pd.NaT:
            return "-"
        if isinstance(value, float):
            return f"{value:.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:.{digits}g}"
        return label(value)

    frame = frame.reset_index(drop=frame.index.names == [None] and frame.index.dtype.kind == "i")
    rows = [[write(value) for value in row] for row in frame.itertuples(index=False)]
    text = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    print_table([str(title) for title in frame.columns], rows, text)


def print_summaries(summaries: Iterable[Mapping[str, Any]], titles: Sequence[str] = BRIEF) -> None:
    """A spec that is too long for its column goes on in further lines, and no figure is cut."""
    shown, rows = formatting.cells(summaries, titles)
    figures = sum(2 + max(map(len, column)) for column in list(zip(shown, *rows, strict=True))[1:])
    room = max(12, _console().width - figures)
    lines = []
    for spec, *cells in rows:
        first, *rest = _broken(_shown(spec), room)
        lines += [[first, *cells], *([line] for line in rest)]
    print_table(shown, lines)


def _broken(spec: str, room: int) -> list[str]:
    lines = [""]
    for piece in formatting.pieces(spec):
        if lines[-1].strip() and len(lines[-1] + piece) > room:
            lines.append("  ")
        lines[-1] += piece
    return lines


def print_weights(title: str, weights: "pd.Series[float]", frozen: Container[Any] = ()) -> None:
    """Largest first, in as many columns as fit."""
    from rich.cells import cell_len, set_cell_size

    entries = formatting.holdings(weights, frozen)
    say()
    say(title, "bold")
    if not weights.any():
        say("Nothing is quoted, so hold cash.", indent=2)
        return
    # Beyond the largest, what cannot be traded and what waits in cash still matter.
    marked = [entry for entry in entries[MOST_WEIGHTS:] if entry[0].endswith(formatting.MARKS)]
    shown = [(_shown(asset), share) for asset, share in entries[:MOST_WEIGHTS] + marked[-20:]]
    width = max((cell_len(asset) for asset, _ in shown), default=0)
    cells = [f"{set_cell_size(asset, width)} {percent_text(share, 2):>7}" for asset, share in shown]
    across = max(1, (_console().width + 2) // (width + 12))
    for start in range(0, len(cells), across):
        print("  " + "    ".join(cells[start : start + across]))
    if len(entries) > len(shown):
        say(f"and {len(entries) - len(shown)} more; --json gives all.", indent=2)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A callback that takes what is being done, how much is done, and the total or else 0.

    On a terminal a bar shows that, from a thread of its own, so also while nothing calls back.
    """
    latest, over = [("starting", 0, 0)], threading.Event()

    def update(what: str, done: int, total: int) -> None:
        latest[0] = what, done, total

    painter = threading.Thread(target=_paint, args=(latest, over), daemon=True)
    if sys.stderr.isatty():
        painter.start()
    try:
        yield update
    finally:
        over.set()
        if painter.is_alive():
            painter.join()


def _paint(latest: list[tuple[str, int, int]], over: threading.Event) -> None:
    from rich import progress

    if over.wait(QUIET_SECONDS):
        return
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
        console=_console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        bar.add_task("", total=None, count="")
        task = bar.tasks[0]
        while not over.is_set():
            what, done, total = latest[0]
            # Without a total the bar pulses.
            task.description, task.completed, task.total = printable(what)[:30], done, total or None
            task.fields["count"] = f"{done}/{total}" if total else ""
            bar.refresh()
            over.wait(0.1)
