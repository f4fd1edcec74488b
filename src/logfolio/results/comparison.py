"""Several strategies on one market."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from logfolio.backtesting.limits import Limits
from logfolio.backtesting.run import Run
from logfolio.backtesting.terms import Fee, Schedule, Terms
from logfolio.core.errors import InputError, unknown_name
from logfolio.data.dates import label
from logfolio.data.market import Market
from logfolio.evaluation.alignment import periods_between
from logfolio.evaluation.relative import FIGURES
from logfolio.learning.catalogue import strategy as as_strategy
from logfolio.learning.strategy import Strategy
from logfolio.output import pages
from logfolio.output.exports import PathLike
from logfolio.output.formatting import counted, headline, html_table, shortened
from logfolio.results import findings, saving
from logfolio.results.plotting import EVEN_WEIGHTS, Plots
from logfolio.results.report import write_report
from logfolio.results.result import Benchmark, Result, is_spec
from logfolio.results.together import Progress, advance_all
from logfolio.results.track import Track, checked_risk_free
from logfolio.results.untraded import Untraded, untraded

BENCHMARKS = ("buy-and-hold", "crp", "best-asset", "best-crp")
MOST_WEIGHTS_KEPT = 5_000_000


class Comparison(Plots):
    """Results in order, by position or by spec: `comparison["eg"]`."""

    def __init__(self, results: Sequence[Result], benchmark: Benchmark | None = None) -> None:
        self.results = list(results)
        self.market = self.results[0].market
        self.terms = self.results[0].terms.in_words(self.market)
        """The fees and trading rules, in words."""
        self.benchmark = None if benchmark is None else self._beside(benchmark)
        """What the results are measured against, if anything."""

    def _beside(self, benchmark: Benchmark) -> Track:
        if is_spec(benchmark):
            wanted = as_strategy(benchmark)
            benchmark = next((result for result in self if result.strategy == wanted), wanted)
        track = self.results[0].beside(benchmark)
        if isinstance(track, Untraded):
            track.check_coverage()
        return track

    def against(self, benchmark: Benchmark) -> Comparison:
        """The same results, with a benchmark in their table, plots and report."""
        return Comparison(self.results, benchmark)

    def between(self, start: Any = None, end: Any = None) -> Comparison:
        """The same results, judged on the periods that end in this span."""
        parts: dict[Track, Result] = {result: result.between(start, end) for result in self}
        other = self.benchmark and (parts.get(self.benchmark) or self.benchmark.between(start, end))
        return Comparison(list(parts.values()), other)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Each result's summary, with its floor, breach and figures against the benchmark."""
        rows = []
        for result in self:
            row = result.summary() | result.promises()
            if self.benchmark:
                row |= result.against(self.benchmark).summary()
            rows.append(row)
        return rows

    @property
    def benchmark_rows(self) -> list[dict[str, Any]]:
        """The benchmark's summary, unless there is none or it is one of the results."""
        return [track.summary() for track in self._tracks()[0][len(self) :]]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each strategy. A figure that does not exist is pandas' NA."""
        return tidy(self.rows).set_index("strategy")

    @property
    def heading(self) -> str:
        """The terms, and on what basis the results are judged."""
        first = self.results[0]
        sentences = [self.terms]
        if not first.terms.delay:
            sentences.append("Trades fill at the quote that gave the signal.")
        if not first.is_whole:
            sentences.append(
                f"Judged on the {counted(len(first.index), 'period')} from {label(first.index[0])} "
                f"to {label(first.index[-1])}, after learning from {first.span.start:,}."
            )
        if first.risk_free is not None:
            sentences.append(f"The risk-free rate is {100 * first.risk_free:g}% a year.")
        return " ".join(sentences)

    @property
    def notes(self) -> list[str]:
        own = [note for track in self._tracks()[0] for note in track.notes]
        if not self.results[0].is_whole and any(result.strategy.hindsight for result in self):
            own.append(
                "What is chosen in hindsight was chosen on all the data. Regret is against the "
                "best CRP of the span that is judged."
            )
        return list(dict.fromkeys([*self._fragile.values(), *self.market.notes, *own]))

    @cached_property
    def _fragile(self) -> dict[Result, str]:
        return self._fragility(findings.CHEAP_SECONDS)

    def _fragility(self, most_seconds: float) -> dict[Result, str]:
        own = [result for result in self if _learns(result)]
        even = self._beside(EVEN_WEIGHTS) if own else self.results[0]
        return {r: note for r in own if (note := findings.fragility(r, even, most_seconds))}

    def to_dict(self) -> dict[str, Any]:
        """What `logfolio run --json` prints."""
        first, results = self.results[0], self.rows
        for result, row in zip(self, results, strict=True):
            warnings = [self._fragile[result]] if result in self._fragile else []
            frozen = [str(asset) for asset in result.frozen]
            notes = [*warnings, *result.notes]
            row.update(next_weights=result.next_weights, frozen=frozen, notes=notes)
        document: dict[str, Any] = {"market": self.market.summary(), "terms": self.terms}
        document["results"] = results
        if not first.is_whole:
            ends = {"first": label(first.index[0]), "last": label(first.index[-1])}
            document["evaluated"] = ends | {"periods": len(first.index)}
        if first.risk_free is not None:
            document["risk_free"] = first.risk_free
        if self.benchmark:
            document["benchmark"] = self.benchmark.summary() | {"notes": self.benchmark.notes}
        return document

    def save(self, folder: PathLike) -> None:
        """Write summary.csv, wealth.csv, next_weights.csv and each strategy's weights.

        A name that ends in .xlsx gives a workbook, which also has the years and the attribution.
        """
        summary = tidy(self.rows + self.benchmark_rows).set_index("strategy")
        saving.save(folder, summary, self.results, self._tracks()[0])

    def report(self, path: PathLike, command: str | None = None, title: str | None = None) -> None:
        """Write one HTML page that works offline. `command` is shown as how to reproduce it.

        Without a benchmark of their own, the results are measured against even weights.
        """
        pages.require_libraries()
        if not self.benchmark:
            return self.against(EVEN_WEIGHTS).report(path, command, title)
        own = [result for result in self if _learns(result)] or self.results[:1]
        self._fragile = self._fragility(math.inf)
        names = shortened(own[0].name, 40) if len(own) == 1 else f"{len(own)} strategies"
        rows = self.rows
        plain = [row for row in rows if row["strategy"] not in BENCHMARKS[2:]]
        hindsight = [row for row in rows if row["strategy"] in BENCHMARKS[2:]]
        return write_report(
            path,
            own,
            self.benchmark,
            self._beside(EVEN_WEIGHTS),
            plain + self.benchmark_rows + hindsight,
            title=title or f"{names} on {self.market.name}",
            subtitle=f"{headline(self.market)} {self.heading}",
            hindsight=" and ".join(row["strategy"] for row in hindsight),
            notes=[*self.notes, f"Read {self.market.reading}."],
            command=command,
        )

    def _plotted(self) -> list[Result]:
        return self.results

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, key: int | str) -> Result:
        if isinstance(key, int):
            return self.results[key]
        by_spec = {result.strategy.spec: result for result in self}
        spec = key if key in by_spec else as_strategy(key).spec
        if spec not in by_spec:
            raise unknown_name("result", key, by_spec)
        return by_spec[spec]

    def _repr_html_(self) -> str:
        return html_table(self.rows)

    def __repr__(self) -> str:
        return self.table[["wealth", "regret", "regret_bound", "cagr", "max_drawdown"]].to_string()


def _learns(result: Result) -> bool:
    return not (result.strategy.is_built_in and result.name in BENCHMARKS)


def compare(
    strategies: Iterable[Strategy | str] | Strategy | str,
    market: Market,
    fee: Fee = 0.0,
    *,
    benchmarks: bool = False,
    cash_rate: float | None = None,
    rebalance: Schedule = 1,
    band: float = 0.0,
    delay: int = 0,
    limits: Limits | None = None,
    benchmark: Benchmark | None = None,
    evaluate_from: Any = None,
    risk_free: float | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Backtest each strategy on the same terms, and then the plain `benchmarks` if asked.

    They are measured against `benchmark`, on the periods that end at `evaluate_from` or later.
    `progress` is called with a spec, and its periods done and in all.
    """
    asked = [strategies] if isinstance(strategies, Strategy | str) else list(strategies)
    chosen = [as_strategy(one) for one in asked]
    if benchmarks:
        chosen += [one for one in map(as_strategy, BENCHMARKS) if one not in chosen]
    if not chosen:
        raise InputError("Give at least one strategy to compare.")
    terms, risk_free = (
        Terms(fee, cash_rate, rebalance, band, delay, limits),
        checked_risk_free(risk_free),
    )
    market = terms.market_for(market)
    span = None if evaluate_from is None else periods_between(market.index, evaluate_from, None)
    if is_spec(benchmark):  # A fault in the benchmark shows before the long part begins.
        benchmark = as_strategy(benchmark)
    elif benchmark is not None and not isinstance(benchmark, Result):
        benchmark = untraded(benchmark, market).over(span or slice(0, market.periods), risk_free)
        benchmark.check_coverage()
    # What a built-in strategy held can be had again, which spares large runs the memory.
    large = market.values.size > MOST_WEIGHTS_KEPT
    runs = [Run(one, market, terms, not (large and one.is_built_in)) for one in chosen]
    timed = zip(runs, advance_all(runs, progress), strict=True)
    return Comparison([Result(run, span, risk_free, seconds) for run, seconds in timed], benchmark)


def tidy(summaries: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """Summaries as a table in which a missing figure is NA, never NaN."""
    table = pd.DataFrame(summaries)
    optional = (
        "regret", "regret_bound", "cagr", "volatility", "sharpe", "sortino", "calmar", "log_floor",
        "largest_breach", *FIGURES,
    )  # fmt: skip
    return table.astype({name: "Float64" for name in optional if name in table})
