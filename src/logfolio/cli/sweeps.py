"""`logfolio sweep`."""

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import logfolio as lf
from logfolio.cli import terminal
from logfolio.cli.code_flags import Imports, SignalFiles, with_signal_files
from logfolio.cli.figures import check_figure, check_report, save_figure
from logfolio.cli.options import AsJson, Data, Flags, flag, rate, refuse_to_overwrite, with_flags
from logfolio.cli.reading_flags import READING, SPAN
from logfolio.cli.trading_flags import TRADING
from logfolio.output.formatting import notes_of

if TYPE_CHECKING:
    from logfolio.sweeps.table import Sweep

SHOWN_PER_TABLE = 10
SHOWN_FAILURES = 5
JUDGING = {
    "against": flag(str, "SPEC", "The benchmark that the best is tested against (crp)."),
    "rank": flag(str, "METRIC", "What decides the best: wealth (the default), sharpe, calmar..."),
    "evaluate_from": flag(str, "DATE", "Learn from all the data, but judge only from this date."),
}


@with_flags(judging=JUDGING, trading=TRADING, reading=READING | SPAN)
def sweep(
    data: Data,
    specs: Annotated[
        list[str],
        Option("--strategy", "-s", metavar="GRID", help="Such as olmar:eps=5,10,window=3..9."),
    ],
    imports: Imports = None,
    signals: SignalFiles = None,
    fee: Annotated[list[str] | None, Option(metavar="RATES", help="Such as 0,0.001.")] = None,
    walk_forward: Annotated[
        int | None, Option(metavar="PERIODS", help="Also choose from the past, this often.")
    ] = None,
    lookback: Annotated[
        int | None, Option(metavar="PERIODS", help="How much past to choose by; by default all.")
    ] = None,
    join: Annotated[bool, Option("--join", help="The files are one market, not one each.")] = False,
    workers: Annotated[int | None, Option(metavar="N", help="By default all cores.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Save here, and resume.")] = None,
    heatmap: Annotated[Path | None, Option(metavar="FILE.png", help="Save a heat map.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report.")] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The report's title.")] = None,
    as_json: AsJson = False,
    *,
    judging: Flags,
    trading: Flags,
    reading: Flags,
) -> None:
    """Run grids of strategies on each market at each fee."""
    strategies = [one for spec in specs for one in lf.grid(spec)]
    fees = [rate("--fee", text) for texts in fee or ["0"] for text in texts.split(",")]
    check_figure(heatmap)
    inputs = [*data, *map(str, signals or ())]
    check_report(report, title, inputs)
    refuse_to_overwrite(inputs, out, r"sweep\.csv")
    markets = [lf.read_market(source, **reading) for source in ([data] if join else data)]
    markets = [with_signal_files(market, signals, reading) for market in markets]
    terminal.notify([market.reading for market in markets], "Read ")
    with terminal.progress_bar() as progress:
        result = lf.sweep(
            strategies,
            markets,
            fees,
            walk_forward=walk_forward,
            lookback=lookback,
            workers=workers,
            client=scheduler,
            out=out,
            progress=partial(progress, "runs"),
            **judging,
            **trading,
        )

    def show() -> None:
        if as_json:
            summaries = [market.summary() for market in markets]
            document = {"markets": summaries, "results": result.table}
            terminal.print_json(document | {"significance": result.significance()})
        else:
            _print_sweep(result)
        terminal.notify(notes_of(markets))
        _report_failures(result)

    if len(result.failed) == len(result.table):
        show()
        raise Exit(1)
    with terminal.printed_afterwards(show, as_json), terminal.progress_bar() as progress:
        if heatmap:
            from matplotlib.figure import Figure

            progress("drawing the heat map", 0, 0)
            axes = Figure((7.5, 5), layout="constrained").subplots()
            save_figure(result.plot_heatmap(axes).figure, heatmap)
        if report:
            progress("writing the report", 0, 0)
            result.report(report, shlex.join(["logfolio", *sys.argv[1:]]), title)
    terminal.notify([str(path) for path in (heatmap, report) if path], "Wrote ")


def _report_failures(result: "Sweep") -> None:
    failed = result.failed[["strategy", "market", "error"]].head(SHOWN_FAILURES)
    terminal.notify(
        ("{} on {}: {}".format(*row) for row in failed.itertuples(index=False)), "Failed: "
    )
    if len(result.failed):
        terminal.notify([f"{len(result.failed):,} of {len(result.table):,} runs failed."])


def _print_sweep(result: "Sweep") -> None:
    contests = [contest for contest in result.contests() if len(contest.ranking)]
    for contest in contests:
        terminal.say(f"{contest.name}: {contest.heading(SHOWN_PER_TABLE)}", "bold")
        titles = dict.fromkeys([*terminal.BRIEF, contest.rank_title])
        terminal.print_summaries(contest.rows(SHOWN_PER_TABLE), list(titles))
        terminal.say(contest.verdict())
        if warning := contest.fragility(1 / len(contests)):
            terminal.say(warning)
        terminal.say()
    if contests:
        terminal.say(
            "* Chosen in hindsight, so expect less of it. --json and --out give every row."
        )
    if any(len(contest.selection) for contest in contests):
        terminal.say("walk-forward chose from the past alone: its figures are out of sample.")
