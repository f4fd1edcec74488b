"""Files in the shapes that users save them give the clean file's market, or say what to pass."""

import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import write

import logfolio as lf
from logfolio.reading import read_table

DAYS = pd.bdate_range("2024-01-02", periods=30, name="Date")
MOVES = np.random.default_rng(0).normal(0, 0.02, (30, 3))
PRICES = pd.DataFrame(np.exp(MOVES.cumsum(0)) * [1000, 50, 2500], DAYS, ["A", "B", "C"]).round(2)
CLEAN = PRICES.to_csv(lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines()


def bars(close):
    opens = close.shift().bfill()
    fields = {
        "Open": opens,
        "High": np.maximum(opens, close) * 1.004,
        "Low": np.minimum(opens, close) * 0.996,
        "Close": close,
        "Volume": np.random.default_rng(1).integers(10**4, 10**6, len(close)),
    }
    return pd.DataFrame(fields).round(2)


BY_TICKER = pd.concat(
    {name: bars(PRICES[name]) for name in PRICES}, axis=1, names=["Ticker", "Price"]
)
LONG = PRICES.reset_index().melt("Date", var_name="symbol", value_name="close")


def lines(*rows):
    return "\n".join(rows) + "\n"


def dated(form, **options):
    return PRICES.to_csv(date_format=form, **options)


def indexed(index, name="Date"):
    return PRICES.set_axis(pd.Index(index, name=name)).to_csv()


def written(spell, **options):
    return PRICES.map(spell).to_csv(**options)


def german(price):
    return f"{price:,.2f}".translate(str.maketrans(",.", ".,"))


def assert_reads(expected, *sources, **options):
    frame = read_table(*sources, **options).frame
    assert list(frame.columns) == list(expected.columns)
    assert list(frame.index) == list(expected.index)
    np.testing.assert_allclose(frame, expected, rtol=1e-12)


SECONDS = (DAYS - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
SAME = {
    "clean": CLEAN,
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n")),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16 with tabs": PRICES.to_csv(sep="\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": PRICES.to_csv(sep="|"),
    "aligned with spaces": PRICES.reset_index().to_string(index=False),
    "padded and quoted": lines(*('"' + row.replace(",", '", "') + '"' for row in [HEADER, *LINES])),
    "decimal comma": PRICES.to_csv(sep=";", decimal=","),
    "decimal comma in quotes": written(german),
    "thousands points": written(lambda price: german(price) + " €", sep=";"),
    "thousands commas": written("${:,.2f}".format),
    "thousands spaces": written(lambda price: german(price).replace(".", "\u202f"), sep=";"),
    "pounds in cp1252": written("£{:,.2f}".format).encode("cp1252"),
    "euros in cp1252": written(lambda price: german(price) + " €", sep=";").encode("cp1252"),
    "swiss": written(lambda price: f"CHF {price:,.2f}".replace(",", "'")),
    "title and footer": lines("My prices, 2024", "", CLEAN, "Source: a bank, 2024"),
    "details": lines("Exported,2024-03-01", "Rows,30", "Rate,1.5", "", CLEAN),
    "details without a gap": lines("Exported,2024-03-01", "Rate,1.5", CLEAN),
    "date as title": lines("2024-03-01", CLEAN),
    "separator line": "sep=;\n" + PRICES.to_csv(sep=";"),
    "units": lines(HEADER, ",USD,USD,EUR", *LINES),
    "groups": lines(",Stocks,,Bonds", CLEAN),
    "total": lines(HEADER, *LINES, "Total,1.5,2.5,3.5"),
    "blank rows": lines(HEADER, "", *LINES[:5], ",,,", "  ", *LINES[5:], ",,,"),
    "header again": lines(HEADER, *LINES[:9], "", HEADER, *LINES[9:]),
    "second table": lines(CLEAN, "Yearly", HEADER, "2024-12-31,1,2,3"),
    "repeated row": lines(HEADER, *LINES[:9], *LINES[8:]),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "remarks": PRICES.assign(Remarks="checked").to_csv(),
    "weekday column": PRICES.assign(Day=DAYS.day_name()).to_csv(),
    "calendar columns": PRICES.assign(Year=DAYS.year, Month=DAYS.month).to_csv(),
    "row numbers": PRICES.reset_index().to_csv(),
    "row numbers twice": PRICES.reset_index().rename_axis("Unnamed: 0").reset_index().to_csv(),
    "r row names": lines("A,B,C", *LINES),
    "dates last": PRICES.assign(when=DAYS).to_csv(index=False),
    "newest first": PRICES[::-1].to_csv(),
    "shuffled": PRICES.sample(frac=1, random_state=0).to_csv(),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%Y"),
    "short years": dated("%d.%m.%y"),
    "short years first": dated("%y-%m-%d"),
    "month names": dated("%b %d, %Y"),
    "short month names": dated("%d-%b-%y"),
    "weekdays": dated("%A, %B %d, %Y"),
    "compact": dated("%Y%m%d"),
    "compact with thousands": indexed([f"{int(day):,}" for day in DAYS.strftime("%Y%m%d")], "data"),
    "compact, unnamed": dated("%Y%m%d", index_label=""),
    "midnight": dated("%m/%d/%Y 12:00:00 AM"),
    "east of UTC": dated("%Y-%m-%d 00:00:00+09:00"),
    "summer time": indexed([f"{day:%Y-%m-%d}T00:00-0{4 + day.month % 2}:00" for day in DAYS]),
    "epoch seconds": indexed(SECONDS, "t"),
    "epoch milliseconds": indexed(SECONDS * 1000, "k"),
    "epoch nanoseconds": indexed(SECONDS * 10**9),
    "epoch times last": PRICES.assign(k=SECONDS * 1000).to_csv(index=False),
    "dates beside each asset": PRICES.assign(D=DAYS)[["A", "D", "B", "C"]].to_csv(),
    "day numbers": indexed(SECONDS // 86400 + 25569, "Tag"),
    "long": LONG.to_csv(index=False),
    "long with row numbers": LONG.to_csv(),
    "long in another language": LONG.set_axis(["Tag", "Aktie", "Wert"], axis=1).to_csv(index=False),
    "long with compact dates": LONG.to_csv(index=False, date_format="%Y%m%d"),
    "long with fields": pd.concat({n: BY_TICKER[n] for n in PRICES}, names=["Name"]).to_csv(),
    "ticker over field": BY_TICKER.to_csv(),
    "field over ticker": BY_TICKER.swaplevel(axis=1).sort_index(axis=1).to_csv(),
    "blank rows in the header": BY_TICKER.to_csv(lineterminator="\n\n"),
    "one field over tickers": pd.concat({"Close": PRICES}, axis=1).to_csv(),
    "merged tickers": lines(
        ",A,,,,,B,,,,,C,,,,", BY_TICKER.droplevel(0, axis=1).to_csv(lineterminator="\n")
    ),
    "ticker.field": BY_TICKER.set_axis(BY_TICKER.columns.map(".".join), axis=1).to_csv(),
    "field_ticker": BY_TICKER.set_axis([f"{f}_{t}" for t, f in BY_TICKER], axis=1).to_csv(),
    "tuples": BY_TICKER.set_axis(BY_TICKER.columns.map(str), axis=1).to_csv(),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_however_saved_gives_the_clean_prices(tmp_path, form):
    assert_reads(PRICES, write(tmp_path / "prices.csv", SAME[form]))


def spoiled(row, text):
    return lines(HEADER, *LINES[: row - 2], text, *LINES[row - 1 :])


RETURNS = PRICES.pct_change().dropna()
REFUSED = {
    "empty": ("", "is empty"),
    "header only": (HEADER, "no rows of numbers"),
    "web page": ("<html>\n<body>Too many requests</body>\n</html>", "no rows of numbers"),
    "text": (spoiled(5, "2024-01-05,1,oops,3"), "row 5, column 'B': 'oops' is not a number"),
    "text in the first row": (spoiled(2, "2024-01-02,x,y,z"), "row 2, column 'A'"),
    "text after a title": ("Title\n\n" + spoiled(5, "2024-01-05,1,2,#REF!"), "row 7, column 'C'"),
    "infinite": (spoiled(5, "2024-01-05,inf,2,3"), "row 5, column 'A'.*not a finite"),
    "negative": (spoiled(5, "2024-01-05,-1,2,3"), "row 5, column 'A'.*--kind returns"),
    "back from zero": (spoiled(5, "2024-01-05,0,2,3"), "'A' on 2024-01-08"),
    "two marks": (spoiled(5, '2024-01-05,"1,5",2,3'), "row 5, column 'A'.*--decimal"),
    "shifted row": (spoiled(5, "2024-01-05,1,002.5,2,3"), "row 5, column 5.*beyond the header"),
    "short row": (spoiled(5, "2024-01-05,2,3"), "row 5 ends before column 'C'"),
    "own dates": (
        lines("Date,A,Date,B", "2024-01-02,5,2024-01-02,7", "2024-01-03,6,2024-01-04,8"),
        "row 3.*differs",
    ),
    "few unknown fields": (bars(PRICES.A)[:6].set_axis(list("pqrst"), axis=1).to_csv(), "--column"),
    "cut by its comma": (lines("A", "10,5", "11,25", "12,5"), "beyond the header"),
    "open quote": (spoiled(5, '2024-01-05,1,2,"3'), "quote"),
    "no such day": (spoiled(5, "2024-02-30,1,2,3"), "row 5, column 'Date'"),
    "no date": (spoiled(5, ",1,2,3"), "row 5, column 'Date': an empty cell"),
    "bad first date": (spoiled(2, "soon,1,2,3"), "row 2, column 'Date'"),
    "bad last date": (spoiled(31, "2024-02-1x,1,2,3"), "row 31, column 'Date'"),
    "same date": (spoiled(5, "2024-01-04,1,2,3"), "row 5, column 'A'.*row 4: 2024-01-04"),
    "same asset": (CLEAN.replace("A,B", "A,A"), "'A' has two columns, 2 and 3"),
    "same date and asset": (LONG.to_csv(index=False) + "2024-01-02,B,7\n", "row 92.*row 32"),
    "day or month": (PRICES[:8].to_csv(date_format="%d/%m/%Y"), "--day-first or --month-first"),
    "decimal or thousands": (lines("Date;A", "2024-01-02;998", "2024-01-03;1.002"), "--decimal"),
    "returns": (RETURNS.to_csv(), "--kind returns"),
    "gains only": (RETURNS.abs().to_csv(), "--kind returns"),
    "relatives": ((RETURNS + 1).to_csv(), "--kind relatives"),
    "few relatives": ((RETURNS + 1)[:3].to_csv(), "--kind relatives"),
    "horse race": (lines("A,B", "1,0", "0,1", "1,0", "0,1"), "--kind relatives"),
    "unknown fields": (bars(PRICES.A).set_axis(list("pqrst"), axis=1).to_csv(), "--column"),
    "unnamed fields": (bars(PRICES.A).to_csv(header=False), "--column"),
    "no close": (bars(PRICES.A).drop(columns="Close").to_csv(), "--column"),
    "long, two values": (LONG.rename(columns={"close": "x"}).assign(y=1.5).to_csv(), "--column"),
    "fields down": (bars(PRICES.A).reset_index().melt("Date").to_csv(), "fields, not assets"),
    "foreign months": (lines("Jour,A", "2 févr. 2024,7", "1 févr. 2024,5"), "row 2.*not a date"),
    "closes without names": (CLEAN.replace("A,B,C", "Close,Close.1,Close.2"), "--column"),
    "dates across": (PRICES.T.to_csv(), "column for each date"),
    "spaces in names": (lines("Date Big Co B", "2024-01-02 5 7", "2024-01-03 6 8"), "Quote names"),
    "other encoding": (
        CLEAN.replace("A,B", "Газпром,Сбербанк").encode("cp1251"),
        "--encoding",
    ),
    "cut gzip": (gzip.compress(CLEAN.encode())[:200], "damaged"),
    "cut parquet": (PRICES.to_parquet()[:200], "damaged"),
    "binary": (np.random.default_rng(0).bytes(3000), "--encoding|no rows"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named_with_its_place(tmp_path, fault):
    content, message = REFUSED[fault]
    with pytest.raises(lf.InputError, match=rf"prices\.csv.*(?:{message})"):
        lf.read_market(write(tmp_path / "prices.csv", content))
