"""`logfolio run`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import logfolio as lf
from logfolio.cli import terminal
from logfolio.cli.code_flags import Imports, SignalFiles, with_signal_files
from logfolio.cli.figures import check_report
from logfolio.cli.options import (
    AsJson,
    Data,
    Flags,
    flag,
    refuse_to_overwrite,
    refuse_to_replace,
    with_flags,
)
from logfolio.cli.reading_flags import READING, SPAN
from logfolio.cli.trading_flags import TRADING, Fee, fee_of
from logfolio.core.errors import InputError
from logfolio.output.formatting import RELATIVE

if TYPE_CHECKING:
    from logfolio.data.market import Market
    from logfolio.results.comparison import Comparison

JUDGING = {
    "benchmark": flag(str, "FILE|SPEC", "Measure against an index's prices, or a strategy."),
    "evaluate_from": flag(str, "DATE", "Learn from all the data, but judge only from this date."),
    "risk_free": flag(str, "RATE", "For ratios and alpha, such as 0.03 a year. Adds no asset."),
}
_HOW_TO_READ = ("kind", "column", "dayfirst", "decimal", "encoding")


@with_flags(judging=JUDGING, trading=TRADING, reading=READING | SPAN)
def run(
    data: Data,
    specs: Annotated[
        list[str] | None,
        Option("--strategy", "-s", metavar="SPEC", help="Such as eg:eta=0.1. May be repeated."),
    ] = None,
    tables: Annotated[
        list[Path] | None,
        Option("--weights", metavar="FILE", help="Dated weights to backtest. May be repeated."),
    ] = None,
    imports: Imports = None,
    signals: SignalFiles = None,
    fee: Fee = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, Option(metavar="DIR|FILE.xlsx", help="Write the tables here.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report.")] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The report's title.")] = None,
    *,
    judging: Flags,
    trading: Flags,
    reading: Flags,
) -> None:
    """Backtest strategies (by default lb-ftrl) beside the benchmarks."""
    with terminal.progress_bar() as progress:
        strategies = [lf.strategy(spec) for spec in specs or ([] if tables else ["lb-ftrl"])]
        rates = fee_of(fee or "0")
        inputs = [*data, *(tables or ()), *(signals or ()), judging.get("benchmark", "")]
        _check_outputs([str(source) for source in inputs], out, report, title)
        progress("reading", 0, 0)
        market = with_signal_files(lf.read_market(*data, **reading), signals, reading)
        terminal.notify([market.reading], "Read ")
        strategies += [_weights(file, reading) for file in tables or ()]
        if "benchmark" in judging:
            judging["benchmark"] = _benchmark(judging["benchmark"], reading)
        progress("preparing", 0, 0)
        comparison = lf.compare(
            strategies, market, rates, benchmarks=True, progress=progress, **judging, **trading
        )
        progress("measuring", 0, 0)
        document, notes = comparison.to_dict(), comparison.notes

    def show() -> None:
        if as_json:
            terminal.print_json(document)
        else:
            _print(comparison, document["results"], len(strategies))
        terminal.notify(notes)

    with terminal.printed_afterwards(show, as_json), terminal.progress_bar() as progress:
        if out:
            progress("writing the tables", 0, 0)
            comparison.save(out)
        if report:
            progress("writing the report", 0, 0)
            comparison.report(report, shlex.join(["logfolio", *sys.argv[1:]]), title)
    terminal.notify([str(path) for path in (out, report) if path], "Wrote ")


def _check_outputs(
    inputs: list[str], out: Path | None, report: Path | None, title: str | None
) -> None:
    from logfolio.results import saving

    if out and not saving.is_workbook(out):
        refuse_to_overwrite(inputs, out, saving.FILE_NAMES)
    refuse_to_replace(inputs, out)
    check_report(report, title, inputs)


def _weights(file: Path, reading: Flags) -> lf.Weights:
    from logfolio.reading import read_table

    spelling = {key: reading[key] for key in ("dayfirst", "decimal", "encoding") if key in reading}
    return lf.Weights(read_table(file, plain=True, **spelling).frame, file.stem)


def _benchmark(given: str, reading: Flags) -> "Market | str":
    from logfolio.results.untraded import NEVER, is_file

    if not is_file(given):
        return given
    try:
        index = lf.read_market(given, delist_after=NEVER)
    except InputError:  # The flags for the data also answer what this file leaves open.
        answers = {key: reading[key] for key in _HOW_TO_READ if key in reading}
        index = lf.read_market(given, delist_after=NEVER, **answers)
    terminal.notify([index.reading], "Read ")
    return index


def _print(comparison: "Comparison", rows: list[Flags], asked: int) -> None:
    terminal.say(f"{terminal.headline(comparison.market)} {comparison.heading}", "bold")
    terminal.say()
    terminal.print_summaries(rows + comparison.benchmark_rows)
    if any("log_floor" in row for row in rows):
        terminal.say("floor: what a mix is proven to reach, from its members' own backtests.")
    if any("largest_breach" in row for row in rows):
        terminal.say(
            "breach: the furthest that weights drifted outside the limits, in the whole run."
        )
    if benchmark := comparison.benchmark:
        terminal.say()
        terminal.say(f"Against {benchmark.name}", "bold")
        terminal.print_summaries([r for r in rows if r["strategy"] != benchmark.name], RELATIVE)
    for result, row in zip(comparison.results[:asked], rows, strict=False):
        terminal.print_weights(f"Next weights of {result.name}", row["next_weights"], result.frozen)
