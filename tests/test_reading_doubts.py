"""What could be misread is read rightly, or the reader asks."""

import io
import json
import pickle
import struct

import numpy as np
import pandas as pd
import pytest
import scipy.io
from test_reading_forms import (
    CLEAN,
    DAYS,
    HEADER,
    LINES,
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


def refused(message, *sources, **options):
    with pytest.raises(lf.InputError, match=message):
        lf.read_market(*sources, **options)


def walks(rows, assets, seed=0):
    return 100 * np.exp(np.random.default_rng(seed).normal(0, 0.02, (rows, assets)).cumsum(0))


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


@pytest.mark.parametrize("step", ["30min", "B"])
def test_one_series_in_two_zones_is_one_series(save, step):
    series = PRICES.A.set_axis(pd.date_range("2024-01-08 21:00", periods=30, freq=step, tz="UTC"))
    zones = {"A": "America/New_York", "B": "Asia/Tokyo"}
    both = {name: series.tz_convert(zone).rename(name) for name, zone in zones.items()}
    files = [save(own.to_csv(), f"{name}.csv") for name, own in both.items()]
    rows = [f"{when},{name},{price}" for name, own in both.items() for when, price in own.items()]
    frames = [own.to_frame() for own in both.values()]
    for sources in (files, [save(lines("time,symbol,close", *rows))], frames):
        market = lf.read_market(*sources)
        np.testing.assert_allclose(market.values, RETURNS[["A", "A"]] + 1)
        assert lf.backtest("olmar", market).log_wealth == pytest.approx(
            np.log(series.iloc[-1] / series.iloc[0])
        )


def test_times_without_a_zone_do_not_join_times_with_one(save):
    hours = PRICES.set_axis(pd.date_range("2024-01-08", periods=30, freq="h"))
    east = save(hours.A.to_csv(date_format="%Y-%m-%d %H:%M EST"), "A.csv")
    for form in ("%Y-%m-%d %H:%M+09:00", "%Y-%m-%d %H:%M JST"):
        refused("time zones", east, save(hours.B.to_csv(date_format=form)))


def at_midnights(prices, *zones):
    local = [prices[name].tz_localize(zone) for name, zone in zip(prices, zones, strict=True)]
    return pd.concat([own.tz_convert("UTC") for own in local], axis=1, sort=True).to_csv()


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Asia/Tokyo", "Asia/Kolkata"])
def test_local_midnights_written_in_utc(save, zone):
    prices = PRICES.set_axis(pd.bdate_range("2024-03-04", periods=30))  # Summer time begins.
    path = save(at_midnights(prices, zone, "America/New_York", "Europe/Paris"))
    assert_reads(prices, path)
    assert "each day's quotes in one row" in read_table(path).reading
    assert_reads(prices["2024-03-11":"2024-03-20"], path, start="2024-03-11", end="2024-03-20")


def test_weekly_midnights_written_in_utc(save):
    prices = PRICES.set_axis(pd.date_range("2024-01-01", periods=30, freq="W-MON"))
    assert_reads(prices, save(at_midnights(prices, "Asia/Tokyo", "America/New_York", "UTC")))


def test_late_hours_in_utc_that_no_weekend_explains(save):
    daily = PRICES.set_axis(pd.date_range("2024-01-01", periods=30))
    refused("time zone", save(at_midnights(daily, "Asia/Seoul", "UTC", "UTC")))


def test_daily_closes_in_utc_keep_their_day(save):
    hours = {"A": 6, "B": 16, "C": 21}
    closes = [PRICES[name].shift(hour, "h").tz_localize("UTC") for name, hour in hours.items()]
    assert_reads(PRICES, save(pd.concat(closes, axis=1, sort=True).to_csv()))


@pytest.mark.parametrize("day", ["%Y%m%d", "%Y-%m-%d"])
@pytest.mark.parametrize("clock", ["%H%M%S", "%H%M", "%H%M.0", "%H", "%H:%M", "%H:%M:%S+01:00"])
@pytest.mark.parametrize("name", ["Time", "TIME"])
def test_a_time_of_day_joins_its_date(save, day, clock, name):
    hours = pd.date_range("2024-01-12", periods=30, freq="h")
    times = pd.DataFrame({"Date": hours.strftime(day), name: hours.strftime(clock)}, DAYS)
    assert_reads(PRICES.set_axis(hours), save(times.join(PRICES).to_csv(index=False)))


def test_digits_for_date_and_time_in_one_cell(save):
    table = bars(PRICES.A).set_axis(pd.date_range("2024-01-12", periods=30, freq="h"))
    path = save(table.to_csv(header=False, sep=";", date_format="%Y%m%d %H%M%S"))
    assert_reads(table[["Close"]].set_axis(["prices"], axis=1), path, column="5")


def test_a_date_in_parts_is_refused_for_that(save):
    parts = PRICES.assign(Year=DAYS.year, Month=DAYS.month, Day=DAYS.day)
    refused("join them", save(parts.to_csv(index=False)))


@pytest.mark.parametrize("names", [["1USD", "100JPY", "1EUR"], ["0.25", "0.5", "1"]])
@pytest.mark.parametrize("day", ["%Y%m%d", "%Y-%m-%d"])
def test_names_like_amounts(save, names, day):
    prices = PRICES.set_axis(names, axis=1)
    assert_reads(prices, save(prices.to_csv(date_format=day)))


def test_names_like_amounts_without_a_name_for_the_dates(save):
    prices = PRICES.set_axis(["1USD", "100JPY", "1EUR"], axis=1)
    assert_reads(prices, save(prices.to_csv(index_label="")))
    assert_reads(prices.reset_index(drop=True), save(prices.to_csv(index=False)))


@pytest.mark.parametrize("codes", ["U:A(RI),U:B(RI),U:C(RI)", "901,902,903"])
def test_rows_of_codes_and_currencies(save, codes):
    top = ["Start,2024-01-02,,", "Name,A,B,C", f"Code,{codes}", "CURRENCY,U$,E,Y"]
    assert_reads(PRICES, save(lines(*top, *LINES)))


@pytest.mark.parametrize("dates", [range(2001, 2031), DAYS.strftime("%Y%m%d"), DAYS.date])
def test_dates_across_are_refused(save, dates):
    across = PRICES.set_axis(dates).T
    refused("must run down", save(across.to_csv()))
    refused("must run down", across)


@pytest.mark.parametrize("years", [[2023, 2024], [2015, 2010, 2005, 2000]])
def test_few_or_distant_years_across_are_refused(save, years):
    refused("must run down", save(PRICES[: len(years)].set_axis(years).T.to_csv()))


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


def test_an_empty_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        PRICES.to_excel(book, sheet_name="Prices")
    assert_reads(PRICES, tmp_path / "book.xlsx")


def test_feather(tmp_path):
    for frame in (PRICES, LONG, PRICES.to_period("D")):
        frame.to_feather(tmp_path / "prices.feather")
        assert_reads(PRICES, tmp_path / "prices.feather")


def test_a_matlab_table_is_refused_by_name(save):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    empty, numbers = io.BytesIO(), io.BytesIO()
    scipy.io.savemat(empty, {})
    scipy.io.savemat(numbers, {"x": np.ones((6, 1), np.uint32)})
    words = b"".join(element(1, word) for word in (b"T", b"MCOS", b"table"))
    opaque = element(6, struct.pack("<II", 17, 0)) + words + numbers.getvalue()[128:]
    refused("'T' is a MATLAB table", save(empty.getvalue() + element(14, opaque)))


def test_a_mat_file_that_crashes_its_reader(save):
    scipy.io.savemat(file := io.BytesIO(), {"p": np.ones((4, 3))})
    data = file.getvalue()
    refused("damaged", save(data[:174] + b"inf" + data[177:]))


def test_other_formats_are_refused_by_name(save):
    for version in (114, 118):
        PRICES.to_stata(stata := io.BytesIO(), version=version)
        refused("Stata", save(stata.getvalue()))
    refused("pickle", save(pickle.dumps(PRICES)))
    refused("HDF5", save(b"\x89HDF\r\n\x1a\n" + bytes(100)))
    for orient in ("columns", "records", "values"):
        refused("JSON", save(PRICES.to_json(orient=orient, date_format="iso")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("names", [["€uro", "£"], ["L\u2019Oréal", "Größe"]])
def test_short_files_keep_their_names(save, encoding, names):
    text = lines("Title", ",".join(["Date", *names]), "2024-01-02,5,7", "2024-01-03,6,8")
    assert list(read_table(save(text.encode(encoding))).frame) == names


@pytest.mark.parametrize(("encoding", "name"), [("gbk", "平安银行"), ("shift-jis", "トヨタ")])
def test_other_encodings_are_named(save, encoding, name):
    prices = PRICES.rename(columns={"A": name})
    path = save(prices.to_csv().encode(encoding))
    refused("--encoding", path)
    assert_reads(prices, path, encoding=encoding)
    refused("--encoding", save(LONG.replace("A", name).to_csv().encode(encoding), "long.csv"))
    for wrong in ("utf-8", "nonsense", "hex"):
        refused("--encoding", path, encoding=wrong)


def test_a_late_name_in_utf8_and_a_late_long_row(save):
    days = pd.date_range("1980-01-01", periods=12_000)
    rows = [f"{day:%Y-%m-%d},{name},{day.year}" for day in days for name in "AB"]
    text = lines("date,symbol,close", *rows, "1980-01-01,Łąka,5", "Sources: a, b, c, d, e")
    assert list(read_table(save(text)).frame) == ["A", "B", "Łąka"]


def test_an_unclosed_quote_in_a_column_that_is_left_out(save):
    rows = [row + ",fine" for row in LINES]
    rows[5] = rows[5].replace("fine", '"see\nbelow, please"')
    assert_reads(PRICES, save(lines(HEADER + ",Remarks", *rows)))
    rows[9] = rows[9].replace("fine", '"open')
    refused("row 11 has an unclosed quote", save(lines(HEADER + ",Remarks", *rows)))


def test_a_very_wide_file(save):
    prices = pd.DataFrame(walks(5, 6000).round(2), DAYS[:5]).add_prefix("S")
    assert_reads(prices, save(prices.to_csv(sep=";", decimal=",")))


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


def test_a_western_name_after_megabytes_of_ascii(save):
    rows = [
        f"{day:%Y-%m-%d},A,{day.year}{' ' * 900}" for day in pd.date_range("1980", periods=5000)
    ]
    text = lines("date,symbol,close", *rows, "1980-01-01,Müller,5")
    assert list(read_table(save(text.encode("cp1252"))).frame) == ["A", "Müller"]


@pytest.mark.parametrize("step", ["B", "h"])
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York", "UTC"])
def test_a_market_keeps_its_time_zone(save, step, zone):
    prices = PRICES.set_axis(pd.date_range("2024-01-08", periods=30, freq=step, tz=zone))
    long = prices.rename_axis("Date").reset_index().melt("Date", var_name="symbol")
    assert list(lf.Market.from_prices(long).index) == list(prices.index[1:])
    for source in (prices, long, save(prices.to_csv()), save(prices.to_parquet(), "a.parquet")):
        market = lf.read_market(source, cash_rate=0.02)
        returns = lf.backtest("crp", market, fee=0.001).returns
        assert list(map(str, returns.index)) == list(map(str, prices.index[1:]))
        assert read_table(source).frame.index.equals(prices.index.tz_localize(None))
    gains = lf.read_market(prices.pct_change(), kind="returns", start="2024-01-09")
    assert gains.opened == prices[:"2024-01-08"].index[-1]


def test_the_hour_that_autumn_repeats_stays_an_instant(save):
    hours = pd.date_range("2024-11-03", periods=30, freq="h", tz="America/New_York")
    for source in (PRICES.set_axis(hours), save(PRICES.set_axis(hours).to_csv())):
        assert list(lf.read_market(source).index) == list(hours[1:])


def test_digits_grouped_as_in_india(save):
    text = lines("Date,A", '2024-01-02,"1,23,456"', '2024-01-03,"1,24,000"', '2024-01-04,"99,000"')
    assert list(read_table(save(text)).frame.A) == [123456, 124000, 99000]
