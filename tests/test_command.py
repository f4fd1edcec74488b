import json
import os
import pty
import select
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import command, dated_prices, logfolio, lognormal

import logfolio as lf


@pytest.fixture
def prices(tmp_path):
    dated_prices(60).to_csv(tmp_path / "prices.csv")
    return tmp_path / "prices.csv"


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))


@pytest.mark.usefixtures("real_data")
def test_the_headline_run():
    done = logfolio("run", "nyse-o", "-s", "lb-ftrl", env=os.environ | {"COLUMNS": "80"})
    assert all(
        text in done.stdout for text in ("27.0876", "2.225", "337.0", "250.597", "Next weights")
    )
    assert max(map(len, done.stdout.splitlines())) <= 80 and "survived" in done.stderr


def test_json_matches_python(prices):
    flags = ["--fee", "A=0.001,B=0.002,C=0.3%", "--rebalance", "weekly", "--cash-rate", "0.02"]
    printed = strict(
        logfolio("run", prices, "-s", "eg:eta=1", "-s", "crp", "--json", *flags).stdout
    )
    market = lf.read_market(prices, cash_rate=0.02)
    expected = lf.backtest("eg:eta=1", market, [0.001, 0.002, 0.003], rebalance="weekly")
    assert (
        printed["market"].items()
        >= {"periods": 59, "first": "2024-01-02", "periods_per_year": 252}.items()
    )
    specs = [result["strategy"] for result in printed["results"]]
    assert specs == ["eg:eta=1", "crp", "buy-and-hold", "best-asset", "best-crp"]
    assert printed["results"][0]["log_wealth"] == pytest.approx(expected.log_wealth)
    assert printed["results"][0]["next_weights"] == pytest.approx(expected.next_weights.to_dict())


def test_ruin_is_strict_json(tmp_path):
    np.save(tmp_path / "race.npy", np.eye(2)[[0, 0, 1, 0]])
    done = logfolio("run", tmp_path / "race.npy", "--kind", "relatives", "-s", "ftl", "--json")
    result = strict(done.stdout)["results"][0]
    assert (result["ruined"], result["wealth"], result["log_wealth"], result["regret"]) == (
        True,
        0,
        None,
        None,
    )


def test_out_writes_tables_in_which_names_stay_text(tmp_path):
    table = dated_prices(20, ["=1+1", "[red]x", "\x1b[2J"])
    table.to_csv(tmp_path / "p.csv")
    done = logfolio("run", tmp_path / "p.csv", "-s", "eg", "--out", tmp_path / "out")
    assert "[red]x" in done.stdout and "\x1b" not in done.stdout + done.stderr
    weights = pd.read_csv(tmp_path / "out/weights-eg.csv", index_col="date")
    assert (
        weights.columns[0] == pd.read_csv(tmp_path / "out/next_weights.csv")["asset"][0] == "'=1+1"
    )
    summary, wealth = (
        pd.read_csv(tmp_path / f"out/{name}.csv", index_col=0) for name in ("summary", "wealth")
    )
    assert wealth.iloc[-1].tolist() == pytest.approx(summary["wealth"].tolist())


def test_a_benchmark_a_window_and_a_risk_free_rate(tmp_path):
    table = dated_prices(300)
    table.to_csv(tmp_path / "p.csv")
    index = table.sum(axis=1).rename("index").drop("2024-09-02")
    index.to_csv(tmp_path / "index.csv")
    flags = [
        "-s",
        "eg",
        "--benchmark",
        "index.csv",
        "--evaluate-from",
        "2024-06",
        "--risk-free",
        "3%",
    ]
    printed = strict(logfolio("run", "p.csv", *flags, "--json", cwd=tmp_path).stdout)
    part = lf.backtest("eg", lf.Market.from_prices(table), risk_free=0.03).between("2024-06-01")
    expected = part.summary() | part.against(index).summary()
    assert {key: printed["results"][0][key] for key in expected} == pytest.approx(expected)
    assert printed["benchmark"]["wealth"] == pytest.approx(index.iloc[-1] / index["2024-05-31"])
    assert (printed["evaluated"]["first"], printed["risk_free"]) == ("2024-06-03", 0.03)
    done = logfolio("run", "p.csv", *flags, "--out", "o.xlsx", cwd=tmp_path)
    assert "Against index" in done.stdout and "lacks 1 of the market's dates" in done.stderr
    assert (tmp_path / "o.xlsx").is_file()


def test_fragility_shows_by_default(tmp_path):
    np.save(
        tmp_path / "x.npy",
        50 * np.cumprod(lognormal(300, 3, 0.005), 0) * lognormal(300, 3, 0.01, 2),
    )
    done = logfolio("run", tmp_path / "x.npy", "--kind", "prices", "-s", "pamr")
    assert "Trades fill at the quote that gave the signal" in " ".join(done.stdout.split())
    assert "pamr depends on trading at once" in done.stderr


def test_a_mix_shows_its_floor_and_limits_their_breach(prices):
    spec = "mix:members=crp+(olmar:window=3..8)+(pamr:eps=0.9),shares=0.8+0.1+0.1"
    flags = ["-s", spec, "--fee", "10bp", "--max-weight", "35%", "--rebalance", "monthly"]
    limits = lf.Limits(max_weight=0.35)
    mix = lf.backtest(spec, lf.read_market(prices), 0.001, rebalance="monthly", limits=limits)
    row = strict(logfolio("run", prices, *flags, "--json").stdout)["results"][0]
    assert row["log_floor"] == pytest.approx(mix.details["log_floor"])
    assert row["largest_breach"] == pytest.approx(mix.largest_breach) and mix.largest_breach > 0
    lines = logfolio("run", prices, *flags, env=os.environ | {"COLUMNS": "80"}).stdout.splitlines()
    first, last = (
        next(at for at, line in enumerate(lines) if line.startswith(start))
        for start in ("mix:", "buy-")
    )
    assert "".join(line.split()[0] for line in lines[first:last]) == mix.strategy.spec
    _, _, floor, *_, breach = lines[first].split()
    assert float(floor) == pytest.approx(np.exp(row["log_floor"]), rel=1e-5)
    assert breach == f"{mix.largest_breach:.2%}" and max(map(len, lines)) <= 80


def test_frozen_assets_and_waiting_cash_are_marked(tmp_path):
    table = dated_prices(90)
    table.iloc[-2:, 0] = table.iloc[10:, 2] = np.nan
    table.to_csv(tmp_path / "p.csv")
    flags = ["run", tmp_path / "p.csv", "-s", "crp", "--max-weight", "0.4"]
    assert all(mark in logfolio(*flags).stdout for mark in ("A (frozen)", "cash (waiting)"))
    assert strict(logfolio(*flags, "--json").stdout)["results"][0]["frozen"] == ["A"]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_console_that_lacks_letters_still_gets_a_table(tmp_path, encoding):
    dated_prices(9, ["Łąka", "東京", "大阪"]).to_csv(tmp_path / "Łąka.csv")
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    done = logfolio("run", tmp_path / "Łąka.csv", "-s", "eg", env=environment)
    assert all(text in done.stdout for text in ("best-crp", r"\u0141\u0105ka", r"\u6771\u4eac"))
    assert "?" not in done.stdout


def test_weights_signals_and_code_from_files(prices, tmp_path):
    (tmp_path / "crp.csv").write_text("date,A,B\n2024-01-01,1,0\n2024-02-01,0,1\n")
    (tmp_path / "mood.csv").write_text("date,calm\n2024-01-01,0\n2024-02-01,1\n")
    (tmp_path / "mine.py").write_text(
        "import numpy as np, logfolio as lf\n"
        "class Moody(lf.Strategy):\n"
        "    name = 'moody'\n"
        "    def initial_weights(self, setting): return [1, 0, 0]\n"
        "    def step(self, weights, relatives, state, now):\n"
        "        return np.eye(3)[int(now.signals['calm'])]\n"
    )
    flags = ["-s", "moody", "--import", "mine.py", "--signals", "mood.csv", "--weights", "crp.csv"]
    rows = strict(logfolio("run", prices, *flags, "--json", cwd=tmp_path).stdout)["results"]
    a, b = (dated_prices(60)[asset] for asset in "AB")
    wealth = a["2024-02-01"] / a.iloc[0] * b.iloc[-1] / b["2024-02-01"]
    assert [row["wealth"] for row in rows[:2]] == pytest.approx([wealth, wealth])
    assert len(rows) == 6


def test_a_plain_run_imports_no_statistics_or_plots(prices):
    imports = logfolio(
        "run", prices, "-s", "olmar", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    heavy = ("arch", "statsmodels", "scipy.stats", "scipy.optimize", "matplotlib", "xlsxwriter")
    assert [name for name in heavy if f" {name}\n" in imports] == []


def test_a_workbook_never_replaces_the_data(tmp_path):
    dated_prices(9).to_excel(tmp_path / "p.xlsx")
    done = logfolio("run", "p.xlsx", "--out", tmp_path / "p.xlsx", status=2, cwd=tmp_path)
    assert "would overwrite" in done.stderr


def test_inspect_and_run_name_a_unit_fault(tmp_path):
    table = dated_prices(60)
    table.loc["2024-02-01", "B"] *= 100
    table["D"] = table["A"].where(table.index > "2024-01-20") * 2
    table.to_csv(tmp_path / "p.csv")
    found = strict(logfolio("inspect", tmp_path / "p.csv", "--json").stdout)
    assert found["market"]["assets"] == list("ABCD") and found["spans"][3]["first"] == "2024-01-22"
    for text in (found["jumps"][0], logfolio("run", tmp_path / "p.csv", "-s", "eg").stderr):
        assert all(part in text for part in ("B rises", "2024-02-01", "2024-02-02"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "demo", "-s", "olmr"], "olmar"),
        (["run", "demo", "--report", "prices.csv"], "ends in .html"),
        (["run", "wealth.csv", "--out", "."], "would overwrite"),
        (["run", "demo", "--fee", "-1"], "negative"),
        (["run", "nowhere.csv"], "nowhere.csv"),
        (["run", "demo", "--start", "2099-01-01"], "No period"),
        (["run", "demo", "--evaluate-from", "2099"], "No period"),
        (["run", "demo", "--benchmark", "nowhere.csv"], "nowhere.csv"),
        (["run", "demo", "--benchmark", "olmr"], "olmar"),
        (["run", "demo", "--risk-free", "3"], "3% a year"),
        (["run", "demo", "--title", "Mine"], "--report"),
        (["run", "demo", "--out", "tables.csv"], ".xlsx"),
        (["study", "covr"], "cover"),
        (["history", "nowhere.db"], "no account"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    done = logfolio(*arguments, status=2)
    assert message in done.stderr and not done.stdout


def test_list_is_complete_and_light():
    listed = strict(logfolio("list", "--json").stdout)
    assert {entry["name"] for entry in listed} == set(lf.catalogue())
    assert "lam=1: weight of the barrier" in logfolio("list", "lb-ftrl").stdout
    imports = logfolio("list", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not any(f" {heavy}\n" in imports for heavy in ("pandas", "numba", "scipy"))


def test_only_the_first_run_compiles(tmp_path):
    script = (
        "import logging, logfolio as lf; logging.basicConfig(level='INFO');"
        "lf.backtest('tco', lf.Market.from_relatives([[1, 2]])); lf.EG().start(2).update([1, 2])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = [
        subprocess.run(
            [sys.executable, "-c", script],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        for _ in range(2)
    ]
    assert "Compiling" in said[0] and not said[1]
    assert len(list(tmp_path.rglob("*.kernel"))) == 4


@pytest.mark.parametrize("strategies", [1, 3])
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(tmp_path, strategies):
    np.save(tmp_path / "x.npy", lognormal(30_000, 3, 0.02))
    slow = [f"--strategy=kalai-vempala:seed={seed}" for seed in range(strategies)]
    ours, theirs = pty.openpty()
    arguments = command("run", tmp_path / "x.npy", "--kind", "relatives", *slow)
    with subprocess.Popen(arguments, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        try:
            shown = b""
            while b"/30000" not in shown:
                assert select.select([ours], [], [], 120)[0], shown
                shown += os.read(ours, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)


SAVING = {
    "a.html": ["run", "demo", "-s", "eg", "--report"],
    "b.png": ["sweep", "demo", "-s", "olmar:eps=5,10,window=3,4", "--workers", "1", "--heatmap"],
    "c.png": ["study", "cover", "--figure"],
}


@pytest.mark.parametrize("name", SAVING)
def test_a_closed_pipe_loses_no_file(tmp_path, name):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run(command(*SAVING[name], tmp_path / name), stdout=writer, check=False)
    os.close(writer)
    assert (tmp_path / name).stat().st_size > 1000


def test_a_file_that_cannot_be_written_leaves_the_table_or_one_json_document(prices):
    arguments = "run", prices, "-s", "eg", "--out", prices / "tables"
    assert "Next weights" in logfolio(*arguments, status=2).stdout
    assert "is a file" in strict(logfolio(*arguments, "--json", status=2).stdout)["error"]
