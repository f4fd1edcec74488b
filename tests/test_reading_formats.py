"""Formats and encodings are read, or refused by name."""

import io
import pickle
import struct

import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers import refused, walks
from test_reading_forms import DAYS, HEADER, LINES, LONG, PRICES, assert_reads, lines

from logfolio.reading import read_table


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


def test_a_western_name_after_megabytes_of_ascii(save):
    rows = [
        f"{day:%Y-%m-%d},A,{day.year}{' ' * 900}" for day in pd.date_range("1980", periods=5000)
    ]
    text = lines("date,symbol,close", *rows, "1980-01-01,Müller,5")
    assert list(read_table(save(text.encode("cp1252"))).frame) == ["A", "Müller"]
