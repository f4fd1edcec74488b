"""The account's file: formats, damage, kills, races and full disks."""

import json
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command, dated_prices, logfolio
from live_helpers import GAPPY, PRICES, assert_as_backtest, assert_refused, event, notes, sql

import logfolio as lf
from logfolio.backtesting.run import Run
from logfolio.learning import registry
from logfolio.live import replay

EVENTS = [event(20, "deposit", amount=1000), event(20, "buy", "B", 3, 95, fee=1, id="a")]


def test_other_files_and_newer_formats_are_left_alone(account, tmp_path):
    (tmp_path / "text.csv").write_text("date,A\n" * 99)
    sql(tmp_path / "other.db", "CREATE TABLE mine (x)")
    account.update(PRICES[:9])
    sql(account.path, "PRAGMA user_version = 3")
    for name, message in {
        "text.csv": "not a logfolio",
        "other.db": "not a logfolio",
        "account.db": "newer",
    }.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(lf.InputError, match=message):
            lf.Account(tmp_path / name).update(PRICES)
        assert (tmp_path / name).read_bytes() == before


def copy_of(version, account):
    shutil.copy(Path(__file__).with_name(f"account-v{version}.db"), account.path)


def test_a_version_1_account_opens_whole(account):
    copy_of(1, account)
    stored, given = account.path.read_bytes(), account.history()
    expected = lf.backtest("lb-ftrl:lam=0.5", lf.Market.from_prices(GAPPY[:40]), 0.001)
    assert account.result().log_wealth == pytest.approx(expected.log_wealth)
    assert given.shape == (2, 3) and account.path.read_bytes() == stored
    account.record(EVENTS)
    assert sql(account.path, "PRAGMA user_version") == [(2,)]
    first = account.update(GAPPY[35:])
    assert_as_backtest(first, GAPPY, "lb-ftrl:lam=0.5", 0.001)
    assert account.history()[:2].equals(given)
    assert account.statement().real_return == pytest.approx((3 * GAPPY["B"].iloc[-1] - 286) / 1000)
    assert account.statement().growth["real"].iloc[1] == pytest.approx(
        (714 + 3 * GAPPY["B"].iloc[21]) / 1000
    )
    assert "changes the account's advice" in notes(first)[-1] and "are listed" in notes(first)[-1]
    assert notes(account.update(GAPPY)) == []


def test_advice_that_a_release_leaves_alone_gets_no_notice(account):
    copy_of(1, account)
    weights = json.dumps(account.result().next_weights.to_dict())
    sql(account.path, f"UPDATE advice SET weights = '{weights}'")
    assert notes(account.update(GAPPY[:41])) == []


def test_a_version_2_account_opens_whole(account):
    copy_of(2, account)
    statement = account.statement()
    assert statement.holdings.to_dict() == {"Z": 4} and statement.cash == 619
    assert (statement.entries["voided_at"] != "").tolist() == [False, True, False]
    assert statement.real_return == pytest.approx((4 * GAPPY["B"].iloc[44] - 381) / 1000)
    assert list(statement.result.market.signals) == ["level"] and len(statement.advice) == 2
    terms = {"rebalance": 2, "band": 0.01, "delay": 1, "limits": lf.Limits(0.6, min_cash=0.02)}
    expected = lf.backtest("eg:eta=2", lf.Market.from_prices(GAPPY[:45]), 0.001, **terms)
    assert statement.result.log_wealth == pytest.approx(expected.log_wealth)
    assert account.update(GAPPY).next_weights["C"] == 0


@pytest.fixture
def own_class(monkeypatch):
    monkeypatch.setattr(registry, "_classes", dict(registry.registered()))

    def define(called):
        @dataclass(frozen=True)
        class Own(lf.Strategy):
            share: float = lf.parameter(0.5)
            name = called

            def step(self, weights, relatives, state):
                return np.eye(len(weights))[0] * self.share + (1 - self.share) / len(weights)

        return Own

    return define


@pytest.mark.parametrize("form", ["{}:share=0.2", "mix:members=(crp:weights=none)+({}:share=0.2)"])
def test_a_new_built_in_never_replaces_a_users_strategy(account, own_class, form):
    copy_of(1, account)
    spec = form.format("walk-forward")
    sql(account.path, f"""UPDATE settings SET value = '"{spec}"' WHERE key = 'strategy'""")
    account.record(EVENTS)
    assert_refused(account, lambda: account.update(GAPPY), "now belongs to a built-in")
    own_class("mine")
    other = form.format("mine").replace("0.2", "0.3")
    assert_refused(account, lambda: account.update(GAPPY, strategy=other), "same parameters")
    account.update(GAPPY[:50], strategy=form.format("mine"))
    assert "mine:share=0.2" in account.update(GAPPY).strategy.spec


def test_a_users_strategy_must_be_loaded(account, own_class):
    account.update(PRICES[:9], strategy=lf.Mix(["crp", own_class("mine")()]))
    del registry.registered()["mine"]
    assert_refused(account, account.result, "'mine', which is not loaded. Pass --import")


def test_a_class_named_like_a_built_in_is_refused(account):
    class crp(lf.Strategy):
        def step(self, weights, relatives, state):
            return weights

    with pytest.raises(lf.InputError, match="does not rebuild"):
        account.update(PRICES, strategy=crp())


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM rows WHERE position > 30",
        "DELETE FROM rows WHERE position = 7",
        "DELETE FROM rows",
        "UPDATE rows SET relatives = x'00' WHERE position = 7",
        "DELETE FROM assets WHERE position = 2",
        "DROP TABLE advice",
    ],
)
def test_a_damaged_file_is_refused(account, version, damage):
    copy_of(version, account)
    sql(account.path, damage)
    for call in (account.history, lambda: account.update(GAPPY), lambda: account.record(EVENTS)):
        assert_refused(account, call, "damaged")


def test_no_mixture_of_old_and_new_pages_opens_as_something_else(account):
    long = dated_prices(400)
    account.update(long[:300], strategy="crp")
    old = account.path.read_bytes()
    account.update(long * np.where(np.arange(400) == 100, 1.01, 1)[:, None], correct=True)
    new, rng = account.path.read_bytes(), np.random.default_rng(0)
    whole = {}
    for data in (old, new):
        account.path.write_bytes(data)
        whole[account.result().market.periods] = account.result().log_wealth
    for _ in range(60):
        starts, share = range(0, len(new), 4096), rng.random()
        pages = (
            (new if rng.random() < share else old)[at : at + 4096].ljust(4096, b"\0")
            for at in starts
        )
        account.path.write_bytes(b"".join(pages))
        try:
            result = account.result()
        except lf.InputError as error:
            assert "damaged" in str(error)
        else:
            assert result.log_wealth == whole[result.market.periods]


def scramble_the_cache(path):
    (page,) = sql(path, "SELECT rootpage FROM sqlite_master WHERE name = 'cache'")[0]
    with path.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM cache",
        "DROP TABLE cache",
        "UPDATE cache SET arrays = substr(arrays, 1, 999)",
        "UPDATE cache SET arrays = 'text'",
        "UPDATE cache SET key = x'ff'",
        "UPDATE cache SET arrays = CAST(x'ff' AS TEXT)",
        scramble_the_cache,
    ],
)
def test_the_cache_is_only_a_cache(account, damage, monkeypatch):
    monkeypatch.setattr(replay, "WORTH_SECONDS", 0)
    account.update(PRICES[:50])
    damage(account.path) if callable(damage) else sql(account.path, damage)
    assert_as_backtest(account.update(PRICES[49:]), PRICES)
    assert account.record(EVENTS).recorded == 2


@pytest.mark.parametrize("spec", ["lb-ftrl", "tco"])
def test_a_daily_update_replays_no_history(account, spec, monkeypatch):
    monkeypatch.setattr(replay, "WORTH_SECONDS", 0)
    account.update(PRICES[:100], strategy=spec)
    account.record(EVENTS)
    starts, advance = [], Run.advance
    monkeypatch.setattr(
        Run, "advance", lambda run, *a, **k: (starts.append(run.period), advance(run, *a, **k))
    )
    account.update(PRICES[:101])
    assert min(starts) == 98


KILLED = """
import os, signal, sys
import logfolio as lf
from logfolio.live.store import Store

def save_and_die(store, tables, save=Store.save):
    store.database.execute("PRAGMA cache_size = 1")  # Forces the new rows on to the disk.
    save(store, tables)
    store.database.execute("INSERT INTO cache VALUES ('spill', zeroblob(999999))")
    os.kill(os.getpid(), signal.SIGKILL)

Store.save = save_and_die
account, method, file = sys.argv[1:]
getattr(lf.Account(account), method)(file)
"""


@pytest.fixture
def files(tmp_path):
    GAPPY.to_csv(tmp_path / "prices.csv")
    pd.DataFrame(EVENTS).to_csv(tmp_path / "events.csv", index=False)
    return {"update": tmp_path / "prices.csv", "record": tmp_path / "events.csv"}


@pytest.mark.parametrize(
    ("version", "method"), [(0, "update"), (1, "update"), (2, "update"), (1, "record")]
)
def test_a_kill_loses_nothing(account, tmp_path, files, version, method):
    if version:
        copy_of(version, account)
    stored = account.path.read_bytes() if version else b""
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, account.path, method, files[method]], check=False
    )
    assert killed.returncode == -signal.SIGKILL and account.path.stat().st_size > 500_000
    without_journal = lf.Account(shutil.copy(account.path, tmp_path / "copy.db"))
    assert sql(account.path, "PRAGMA user_version") == [(version,)]
    assert account.path.read_bytes() == stored
    rows = (0, 40, 45)[version]
    try:
        assert without_journal.result().market.periods == rows - 1
    except lf.InputError as error:
        assert "damaged" in str(error) or not version
    assert account.update(GAPPY).new_rows == 120 - rows and account.record(EVENTS[:1]).cash > 0


@pytest.mark.parametrize("version", [0, 1])
def test_calls_at_once_count_each_row_and_event_once(account, files, version):
    def at_once(name, file, key):
        arguments = command(name, account.path, file, "--json")
        processes = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(3)]
        return sorted(json.loads(process.communicate()[0])[key] for process in processes)

    if version:
        copy_of(version, account)
        assert at_once("record", files["record"], "recorded") == [0, 0, 2]
    else:
        assert at_once("next", files["update"], "new_rows") == [0, 0, 120]
    assert len(account.history()) == 1 + version


@pytest.mark.parametrize(("version", "name"), [(1, "next"), (2, "next"), (2, "record")])
def test_a_full_disk_changes_nothing(account, tmp_path, version, name):
    copy_of(version, account)
    file, stored = tmp_path / "long.csv", account.path.read_bytes()
    if name == "next":
        pd.concat([GAPPY, dated_prices(700)[120:]]).to_csv(file)
    else:
        pd.DataFrame(EVENTS[:1] * 3000).to_csv(file, index=False)

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(stored) + 8192,) * 2)

    done = logfolio(name, account.path, file, status=2, preexec_fn=fill_the_disk)
    assert "Nothing was changed" in done.stderr
    assert len(account.history()) == 2 and account.path.read_bytes() == stored
