"""The report of a sweep: what goes into `sweep.html`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from logfolio.output import pages, plots
from logfolio.output.exports import PathLike
from logfolio.output.formatting import (
    cells,
    counted,
    headline,
    notes_of,
    number_text,
    round_wealth_text,
    shortened,
)
from logfolio.results.findings import called, fragility
from logfolio.results.plotting import EVEN_WEIGHTS
from logfolio.sweeps.contests import LEVEL, Contest, confidence_text, p_text
from logfolio.sweeps.heatmap import draw_heatmap

MOST_DETAILED = 12
MOST_TOLD = 2
MOST_ROWS = 10
MOST_FAILURES = 5
_COLUMNS = ("strategy", "wealth", "CAGR", "Sharpe", "drawdown")


def write_report(
    path: PathLike,
    contests: Sequence[Contest],
    table: pd.DataFrame,
    varied: list[str],
    command: str | None,
    title: str | None,
) -> None:
    pages.require_libraries()
    plan, ran = contests[0].plan, [one for one in contests if len(one.ranking)]
    sections = [
        _section(one, table.loc[np.sort(one.ranking)], varied) for one in ran[:MOST_DETAILED]
    ]
    told = len(ran) <= MOST_TOLD
    markets = plan.names[0] if len(plan.names) == 1 else counted(len(plan.names), "market")
    pages.write_page(
        path,
        "sweep.html",
        title=title or f"Sweep of {counted(plan.size, 'run')} on {markets}",
        subtitle=" ".join(headline(task.market) for task in plan.tasks[:MOST_DETAILED]),
        findings=list(_findings(ran, sections, told)),
        benchmark=contests[0].against.spec,
        tests=_tests(ran),
        sections=sections,
        told=told,
        left_out=len(ran) - len(sections),
        notes=list(_notes(contests)),
        command=command,
    )


def _label(contest: Contest) -> str:
    fee = f"a fee of {100 * contest.fee:g}%" if contest.fee else "no fees"
    return f"{contest.name} with {fee}"


def _findings(
    contests: Sequence[Contest], sections: Sequence[dict[str, Any]], told: bool
) -> Iterator[str]:
    if not contests:
        yield "Every run failed."
    elif told:
        for section in sections:
            first, *rest = section["story"]
            yield from (f"On {section['label']}, {first}", *rest)
    else:
        wins = sum(one.p_value is not None and one.p_value < LEVEL for one in contests)
        yield (
            f"In {wins} of {len(contests)} cases of market and fee, the steadiest lead over "
            f"{called(contests[0].benchmark)} is more than luck would often give (p < {LEVEL}), "
            "allowing for all the runs tried there."
        )
        if fragile := [section["label"] for section in sections if section["is_fragile"]]:
            yield f"A period's delay takes most of the best run's lead on {'; '.join(fragile)}."


def _section(contest: Contest, rows: pd.DataFrame, varied: list[str]) -> dict[str, Any]:
    best, benchmark, story = contest.best_result(), contest.benchmark, []
    warning = best and fragility(best, best.beside(EVEN_WEIGHTS))
    if best:
        story.append(
            f"{called(best)} did best by {contest.rank_title}, and turned 1 into "
            f"{round_wealth_text(best.log_wealth)}, against "
            f"{round_wealth_text(benchmark.log_wealth)} for {called(benchmark)}."
        )
    for row in map(contest.row, contest.selection):
        story.append(f"Choosing from the past alone gave {round_wealth_text(row['log_wealth'])}.")
    titles = list(dict.fromkeys([*_COLUMNS, contest.rank_title]))
    return {
        "label": _label(contest),
        "heading": contest.heading(MOST_ROWS),
        "story": [
            paragraph for paragraph in (" ".join(story), contest.verdict(), warning) if paragraph
        ],
        "is_fragile": bool(warning),
        "results": cells(contest.rows(MOST_ROWS), titles),
        "pictures": [
            pages.picture("Wealth after fees", partial(_draw_wealth, contest)),
            pages.picture("Final wealth of every run", partial(_draw_spread, contest)),
            *_heatmaps(rows, varied),
        ],
    }


def _heatmaps(rows: pd.DataFrame, varied: list[str]) -> Iterator[pages.Picture]:
    """One for each strategy whose grid has two dimensions or more."""
    for name, grid in rows.groupby("name", sort=False):
        axes = [key for key in varied if grid[key].nunique() > 1 and grid[key].notna().all()]
        if len(axes) > 1:
            yield pages.picture(f"The grid of {name}", partial(draw_heatmap, grid, axes))


def _tests(contests: Sequence[Contest]) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            one.name,
            f"{100 * one.fee:g}%",
            f"{len(one.tried):,}",
            number_text(None) if one.p_value is None else p_text(one.p_value)[2:].lstrip("= "),
            confidence_text(one.deflated_sharpe),
        ]
        for one in contests
    ]
    return ["market", "fee", "tried", "p-value", "deflated Sharpe"], rows


def _draw_wealth(contest: Contest, ax: Any) -> None:
    numbers = np.concatenate([contest.ranking[:1], contest.selection])
    names = [*map(contest.spec, numbers), f"{contest.benchmark.name} (benchmark)"]
    curves = [*contest.levels(numbers), contest.benchmark_levels]
    index = contest.task.market.index[np.maximum(contest.edges - 1, 0)]
    plots.draw_wealth(ax, index, curves, plots.styles(names, names[-1]))


def _draw_spread(contest: Contest, ax: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    logs = np.sort(contest.outcomes["log_wealth"][contest.ranking])[::-1]
    places = np.unique(np.linspace(0, len(logs) - 1, 200).astype(int))
    levels = [contest.benchmark.log_wealth, *contest.outcomes["log_wealth"][contest.selection]]
    names = ["runs", f"{contest.benchmark.name} (benchmark)", *map(contest.spec, contest.selection)]
    runs, *others = plots.styles(names, names[1])
    curves = [logs[places], *(np.full(len(places), level) for level in levels)]
    looks = [runs, *(style | {"marker": "" if len(places) > 1 else "."} for style in others)]
    plots.draw_final_wealth(ax, places + 1, curves, looks, "runs, richest first")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _notes(contests: Sequence[Contest]) -> Iterator[str]:
    failures = [(one, *failure) for one in contests for failure in one.failures]
    if failures:
        yield f"{counted(len(failures), 'run')} failed."
    for contest, number, error in failures[:MOST_FAILURES]:
        yield f"{shortened(contest.spec(number), 70)} on {_label(contest)}: {error}"
    yield from notes_of([one.task.market for one in contests])
