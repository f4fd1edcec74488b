"""`logfolio study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import logfolio as lf
from logfolio.cli import terminal
from logfolio.cli.code_flags import Imports
from logfolio.cli.figures import check_figure, save_figure
from logfolio.cli.options import AsJson, Flags, flag, refuse_to_replace, with_flags
from logfolio.cli.reading_flags import READING, SPAN, names_in
from logfolio.core.errors import InputError

if TYPE_CHECKING:
    from logfolio.studies import Study

OPTIONS = {
    "assets": flag(str, "D", "The number of assets; with DATA, which ones, as in A,B."),
    "periods": flag(int, "T", "The number of periods."),
    "floor": flag(float, "R", "No asset pays less than R times its period's best."),
    "lam": flag(float, "LAM", "The weight of lb-ftrl's barrier."),
    "seed": flag(int, "N", "For the random markets and the search."),
    "trials": flag(int, "N", "How many markets each search tries."),
    "aim": flag(str, "AIM", "What worst-case raises: regret, or bound for its share of that."),
    "eps": flag(float, "W", "The counterexample's least weight."),
    "stretch": flag(float, "K", "The counterexample's steering rows per unit of gradient."),
    "strikes": flag(int, "N", "How often the counterexample repeats each strike."),
    "save": flag(Path, "FILE.csv", "Save the market that was found, or local-norms' rounds."),
}
_HOW_TO_READ = ("kind", "column", "dayfirst", "decimal", "sheet", "encoding")


@with_flags(options=OPTIONS, reading={key: READING[key] for key in _HOW_TO_READ} | SPAN)
def study(
    name: Annotated[
        str,
        Argument(
            help="worst-case, frontier, local-norms, gradients, intervals, cover or counterexample."
        ),
    ],
    data: Annotated[
        list[str] | None,
        Argument(metavar="[DATA]", help="A market for local-norms, gradients or intervals."),
    ] = None,
    specs: Annotated[
        list[str] | None,
        Option(
            "--strategy", "-s", metavar="SPEC", help="In place of the study's. May be repeated."
        ),
    ] = None,
    imports: Imports = None,
    figure: Annotated[Path | None, Option(metavar="FILE.png", help="Save the figure.")] = None,
    as_json: AsJson = False,
    *,
    options: Flags,
    reading: Flags,
) -> None:
    """Run an experiment on the theory."""
    with terminal.progress_bar() as progress:
        check_figure(figure)
        refuse_to_replace([*(data or ()), *(imports or ())], options.get("save"))
        if data:
            progress("reading", 0, 0)
            assets = names_in(options.pop("assets", None))
            options["market"] = lf.read_market(*data, assets=assets, **reading)
            terminal.notify([options["market"].reading], "Read ")
        elif reading:
            raise InputError("The flags that say how to read data need DATA to read.")
        if specs and name == "worst-case":
            if len(specs) > 1:
                raise InputError("worst-case takes one strategy. The study frontier takes several.")
            options["strategy"] = specs[0]
        elif specs:
            options["strategies"] = specs
        outcome = lf.study(name, **options, progress=progress)

    def show() -> None:
        if as_json:
            terminal.print_json(outcome.to_dict())
        else:
            _print(outcome)

    with terminal.printed_afterwards(show, as_json):
        if figure:
            save_figure(outcome.figure(), figure)
    terminal.notify([str(path) for path in (options.get("save"), figure) if path], "Wrote ")


def _print(outcome: "Study") -> None:
    terminal.say(outcome.title, "bold")
    for heading, table in outcome.tables.items():
        terminal.say()
        terminal.say(heading)
        terminal.print_frame(table)
    for finding in outcome.findings:
        terminal.say()
        terminal.say(finding)
