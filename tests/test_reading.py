"""Options, formats, joins and limits of the reader."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
from test_reading_forms import (
    BY_TICKER,
    CLEAN,
    DAYS,
    HEADER,
    LINES,
    LONG,
    PRICES,
    REFUSED,
    RETURNS,
    SECONDS,
    assert_reads,
    bars,
    lines,
    spoiled,
)

import logfolio as lf
from logfolio.data.files import cells
from logfolio.reading import read_table


def test_flags_settle_what_a_file_leaves_open(save):
    assert_reads(PRICES[:8], save(REFUSED["day or month"][0]), dayfirst=True)
    swapped = read_table(save(REFUSED["day or month"][0]), dayfirst=False).frame
    assert swapped.index[0] == pd.Timestamp("2024-02-01")
    path = save(REFUSED["decimal or thousands"][0])
    assert list(read_table(path, decimal=",").frame.A) == [998, 1002]
    assert list(read_table(path, decimal=".").frame.A) == [998, 1.002]
    closes = PRICES[["A"]].set_axis(["prices"], axis=1)
    assert_reads(closes, save(REFUSED["unknown fields"][0]), column="s")
    assert_reads(closes, save(REFUSED["unnamed fields"][0]), column="5")
    assert_reads(RETURNS + 1, save(REFUSED["relatives"][0]), kind="prices")
    with pytest.raises(lf.InputError, match="Did you mean 'Close'"):
        read_table(save(BY_TICKER.to_csv()), column="Clsoe")


def test_other_columns_settle_the_decimal_mark(save):
    path = save(lines("Date;A;B", "2024-01-02;998;7,5", "2024-01-03;1.002;7,25"))
    assert list(read_table(path).frame.A) == [998, 1002]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ((RETURNS + 1).to_csv(), "relatives"),
        (RETURNS.to_csv(), "returns"),
        ((100 * RETURNS).to_csv(), "percent"),
        ((100 * RETURNS).map("{}%".format).to_csv(), None),
        ((100 * RETURNS).map("{}%".format).to_csv(), "returns"),
        (RETURNS.map(lambda gain: f"({-gain})" if gain < 0 else gain).to_csv(), "returns"),
        (RETURNS.map(lambda gain: f"{gain:.16f}".replace("-", "\u2212")).to_csv(), "returns"),
    ],
    ids=["relatives", "returns", "percent", "signs", "signed returns", "brackets", "minus"],
)
def test_every_kind_gives_the_same_relatives(save, text, kind):
    np.testing.assert_allclose(lf.read_market(save(text), kind=kind).relatives, RETURNS + 1)


def test_monthly_percent_with_codes_for_missing(save):
    text = lines(
        "About", "", ",A,B", "200101,1,-99.99", "200102,2,5", "", "Annual", ",A,B", "2001,3,5"
    )
    market = lf.read_market(save(text), kind="percent")
    np.testing.assert_allclose(market.relatives, [[1.01, np.nan], [1.02, 1.05]])
    assert market.summary()["last"] == "2001-02-28"
    assert "left out the rows from 7 on" in market.reading


@pytest.mark.parametrize(
    "names",
    [
        ["LOW", "OPEN", "HD"],
        ["7203", "6758", "9984"],
        ["DAY", "T", "NAV"],
        ["NA", "ID", "N"],
        ["Value", "Low", "Growth"],
        ["Price 1", "Price 2", "^N225"],
        ["Time Warner", "Close Brothers", "COIN"],
    ],
)
@pytest.mark.parametrize("dates", [True, False])
def test_tickers_that_look_like_something_else(save, names, dates):
    prices = PRICES.set_axis(names, axis=1)
    path = save(prices.to_csv(index=dates))
    assert_reads(prices if dates else prices.reset_index(drop=True), path)


@pytest.mark.parametrize("name", ["Müller AG", "Nestlé", "Mærsk", "Ørsted", "Itaú"])
def test_names_in_the_western_windows_encoding(save, name):
    prices = PRICES.rename(columns={"A": name})
    assert_reads(prices, save(prices.to_csv(sep=";").encode("cp1252")))


def test_separate_assets_are_not_taken_for_bars():
    random = np.random.default_rng(5)
    for rows, assets in [(6, 4), (10, 12), (25, 5), (100, 8)] * 10:
        moves = random.normal(0, 0.01, (rows, assets)) + random.normal(0, 0.02, (rows, 1))
        prices = 100 * np.exp(moves.cumsum(0) - moves[0])
        assert read_table(prices).frame.shape == prices.shape


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
def test_no_dates_and_no_names(save, header, index):
    path = save(pd.DataFrame(PRICES.to_numpy()).to_csv(header=header, index=index))
    np.testing.assert_array_equal(read_table(path).frame, PRICES)


def test_gaps_stay_gaps_and_empty_rows_go(save):
    text = lines("A,B", ",20", "10,n/a", "-,null", "11,22")
    expected = pd.DataFrame({"A": [np.nan, 10, 11], "B": [20, np.nan, 22]})
    assert_reads(expected, save(text))


def test_a_long_wait_for_the_first_quote(save):
    days = pd.date_range("2020-01-01", periods=400)
    prices = pd.DataFrame({"A": np.nan, "B": np.nan}, days)
    prices.iloc[-2:] = [[10, 20], [11, 21]]
    assert_reads(prices[-2:], save(prices.to_csv()))


def test_adjusted_close_is_preferred_unless_empty(save):
    fields = bars(PRICES.A).assign(**{"Adj Close": PRICES.B})
    assert_reads(PRICES[["B"]], save(fields.to_csv(), "B.csv"))
    assert_reads(PRICES[["A"]], save(fields.to_csv(), "A.csv"), column="close")
    assert_reads(PRICES[["A"]], save(fields.assign(**{"Adj Close": np.nan}).to_csv(), "A.csv"))


@pytest.mark.parametrize("names", [["price", "qty"], ["NAV", "Shares"], ["PRICE", "VOLUME"]])
def test_a_price_beside_another_field_is_one_asset(save, names):
    fields = bars(PRICES.A)[["Close", "Volume"]].set_axis(names, axis=1)
    assert_reads(PRICES[["A"]], save(fields.to_csv(), "A.csv"))


def test_assets_with_the_names_of_fields_can_be_asked_for(save):
    prices = PRICES.set_axis(["Low", "High", "Open"], axis=1)
    with pytest.raises(lf.InputError, match="--assets"):
        read_table(save(prices.to_csv()))
    assert_reads(prices, save(prices.to_csv()), assets=prices.columns)


@pytest.mark.parametrize("footer", ["", "Source: a bank"])
def test_a_file_of_many_blocks(save, footer):
    minutes = pd.date_range("2024-01-01", periods=70_000, freq="min")
    values = 100 + np.random.default_rng(2).normal(0, 0.01, (len(minutes), 3)).cumsum(0)
    prices = pd.DataFrame(values, minutes, ["A", "B", "C"])
    prices.iloc[:69_000, 2] = np.nan
    text = prices.to_csv() + footer
    pd.testing.assert_frame_equal(
        read_table(save(text)).frame, prices, check_index_type=False, check_freq=False
    )
    with pytest.raises(lf.InputError, match="row 65002, column 'A'"):
        read_table(save(text.replace(str(values[65_000, 0]), "oops")))


def test_times_of_day(save):
    hours = pd.date_range("2024-01-12 09:30", periods=30, freq="h")
    expected = PRICES.set_axis(hours)
    apart = expected.assign(Date=hours.strftime("%m/%d/%Y"), Time=hours.strftime("%I:%M %p"))
    assert_reads(expected, save(apart.to_csv(index=False)))
    assert_reads(expected, save(expected.tz_localize("Asia/Tokyo").to_csv()))


def test_the_repeated_hour_of_autumn_is_not_a_duplicate(save):
    hours = pd.date_range("2024-11-03", periods=30, freq="h")
    local = PRICES.set_axis(hours.tz_localize("UTC").tz_convert("America/New_York"))
    assert_reads(PRICES.set_axis(hours), save(local.to_csv()))
    assert_reads(PRICES.set_axis(hours), local)


def test_files_join_on_their_dates(save):
    closing = bars(PRICES.B)[3:].set_axis(DAYS[3:] + pd.Timedelta(hours=16))
    paths = [save(bars(PRICES.A).to_csv(), "A.csv"), save(closing.to_csv(), "B.csv")]
    expected = PRICES[["A"]].assign(B=PRICES.B[3:])
    assert_reads(expected, paths)
    assert_reads(expected[["B", "A"]], *paths, assets=["B", "A"])
    assert_reads(PRICES[["A"]], *paths, assets=["A"])
    assert_reads(PRICES, save(PRICES[9:].to_csv(), "new.csv"), save(PRICES[:9].to_csv(), "old.csv"))
    with pytest.raises(lf.InputError, match=r"'A' is in both A\.csv and prices\.csv"):
        read_table(paths[0], save(CLEAN))
    with pytest.raises(lf.InputError, match="no dates"):
        read_table(paths[0], save(PRICES.to_csv(index=False)))


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Closing prices"]}).to_excel(book, sheet_name="About", index=False)
        PRICES.to_excel(book, sheet_name="Prices", startrow=2, startcol=1)
    assert_reads(PRICES, path)
    with pd.ExcelWriter(path, mode="a", engine="openpyxl") as book:
        BY_TICKER.to_excel(book, sheet_name="Bars")
    with pytest.raises(lf.InputError, match=r"Prices, Bars.*--sheet"):
        read_table(path)
    assert_reads(PRICES, path, sheet="Bars")
    assert_reads(PRICES, path, sheet=2)


def test_binary_formats(save, tmp_path):
    for frame in (PRICES, PRICES.tz_localize("Asia/Tokyo"), LONG, BY_TICKER):
        assert_reads(PRICES, save(frame.to_parquet(), "prices.parquet"))
    bare = pd.DataFrame(PRICES.to_numpy())
    np.save(tmp_path / "prices.npy", bare)
    assert_reads(bare, tmp_path / "prices.npy")
    path = tmp_path / "prices.mat"
    scipy.io.savemat(
        path, {"p": bare.to_numpy(), "q": np.column_stack([SECONDS // 86400 + 719529, bare])}
    )
    assert_reads(bare, path, sheet="p")
    assert_reads(bare.set_axis(DAYS), path, sheet="q")
    with pytest.raises(lf.InputError, match="--sheet"):
        read_table(path)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("prices.csv", CLEAN)
    assert_reads(PRICES, save(archive.getvalue(), "prices.zip"))


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda data: gzip.compress(data) + gzip.compress(b"")]
)
def test_the_size_limit_holds_after_unpacking(save, monkeypatch, pack):
    monkeypatch.setattr(cells, "MAX_BYTES", 5000)
    with pytest.raises(lf.InputError, match="limit"):
        read_table(save(pack(20 * CLEAN.encode())))


def test_options_of_the_market(save):
    path = save(spoiled(5, "2024-01-05,1000,oops,2500"))
    market = lf.read_market(
        path,
        assets=["C", "A"],
        start="2024-01-10",
        end="2024-01-31",
        cash_rate=0.0,
        periods_per_year=250,
    )
    expected = RETURNS.loc["2024-01-11":"2024-01-31", ["C", "A"]].assign(CASH=0) + 1
    np.testing.assert_allclose(market.relatives, expected)
    assert (market.name, market.periods_per_year) == ("prices.csv", 250)
    with pytest.raises(lf.InputError, match="Unknown asset 'D'"):
        lf.read_market(path, assets=["A", "D"])


def test_the_reading_says_what_was_decided(save):
    path = save(PRICES[::-1].to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"))
    assert lf.read_market(path).reading == (
        "prices.csv: prices of 3 assets, 30 rows, 2024-01-02 to 2024-02-12; "
        "separated by semicolons; day first; decimal comma; newest first"
    )


def test_one_row_is_a_table_but_no_market(save):
    path = save(lines(HEADER, LINES[0]))
    assert_reads(PRICES[:1], path)
    with pytest.raises(lf.InputError, match="at least two"):
        lf.read_market(path)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(lf.InputError, match="no file"):
        lf.read_market(tmp_path / "absent.csv")
    with pytest.raises(lf.InputError, match="Cannot read"):
        lf.read_market(tmp_path)
    with pytest.raises(lf.InputError, match="Did you mean 'nyse-o'"):
        lf.read_market("nyse_o")


def test_a_clean_file_needs_no_heavy_import(save):
    code = "import sys, logfolio; logfolio.read_market(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, save(CLEAN)], text=True).split()
    assert "logfolio.reading" in modules
    assert not {"numba", "scipy", "pooch"} & set(modules)


def test_sample_files(real_data):
    folder = real_data.parent / "files"
    if not (folder / "expected.json").exists():
        pytest.skip("there are no sample files beside LOGFOLIO_DATA")
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        flags = expected["flags"]
        options = {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
        market = lf.read_market(folder / name, **options)
        assert expected["assets"] in (None, list(market.assets)), name
        assert market.periods == expected["periods"], name
        assert market.summary()["last"].startswith(expected["last"]), name
        np.testing.assert_allclose(market.relatives.prod(), expected["growth"], rtol=1e-8)
