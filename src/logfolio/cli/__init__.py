"""The `logfolio` command. Each command imports what it needs only when it runs."""

import gc
import io
import json
import logging
import sys
from typing import Annotated, NoReturn

import typer

from logfolio.cli import accounts, backtests, catalogue, inspection, statements, studies, sweeps
from logfolio.cli.interrupts import ended_by_signals
from logfolio.core.errors import InputError
from logfolio.live.errors import StaleDataError
from logfolio.output.formatting import printable

app = typer.Typer(
    help="Online portfolio selection: fast, exact, and with regret beside its bound.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(backtests.run)
app.command("inspect")(inspection.inspect)
app.command("next")(accounts.next_weights)
app.command("record")(accounts.record)
app.command("history")(statements.history)
app.command("sweep")(sweeps.sweep)
app.command("study")(studies.study)
app.command("list")(catalogue.list_strategies)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"logfolio {version('logfolio')}")
        raise typer.Exit


@app.callback()
def _common(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    context.with_resource(ended_by_signals())


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar stands in for the stream while it shows.
        print(printable(record.getMessage()), file=sys.stderr)


def main() -> None:
    logger = logging.getLogger("logfolio")
    logger.setLevel(logging.INFO)
    logger.handlers[:] = [_Notices()]
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the letters of a name.
        sys.stdout.reconfigure(errors="replace")
    # Imports and compiling make many objects and little garbage, so collecting often is slow.
    gc.set_threshold(1_000_000)
    try:
        app(prog_name="logfolio")
    except InputError as error:
        _fail(str(error), 3 if isinstance(error, StaleDataError) else 2)
    except MemoryError:
        _fail("this does not fit in memory. Choose fewer assets or dates.", 2)
    except SystemExit as stop:
        # Typer has printed a mistake in the arguments, and exits while it handles that.
        if stop.code == 2 and (explain := getattr(stop.__context__, "format_message", None)):
            _print_as_json(explain(), 2)
        raise
    finally:
        gc.freeze()  # Spares the last collection at exit.


def _fail(message: str, status: int) -> NoReturn:
    logging.getLogger("logfolio").error("Error: %s", message)
    _print_as_json(message, status)
    sys.exit(status)


def _print_as_json(message: str, status: int) -> None:
    if "--json" in sys.argv[1:]:
        print(json.dumps({"error": message, "exit_code": status}, indent=2))
