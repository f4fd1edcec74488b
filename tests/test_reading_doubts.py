"""What could be misread is read rightly, or the reader asks."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import refused, walks
from test_reading_forms import (
    CLEAN,
    DAYS,
    LONG,
    PRICES,
    RETURNS,
    assert_reads,
    bars,
    lines,
    spoiled,
)

import logfolio as lf
from logfolio.cli.reading_flags import by_asset, names_in
from logfolio.reading import read_table

LIKE_FIELDS = [["Value", "Momentum", "Quality", "Size", "Volume"], ["AAPL", "MSFT", "PRC"]]


@pytest.mark.parametrize("names", [*LIKE_FIELDS, ["AAPL", "MSFT", "Close"], ["Price", "NAV"]])
@pytest.mark.parametrize("build", [lf.Market.from_prices, lf.read_market])
def test_a_table_in_python_is_taken_literally(build, names):
    table = pd.DataFrame(walks(30, len(names)), DAYS, names)
    for form in (table, table.reset_index(), table.reset_index(drop=True)):
        assert list(build(form).assets) == names


@pytest.mark.parametrize("names", [*LIKE_FIELDS, ["AAPL", "MSFT", "Close"]])
def test_a_file_with_a_field_among_assets_is_a_question(save, names):
    table = pd.DataFrame(walks(30, len(names)), DAYS, names)
    refused("--column.*--assets", save(table.to_csv()))
    assert_reads(table, save(table.to_csv()), assets=names)


@pytest.mark.parametrize("flat", [1, 10, 300, 400])
@pytest.mark.parametrize("step", [1, -1])
def test_bars_without_a_header_whose_early_rows_are_flat(save, flat, step):
    table = bars(pd.Series(walks(400, 1)[:, 0], pd.bdate_range("2020", periods=400))).iloc[:, :4]
    table.iloc[:flat] = table.Close.to_numpy()[:flat, None]
    path = save(table[::step].to_csv(header=False))
    refused("--column", path)
    assert_reads(table[["Close"]].set_axis(["prices"], axis=1), path, column="5")


@pytest.mark.parametrize("name", ["A Dividend Yield", "A_PE", "Yield", "Mkt Cap B", "A return"])
def test_a_figure_about_an_asset_is_not_traded(save, name):
    path = save(PRICES.assign(**{name: 100 / PRICES.A}).to_csv())
    refused(f"'{name}'.*--assets", path)
    assert_reads(PRICES, path, assets=["A", "B", "C"])


def test_a_yield_is_known_by_its_moves(save):
    payment = np.where(np.arange(30) < 20, 30, 33)
    path = save(PRICES.assign(D=(payment / PRICES.A * 100).round(3)).to_csv(header=False))
    refused("'3' moves as a yield.*--assets", path)


@pytest.mark.parametrize(
    "names", [["Time", "Index"], ["Data", "Week"], ["Close Bros", "Open Text"]]
)
def test_whole_prices_in_python_under_any_name(names):
    table = pd.DataFrame([[10, 1000], [11, 1100], [12, 1150]], columns=names)
    assert list(lf.Market.from_prices(table).assets) == names


def test_a_ticker_that_is_a_field_in_a_long_table(save):
    text = LONG.replace("A", "PRC").to_csv(index=False)
    assert_reads(PRICES.rename(columns={"A": "PRC"}), save(text))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('"a,b", "A", "B"\n2024-01-02, 1\n2024-01-03,2,", "3"\n"2024-01-04", "4", "5\n6,7', {}),
        ("time,A\n-1e308,5\n1e308,6", {"assets": ["B"]}),
        ("Close,Close,code\n10.5,1e308,10.7\n10.1,1e308,10.8", {"kind": "returns"}),
        ("Date,Time,B\n2024-01-02,99:99,5\n2024-01-03,99:99,6", {"assets": ["A"]}),
    ],
)
def test_odd_input_is_an_input_error(save, text, options):
    with pytest.raises(lf.InputError, match=r"quote|several fields|Unknown asset"):
        lf.read_market(save(text), **options)


def test_a_fund_may_have_yield_in_its_name(save):
    prices = PRICES.set_axis(["Equities", "High Yield", "Low Vol"], axis=1)
    assert_reads(prices, save(prices.to_csv()))


def test_a_volume_is_known_by_its_moves(save):
    refused(
        "'1' moves as a volume.*--column", save(bars(PRICES.A).iloc[:, 3:].to_csv(header=False))
    )


@pytest.mark.parametrize("rows", [12, 30, 300])
def test_percent_returns_without_a_loss_are_not_prices(save, rows):
    path = save(pd.DataFrame(np.random.default_rng(1).uniform(0.1, 3, (rows, 3))).to_csv())
    refused("--kind returns, percent or log-returns", path)
    assert lf.read_market(path, kind="prices").periods == rows - 1


@pytest.mark.parametrize(
    "gains",
    [[1.2, 2.1, 3.4], [2.9, 2.2, 1.7, 1.4, 0.6, 0.4], [5, 2, 3, 4, 6], [0.41, 0.37, 0.44, 0.4] * 2],
)
def test_a_few_percent_returns_are_not_prices(save, gains):
    refused("--kind returns", save(pd.DataFrame({"A": gains}, DAYS[: len(gains)]).to_csv()))


def test_examples_in_round_numbers_are_prices():
    for prices in ([1, 2, 1], [1, 2, 3, 4, 5], [5, 5.5, 5, 6, 5.5], [4, 2, 1, 0.5]):
        assert read_table({"A": prices, "B": 10}).kind == "prices"


def test_walks_are_not_doubted():
    for seed, rows in enumerate([5, 8, 20, 60, 200] * 20):
        assert read_table(walks(rows, 1 + seed % 3, seed)).kind == "prices"


STOCKS = lines(
    "date,PERMNO,PRC,RET,DLRET",
    "20240131,10001,50,C,",
    "20240229,10001,27.5,0.1,",
    "20240328,10001,33,0.2,-0.5",
    "20240131,10002,-8,0.05,",
    "20240229,10002,9,-66.0,S",
    "20240328,10002,,-99.0,-0.3",
)


def test_returns_beside_prices_with_codes_and_delistings(save):
    refused("'PRC' may lack.*'RET'.*--kind returns", save(STOCKS))
    frame = read_table(save(STOCKS), kind="returns").frame
    np.testing.assert_allclose(frame, [[np.nan, 0.05], [0.1, np.nan], [1.2 * 0.5 - 1, -0.3]])
    prices = read_table(save(STOCKS), column="PRC", assets=["10001"]).frame
    assert list(prices["10001"]) == [50, 27.5, 33]


def test_a_loss_in_percent_is_no_code(save):
    path = save(lines("Date,A", "2024-01-02,-66", "2024-01-03,-99.99", "2024-01-04,1"))
    assert list(read_table(path, kind="percent").frame.A) == [-66, 1]


@pytest.mark.parametrize(
    ("worse", "better"), [("Last Price", "Close"), ("Close", "Total Return Index")]
)
def test_the_better_price_is_traded(save, worse, better):
    path = save(pd.DataFrame({worse: PRICES.B, better: PRICES.A}).to_csv(), "A.csv")
    assert_reads(PRICES[["A"]], path)


def test_log_returns(save):
    path = save(np.log1p(RETURNS).to_csv())
    refused("log-returns", path)
    np.testing.assert_allclose(lf.read_market(path, kind="log-returns").values, RETURNS + 1)


@pytest.mark.parametrize(
    "row",
    [
        "2024-01-05,1,oops,3",
        "2024-01-05,-1,0,inf",
        "2024-01-04,1,2,3",
        "2024-01-05,1,2",
        "2024-01-05,1,2,3,4",
        "2024-01-35,1,2,3",
        "soon,1,2,3",
    ],
)
def test_a_fault_outside_the_span_stops_nothing(save, row):
    path = save(spoiled(5, row))
    refused("row 5", path)
    refused("row 5", path, end="2024-01-20")
    assert_reads(PRICES["2024-01-10":], path, start="2024-01-10")
    assert_reads(PRICES[:1], path, end="2024-01-02")


def test_a_fault_in_another_asset_stops_nothing(save):
    faults = lines("2024-01-02,B,7", "2024-01-03,B,oops", "never,B,-1", "2024-01-03,,5")
    assert_reads(PRICES[["C", "A"]], save(LONG.to_csv(index=False) + faults), assets=["C", "A"])
    assert_reads(PRICES[["C"]], save(CLEAN.replace("A,B", "A,A")), assets=["C"])
    own = PRICES.assign(D=DAYS + pd.Timedelta(days=1))[["A", "D", "B"]]
    assert_reads(PRICES[["A"]], save(own.to_csv()), assets=["A"])


@pytest.mark.parametrize("kind", ["prices", "returns"])
@pytest.mark.parametrize("dated", [True, False])
def test_a_span_is_the_same_whether_read_or_selected(save, kind, dated):
    path = save((PRICES if kind == "prices" else RETURNS).to_csv(index=dated))
    span = {"start": "2024-01-08", "end": "2024-01"} if dated else {"start": 4, "end": 20}
    read = lf.read_market(path, kind=kind, cash_rate=0.05, **span)
    selected = lf.read_market(path, kind=kind, cash_rate=0.05).select(**span)
    pd.testing.assert_frame_equal(read.relatives, selected.relatives)
    assert read.opened == selected.opened
    refused("No period.*data run from", path, kind=kind, start="2030" if dated else 99)


def test_an_identical_column_is_dropped(save):
    path = save(PRICES[["A", "B", "A", "C"]].to_csv())
    assert_reads(PRICES, path)
    assert "dropped a repeat of column 'A'" in read_table(path).reading


def test_names_with_commas_on_the_command_line():
    assert names_in('A,"B, Inc." ,C\\, D,"5"" disks"') == ["A", "B, Inc.", "C, D", '5" disks']
    assert by_asset("--fee", 'B, Inc.=1%,"C, D"=2,EUR=X=3') == {
        "B, Inc.": 0.01,
        "C, D": 2,
        "EUR=X": 3,
    }
    for text in ("A=1,A=2", "A", "A=1,B", "A=1,B=x"):
        with pytest.raises(lf.InputError, match="--fee"):
            by_asset("--fee", text)


def test_counts_repeat_their_rows(save):
    path = save(lines("count,asset_1,asset_2", "3,1.0,0.5", "1,0.0,1.0", "2,1.0,1.0"))
    rows = [[1, 0.5]] * 3 + [[0, 1]] + [[1, 1]] * 2
    for market in (
        lf.read_market(path),
        lf.read_market(path, kind="relatives"),
        lf.Market.from_relatives(pd.read_csv(path)),
    ):
        assert market.values.tolist() == rows
    assert lf.read_market(path, start=2, end=4).values.tolist() == rows[2:5]
    refused("'count'", path, kind="prices")
    refused("Unknown asset 'count'", path, assets=["count"])
    refused("not a count", save(lines("count,asset_1", "1.5,1.0")))
    path = save(lines("count,asset_1,asset_2", "100000000000000,1.0,0.5", "1,0.0,1.0"))
    refused("100,000,000,000,001 periods.*limit", path)
    assert lf.read_market(path, end=9).periods == 10


def test_plain_numbers_are_of_no_kind(save):
    names = ["Close", "Volume", "Return", "Month"]
    values = [[-99.99, np.nan, 0, 1], [np.nan] * 4, [0.25, -1, 1, 2]]
    table = pd.DataFrame(values, DAYS[:3], names)
    assert_reads(table, save(table.to_csv()), plain=True)
    assert_reads(table, table, plain=True)
    text = lines("date,asset,weight", "2024-01-02,A,25%", "2024-01-03,B,-0.5")
    sparse = pd.DataFrame({"A": [0.25, np.nan], "B": [np.nan, -0.5]}, DAYS[:2])
    assert_reads(sparse, save(text), plain=True)


def test_files_in_the_shapes_of_vendors(real_data):
    folder = real_data.parent / "files" / "vendors"
    if not (folder / "expected.json").exists():
        pytest.skip("there are no sample files beside LOGFOLIO_DATA")
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        files, flags = [folder / name], expected["flags"]
        if len(flags) == 1:
            files.append(folder / flags.pop())
        options = {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
        options["assets"] = names_in(options.get("assets"))
        try:
            market = lf.read_market(*files, **options)
        except lf.InputError as error:
            word = expected.get("must_ask") or expected.get("may_ask")
            assert word and word in str(error).replace(str(files[0]), ""), error
            continue
        assert expected["assets"] in (market.n_assets, list(market.assets)), name
        assert market.periods == expected["periods"], name
        wealth = market.values.mean(axis=1).prod()
        assert wealth == pytest.approx(expected["crp_wealth"], rel=1e-8), name


def test_digits_grouped_as_in_india(save):
    text = lines("Date,A", '2024-01-02,"1,23,456"', '2024-01-03,"1,24,000"', '2024-01-04,"99,000"')
    assert list(read_table(save(text)).frame.A) == [123456, 124000, 99000]
