"""Every strategy against its plain restatement, and through the common checks."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
import restatements as plain
from helpers import all_weights, lognormal, race, run

import logfolio as lf

T, D = 120, 5
TUNED_EG = 2 * 0.3 * math.sqrt(2 * math.log(D) / T)
ODDS = math.sqrt(math.log(D) / (T * D))

RULES = {
    "buy-and-hold": (plain.buy_and_hold, {}),
    "crp": (plain.crp, {}),
    "lb-ftrl": (plain.lb_ftrl, {}),
    "lb-ftrl:tuned=true": (plain.lb_ftrl, {"lam": math.sqrt(T / (D * math.log(T)))}),
    "vb-ftrl": (plain.vb_ftrl, {}),
    "vb-ftrl:lam=1,mu=3": (plain.vb_ftrl, {"lam": 1, "mu": 3}),
    "ftl": (plain.ftl, {}),
    "exp-concave-ftl": (plain.ftl, {"ridge": 1}),
    "eg": (plain.eg, {}),
    "eg:r=0.3": (plain.eg_anytime, {"r": 0.3}),
    "eg:r=0.3,tuned=true": (plain.eg, {"eta": TUNED_EG}),
    "eg-tilde": (plain.eg_tilde, {}),
    "adahedge": (plain.adahedge, {}),
    "linear-ftl": (plain.linear_ftl, {}),
    "ogd": (plain.ogd, {}),
    "ogd:eta=0.1": (plain.ogd, {"eta": 0.1}),
    "ogd:eta=0.5,decay=true": (plain.ogd, {"eta": 0.5, "decay": True}),
    "soft-bayes": (plain.soft_bayes, {}),
    "soft-bayes:eta=0.2": (plain.soft_bayes, {"eta": 0.2}),
    "soft-bayes:tuned=true": (plain.soft_bayes, {"eta": ODDS / (1 + ODDS)}),
    "lb-omd": (plain.lb_omd, {}),
    "ons": (plain.ons, {}),
    "ons:beta=0.5,delta=0.8,eta=0.1": (plain.ons, {"beta": 0.5, "delta": 0.8, "eta": 0.1}),
    "ons:r=0.5": (plain.ons, {"beta": 0.5 / (8 * math.sqrt(D)), "delta": 1}),
    "bisons": (plain.bisons, {}),
    "ada-barrons": (plain.ada_barrons, {"restarts": []}),
    "pamr": (plain.pamr, {}),
    "pamr:C=2,variant=1": (plain.pamr, {"C": 2, "variant": 1}),
    "pamr:eps=1,variant=2": (plain.pamr, {"eps": 1, "variant": 2}),
    "wmamr": (plain.pamr, {"window": 5}),
    "olmar": (plain.olmar, {}),
    "olmar:eps=1.01,alpha=0.3": (plain.olmar, {"eps": 1.01, "alpha": 0.3}),
    "rmr": (plain.rmr, {}),
    "rmr:eps=1.01,window=4": (plain.rmr, {"eps": 1.01, "window": 4}),
    "rprt": (plain.rprt, {}),
    "rprt:eps=1.01": (plain.rprt, {"eps": 1.01}),
    "tco": (plain.tco, {}),
    "tco:eta=1,lam=0.01,variant=2": (plain.tco, {"eta": 1, "lam": 0.01, "variant": 2}),
    "cwmr": (plain.cwmr, {}),
    "cwmr:form=stdev": (plain.cwmr, {"form": "stdev"}),
    "switching": (plain.switching, {}),
    "anticor:window=6,mixture=false": (plain.anticor, {"window": 6}),
    "corn": (plain.corn, {}),
    "bnn:mixture=false": (plain.bnn, {}),
    "bnn:window=2,neighbours=0.2,mixture=false": (plain.bnn, {"window": 2, "neighbours": 0.2}),
    "bk:window=1,radius=0.9,mixture=false": (plain.bk, {"window": 1, "radius": 0.9}),
    "bk:window=1,radius=0.05,mixture=false": (plain.bk, {"window": 1, "radius": 0.05}),
}


@pytest.mark.parametrize("volatility", [0.02, 0.5])
@pytest.mark.parametrize("spec", RULES)
def test_agrees_with_its_restatement(spec, volatility):
    x, (rule, parameters) = lognormal(T, D, volatility), RULES[spec]
    error = np.abs(all_weights(run(spec, x)) - plain.weights(rule, x, **parameters)).max()
    assert error < 1e-6


@pytest.mark.parametrize(
    ("spec", "members"),
    [
        ("mix:members=eg+(pamr:eps=1)", [(plain.eg, {}), (plain.pamr, {"eps": 1})]),
        ("anticor:window=4", [(plain.anticor, {"window": w}) for w in (2, 3, 4)]),
        ("corn:window=2,mixture=true", [(plain.corn, {"window": w}) for w in (1, 2)]),
        (
            "bnn:window=1,levels=2",
            [(plain.ftl, {}), *((plain.bnn, {"window": 1, "neighbours": n}) for n in (0.02, 0.52))],
        ),
        (
            "bk:window=1,levels=2",
            [(plain.ftl, {}), *((plain.bk, {"window": 1, "radius": r}) for r in (1, 0.5))],
        ),
    ],
)
def test_mixtures_buy_and_hold_their_members(spec, members):
    x = lognormal(140, 3, 0.2)
    each = [plain.weights(rule, x, **parameters) for rule, parameters in members]
    assert all_weights(run(spec, x)) == pytest.approx(
        plain.weights(plain.mixed, x, members=each), abs=1e-6
    )


def turning(blur):
    return np.eye(3)[[0] * 150 + [1] * 60 + [2, 0] * 20] + blur


@pytest.mark.parametrize("blur", [0.0, 0.01])
@pytest.mark.parametrize(
    ("name", "rule", "parameters"),
    [
        ("bisons", plain.bisons, {"B": 0.05, "eta": 0.2, "beta": 0.1}),
        ("ada-barrons", plain.ada_barrons, {"eta": 0.1}),
        ("ada-barrons", plain.ada_barrons, {"eta": 100, "beta": 0.01}),  # This meets the floor.
    ],
)
def test_restarts_happen_as_published(name, rule, parameters, blur):
    x, restarts = turning(blur), []
    expected = plain.weights(rule, x, restarts=restarts, **parameters)
    result = run(lf.strategy(name).replace(**parameters), x)
    assert result.details["restarts"] == len(restarts) > 0
    assert all_weights(result) == pytest.approx(expected, abs=1e-6)
    assert result.regret_bound is None


def test_ada_barrons_stops_at_its_floor():
    x = turning(0.0)
    assert all_weights(run("ada-barrons:eta=100,beta=0.01", x)).min() == pytest.approx(1 / x.size)


def test_tco_is_told_the_fee():
    x = lognormal(T, D, 0.02)
    expected = plain.weights(plain.tco, x, lam=0.3)
    assert all_weights(run("tco", x, fee=0.003)) == pytest.approx(expected, abs=1e-9)


def test_ftl_breaks_ties_evenly():
    x = lognormal(40, 2, 0.3)
    alone, doubled = all_weights(run("ftl", x))[1:], all_weights(run("ftl", x[:, [0, 0, 1]]))[1:]
    assert doubled == pytest.approx(alone[:, [0, 0, 1]] * [0.5, 0.5, 1], abs=1e-5)


@pytest.mark.parametrize("spec", ["ftl", "exp-concave-ftl"])
@pytest.mark.parametrize(("periods", "assets", "volatility"), [(2500, 30, 0.02), (20_000, 4, 0.1)])
def test_leaders_stay_exact_over_long_histories(spec, periods, assets, volatility):
    x = lognormal(periods, assets, volatility)
    w = all_weights(run(spec, x))
    for t in range(7, periods, periods // 40):
        assert w[t] == pytest.approx(plain.leader(x[:t], float(spec != "ftl")), abs=1e-6)


@pytest.mark.parametrize(
    ("strategy", "check"), list(lf.checks.all_cases()), ids=lambda v: getattr(v, "name", v)
)
def test_common_checks(strategy, check):
    lf.checks.check_strategy(strategy, check)


@pytest.mark.parametrize("spec", [spec for spec in RULES if ":" in spec])
def test_common_checks_away_from_the_defaults(spec):
    lf.checks.check_strategy(spec)


@pytest.mark.parametrize("name", lf.catalogue())
def test_extreme_markets_leave_no_nan(name):
    rng = np.random.default_rng(1)
    wiped_out = lognormal(40, 4, 0.1)
    wiped_out[20] = 0
    markets = [race(150, 4), race(150, 4, blur=1e-300), 10.0 ** rng.uniform(-150, 150, (60, 4))]
    for x in [*markets, wiped_out]:
        result = run(name, x, fee=0.001)
        w = all_weights(result)
        assert w.min() >= 0 and np.abs(w.sum(axis=1) - 1).max() < 1e-9
        assert not any(value != value for value in result.summary().values())
    assert result.ruined and result.regret is None and result.wealth.iloc[-1] == 0


@pytest.mark.parametrize(
    "spec",
    ["eg", "eg-tilde", "adahedge", "ogd", "soft-bayes", "lb-omd", "ons", "lb-ftrl", "universal"],
)
def test_a_million_periods_of_horse_race(spec):
    result = run(spec, race(1_000_000, 3))
    assert np.abs(result.weights.to_numpy().sum(axis=1) - 1).max() < 1e-9
    assert result.ruined or math.isfinite(result.log_wealth)


def test_first_order_learners_keep_their_size():
    import pickle

    learner = lf.EG().start(5)
    learner.update(lognormal(300, 5, 0.1))
    size = len(pickle.dumps(learner))
    learner.update(lognormal(50_000, 5, 0.1))
    assert len(pickle.dumps(learner)) == size


@dataclass(frozen=True)
class PlainEG(lf.Strategy):
    eta: float = lf.parameter(0.05, above=0)

    def step(self, weights, relatives, state):
        return plain.softmax(
            np.log(weights + 1e-300) + self.eta * relatives / (weights @ relatives + 1e-99)
        )


def test_a_strategy_in_plain_python_runs_like_a_built_in_one():
    x = lognormal(60, 4, 0.1)
    x[:9, 0] = x[20:23, 1] = np.nan
    assert all_weights(run(PlainEG(), x, fee=0.01)) == pytest.approx(
        all_weights(run("eg", x, fee=0.01))
    )
    lf.checks.check_strategy(PlainEG())


def test_the_checks_catch_faulty_strategies():
    class Peeks(lf.Strategy):
        def step(self, weights, relatives, state, now):
            return state

        def initial_state(self, setting):
            last = np.nan_to_num(setting.feed._market.values[-1, setting.positions], nan=1.0)
            return last / last.sum()

    class CountsColumns(lf.Strategy):
        def step(self, weights, relatives, state):
            return plain.softmax(state * relatives)

        def initial_state(self, setting):
            return len(setting.columns.names)

    class LikesTheFirst(lf.Strategy):
        def step(self, weights, relatives, state):
            return np.eye(len(weights))[0]

    class Boasts(LikesTheFirst):
        def bound(self, state, record):
            return 0.0

    class BorrowsABound(lf.Strategy):
        def step(self, weights, relatives, state):
            return weights

        def bound(self, state, record):
            return 30 * (record.n_assets - 1) * np.log(record.periods + 16 * record.n_assets)

    class Overflows(lf.Strategy):
        def step(self, weights, relatives, state):
            with np.errstate(all="ignore"):
                raised = weights * np.exp(0.05 * relatives / (weights @ relatives))
                return raised / raised.sum()

    class KeepsAFunction(BorrowsABound):
        def initial_state(self, setting):
            return lambda: None

    faults = {Peeks: "no_look_ahead", LikesTheFirst: "asset_order", Boasts: "regret_within_bound"}
    faults |= {BorrowsABound: "regret_within_bound", Overflows: "simplex"}
    faults |= {KeepsAFunction: "pickling", CountsColumns: "later_listings"}
    for cls, check in faults.items():
        with pytest.raises(AssertionError, match=check):
            lf.checks.check_strategy(cls(), check)


def test_weights_off_the_simplex_are_refused():
    class Greedy(lf.Strategy):
        def step(self, weights, relatives, state):
            return 2 * weights

    with pytest.raises(lf.InputError, match=r"Greedy must give 2 weights.*after period 1"):
        run(Greedy(), lognormal(3, 2, 0.1))


@pytest.mark.parametrize("size", [3, 10, 20, 49, 500])
def test_even_weights_are_not_blurred_by_their_check(size):
    assert set(lf.CRP().start(size).weights) == {1 / size}


def test_first_weights_are_checked_too():
    class Levered(lf.Strategy):
        def initial_weights(self, setting):
            return np.ones(setting.n_assets)

    with pytest.raises(lf.InputError, match="at the start"):
        Levered().start(3)


def test_parameters_need_a_dataclass():
    class Forgot(lf.Strategy):
        pace: float = lf.parameter(0.5)

    with pytest.raises(lf.InputError, match="@dataclass"):
        Forgot()


def test_a_masked_relative_is_a_missing_quote():
    learner = lf.EG().start(2)
    learner.update(np.ma.array([1, 5.0], mask=[0, 1]))
    assert learner.weights.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("eta", [0.05, 1.0])
def test_eg_keeps_its_digits_through_calm_and_wild_periods(eta):
    x = lognormal(3000, 7, 0.02)
    x[::50] **= 40
    weights = all_weights(run(f"eg:eta={eta}", x))
    scores = np.cumsum(x / (weights[:-1] * x).sum(axis=1, keepdims=True) - 1, axis=0)
    expected = [plain.softmax(eta * line) for line in scores]
    np.testing.assert_allclose(weights[1:], expected, rtol=1e-12)
