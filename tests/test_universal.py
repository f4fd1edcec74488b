import itertools
import math
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import restatements as plain
from helpers import all_weights, lognormal, race, run
from scipy.special import gammaln, logsumexp, roots_jacobi
from scipy.stats import gamma, norm

import logfolio as lf
from logfolio.core.threads import one_core
from logfolio.learning.learner import Learner
from logfolio.learning.setting import Change, Setting, declared_setting
from logfolio.numerics.particles import sampling
from logfolio.numerics.particles.fitting import fitted_law
from logfolio.numerics.particles.law import SCORES, gamma_law
from logfolio.numerics.particles.posterior import Posterior
from logfolio.numerics.particles.quadrature import quadrature
from logfolio.strategies.universal import cover, kalai_vempala


def race_log_wealth(counts, prior=1.0):
    d, counts = len(counts), np.array(counts)
    each = (gammaln(counts + prior) - gammaln(prior)).sum()
    return each + gammaln(d * prior) - gammaln(counts.sum() + d * prior)


def turns(assets, periods, rest):
    """Each asset in turn pays 1 for so many periods, while the others pay `rest`."""
    return rest + (1 - rest) * np.eye(assets)[np.repeat(np.arange(assets), periods)]


def turns_log_wealth(assets, periods, rest, prior=1.0, winners=None):
    """Expand each (rest + (1 - rest) w)^periods, and take the Dirichlet's moments."""
    k = np.arange(periods + 1)
    terms = gammaln(periods + 1) - gammaln(k + 1) - gammaln(periods - k + 1)
    terms += (
        (periods - k) * np.log(rest) + k * np.log1p(-rest) + gammaln(k + prior) - gammaln(prior)
    )
    by_degree = np.zeros(1)
    for _ in range(winners or assets):
        product = np.full(len(by_degree) + periods, -np.inf)
        for power, term in enumerate(terms):
            part = product[power : power + len(by_degree)]
            np.logaddexp(part, by_degree + term, out=part)
        by_degree = product
    degrees = np.arange(len(by_degree))
    return logsumexp(by_degree + gammaln(assets * prior) - gammaln(assets * prior + degrees))


def copies_log_wealth(pair, copies, prior=1.0):
    """For a market of copies of two assets, whose summed weights have a beta law."""
    nodes, masses = roots_jacobi(200, copies[1] * prior - 1, copies[0] * prior - 1)
    logs = np.log(pair @ [(1 + nodes) / 2, (1 - nodes) / 2]).sum(axis=0)
    return logsumexp(logs, b=masses / masses.sum())


def assert_within_its_error(result, exact, at_most):
    """The miss is below `at_most`, and the stated error covers it without being idle."""
    miss = abs(result.log_wealth - exact)
    assert miss < at_most and miss <= result.details["error"] < 20 * at_most


def test_by_hand():
    result = run("universal", [[1, 2], [1, 0.5]])
    assert result.wealth.iloc[-1] == pytest.approx(13 / 12, rel=1e-12)
    assert result.weights.iloc[1].tolist() == pytest.approx([4 / 9, 5 / 9], rel=1e-12)


@pytest.mark.parametrize("prior", [1, 0.5, 0.05, 0.01, 20])
@pytest.mark.parametrize(
    "x",
    [lognormal(1500, 2, 0.03), lognormal(1500, 2, 1), np.eye(2)[[0] * 1500 + [1] * 1500] + 1e-9],
    ids=["calm", "wild", "turn"],
)
def test_two_assets_are_exact(x, prior):
    exact = plain.weights(plain.universal_two_assets, x, prior=prior)
    assert all_weights(run(lf.UniversalPortfolio(prior), x)) == pytest.approx(exact, abs=1e-10)


@pytest.mark.parametrize("prior", [1, 0.5])
def test_three_assets_are_exact(prior):
    x = np.vstack([race(30, 3), lognormal(100, 3, 1), race(70, 3, 1)])
    exact = plain.weights(plain.universal_by_counts, x, prior=prior)
    result = run(lf.UniversalPortfolio(prior), x)
    assert all_weights(result) == pytest.approx(exact, abs=1e-10)
    assert result.regret <= result.regret_bound


@pytest.mark.parametrize(
    ("volatility", "method", "at_most"), [(0.05, "moments", 3e-5), (2.0, "particles", 0.03)]
)
def test_four_assets_are_within_their_stated_error(volatility, method, at_most):
    x = lognormal(50, 4, volatility)
    exact = plain.weights(plain.universal_by_counts, x)
    result = run("universal", x)
    assert_within_its_error(result, np.log((exact[:-1] * x).sum(axis=1)).sum(), at_most)
    assert all_weights(result) == pytest.approx(exact, abs=at_most)
    assert result.details["method"] == method
    assert result.regret_bound is None and "exact integral" in result.notes[0]


def test_particles_follow_their_seed_and_any_split_into_blocks():
    x = lognormal(150, 5, 1.0)
    expected, learner = all_weights(run("universal", x)), lf.UniversalPortfolio().start(5)
    for row, weights in zip(x, expected[1:], strict=True):
        learner.update(row)
        assert learner.weights == pytest.approx(weights, abs=1e-12)
    assert np.abs(all_weights(run("universal:seed=1", x)) - expected).max() > 1e-6


def test_the_exact_value_for_turns_is_the_known_one():
    assert turns_log_wealth(4, 500, 0.5) == pytest.approx(-944.806685, abs=1e-6)


@pytest.mark.parametrize(
    ("assets", "periods", "prior", "at_most"),
    [(4, 500, 1, 0.05), (6, 100, 0.5, 0.05), (10, 100, 1, 0.05), (4, 200, 0.05, 0.15)],
)
def test_it_has_no_bias_where_the_winner_changes(assets, periods, prior, at_most):
    x, exact = turns(assets, periods, 0.5), turns_log_wealth(assets, periods, 0.5, prior)
    for seed in range(3):
        assert_within_its_error(run(lf.UniversalPortfolio(prior, seed=seed), x), exact, at_most)


@pytest.mark.parametrize(
    ("copies", "volatility", "prior", "form", "at_most"),
    [
        ((250, 250), 0.02, 1, "diagonal", 1e-6),
        ((1, 499), 0.2, 1, "diagonal", 3e-5),
        ((5, 5), 0.03, 1, "matrix", 2e-4),
        ((100, 100), 0.5, 1, "matrix", 0.01),
        ((100, 100), 0.05, 0.1, "matrix", 0.001),
        ((8, 52), 0.2, 0.1, "particles", 0.15),
    ],
)
def test_the_form_follows_the_error(copies, volatility, prior, form, at_most):
    pair = lognormal(1000, 2, volatility, seed=1)
    x = np.repeat(pair, copies, axis=1)
    result = run(lf.UniversalPortfolio(prior), x)
    assert_within_its_error(result, copies_log_wealth(pair, copies, prior), at_most)
    learner = lf.UniversalPortfolio(prior).start(sum(copies))
    learner.update(x)
    matrix = len(learner.state.moments.covariance) > 0
    assert (learner.details["method"] == "particles", matrix) == (
        form == "particles",
        form == "matrix",
    )


@pytest.mark.parametrize(("periods", "rest", "prior"), [(1, 0.5, 1), (3, 0.1, 1), (2, 0.7, 0.05)])
def test_wide_and_wild_markets_are_within_their_stated_error(periods, rest, prior):
    result = run(lf.UniversalPortfolio(prior), turns(200, periods, rest))
    assert_within_its_error(result, turns_log_wealth(200, periods, rest, prior), 0.05)


@pytest.mark.parametrize("copies", [(20, 20), (150, 150)])
def test_rows_that_cancel_are_within_the_stated_error(copies):
    pair = np.tile([[1.1, 1], [1 / 1.1, 1]], (500, 1))
    result = run("universal", np.repeat(pair, copies, axis=1))
    assert_within_its_error(result, copies_log_wealth(pair, copies), 1e-3)


def test_particles_vouch_for_the_moments_of_a_long_calm_market():
    x = lognormal(40_000, 4, 0.01)
    points, log_mass = quadrature(4, 1.0, 24)
    logs = sum(np.log(block @ points.T).sum(axis=0) for block in np.split(x, 100))
    result = run("universal", x)
    assert result.details["method"] == "moments"
    assert_within_its_error(result, logsumexp(logs + log_mass) - logsumexp(log_mass), 0.02)


def test_moved_particles_are_within_their_stated_error(monkeypatch):
    monkeypatch.setattr(cover.integral, "LEAST_FIT", 1.0)  # No fresh draw is good enough.
    result = run("universal", turns(5, 40, 0.5))
    assert_within_its_error(result, turns_log_wealth(5, 40, 0.5), 0.2)


def test_many_particles_give_the_same_on_any_number_of_cores():
    x, spec = turns(16, 8, 0.2)[:24], "universal:particles=131072"
    with one_core():
        alone = run(spec, x)
    assert np.array_equal(all_weights(run(spec, x)), all_weights(alone))
    assert alone.details["method"] == "particles"
    assert_within_its_error(alone, turns_log_wealth(16, 8, 0.2, winners=3), 0.01)


def changing_learner(assets):
    columns = declared_setting(assets, None).columns._replace(changing=True)
    return Learner(lf.UniversalPortfolio(), Setting(columns, np.arange(assets), None))


def listed_in_spans(x, spans):
    x = x.copy()
    for column, (first, end) in zip(x.T, spans, strict=True):
        column[:first] = column[end:] = np.nan
    return x


def changing_daily(periods, assets, volatility):
    """Every asset lives for about half of the time, and two for all of it."""
    births = np.linspace(-periods / 2, periods, assets - 2).astype(int)
    spans = [(0, periods)] * 2 + [(max(birth, 0), birth + periods // 2 + 5) for birth in births]
    return listed_in_spans(lognormal(periods, assets, volatility), spans)


def test_a_changing_universe_has_the_weights_of_its_filled_in_history():
    learner = changing_learner(2)
    filled, own = np.empty((0, 2)), np.empty((0, 1))
    for source in map(np.array, [[0, -1, 1], [-1, 0, 1, 2], [0, 1, -1, 3], [1, 2, 3], [2, -1]]):
        for row in lognormal(6, filled.shape[1], 0.3, seed=len(own)):
            filled, own = np.vstack([filled, row]), np.vstack([own, learner.weights @ row])
            learner.update(row)
        newcomers = np.flatnonzero(source < 0)
        learner.resize(Change(declared_setting(len(source), None), source, newcomers))
        filled = np.hstack([filled, own])[:, source]
        exact = plain.weights(plain.universal_by_counts, filled)[-1]
        assert learner.weights == pytest.approx(exact, abs=1e-10 if len(source) <= 3 else 1e-3)


def test_a_race_whose_only_winner_delists_has_taught_nothing():
    learner = changing_learner(5)
    learner.update(np.eye(5)[[4, 4, 0, 4]])
    learner.resize(Change(declared_setting(4, None), np.arange(4), np.arange(0)))
    assert learner.weights == pytest.approx([0.4, 0.2, 0.2, 0.2], abs=1e-12)


@pytest.mark.parametrize(
    ("assets", "volatility", "at_most"),
    [(150, 0.02, 1e-3), (30, 0.05, 0.03), (8, 0.4, 1.5)],
)
def test_quick_changes_are_followed_within_the_stated_error(
    monkeypatch, assets, volatility, at_most
):
    x = changing_daily(200, assets, volatility)
    monkeypatch.setattr(cover, "FREE_REPLAYS", 10**9)
    replayed = run("universal", x)
    monkeypatch.setattr(cover, "FREE_REPLAYS", 0)
    monkeypatch.setattr(cover, "REPLAYS_PER_PERIOD", 2)
    direct = run("universal", x)
    assert direct.log_wealth != replayed.log_wealth
    assert_within_its_error(direct, replayed.log_wealth, at_most)


def test_replays_cost_a_fixed_multiple_of_the_run(monkeypatch):
    lengths, replayed = [], cover.UniversalPortfolio._replayed

    def counted(self, state, weights):
        lengths.append(state.scalars["count"])
        return replayed(self, state, weights)

    monkeypatch.setattr(cover.UniversalPortfolio, "_replayed", counted)
    run("universal", changing_daily(1000, 600, 0.02), fee=0.001, delay=1, rebalance=3)
    assert 0 < sum(lengths) <= cover.FREE_REPLAYS + 1000 * (cover.REPLAYS_PER_PERIOD + 1)


@pytest.mark.parametrize(("blur", "slack"), [(0, 1e-8), (1e-9, 0.2)])
def test_it_is_universal_on_a_horse_race(blur, slack):
    x = race(600, 20)
    assert abs(run("universal", x + blur).log_wealth - race_log_wealth(x.sum(axis=0))) < slack


def test_it_follows_a_race_whose_winner_keeps_changing():
    x = np.eye(20)[np.repeat(np.arange(20), 25)]
    assert abs(run("universal:seed=2", x + 1e-9).log_wealth - race_log_wealth(x.sum(axis=0))) < 0.2


def test_it_follows_wealth_back_into_a_tail():
    x = np.repeat([[1.02, 1]] * 2000 + [[1, 1.02]] * 2000, [1, 9], axis=1)
    first = (np.arange(10_000) + 0.5) / 10_000  # Its weight has the prior Beta(1, 9).
    wealth = ((1 + 0.02 * first) * (1.02 - 0.02 * first)) ** 2000
    result = run("universal", x)
    miss = abs(result.log_wealth - np.log(np.mean(wealth * 9 * (1 - first) ** 8)))
    assert miss < result.details["error"] < 0.125


@pytest.mark.parametrize("prior", [1, 0.5])
def test_covers_bound_is_the_worst_case_over_counts(prior):
    regrets = [
        sum(n * math.log(n / 12) for n in counts if n) - race_log_wealth(counts, prior)
        for counts in itertools.product(range(13), repeat=3)
        if sum(counts) == 12
    ]
    assert lf.bounds.cover_bound(12, 3, prior) == pytest.approx(max(regrets))


def test_minimax_regret():
    assert lf.bounds.minimax_regret(5651, 36) == pytest.approx(107.07, abs=0.005)
    assert lf.bounds.minimax_regret(1, 7) == pytest.approx(math.log(7))


def test_minimax_regret_of_a_long_run_continues_that_of_a_short_one():
    short, long = (lf.bounds.minimax_regret(periods, 2) for periods in (100_000, 100_001))
    assert long - short == pytest.approx(0.5e-5, rel=0.005)
    assert lf.bounds.minimax_regret(10**14, 2) == pytest.approx(math.log(math.pi * 5e13) / 2)


@pytest.mark.parametrize("bound", [lf.bounds.cover_bound, lf.bounds.minimax_regret])
def test_bounds_check_their_sizes(bound):
    assert bound(0, 3) == bound(7, 1) == 0
    for wrong in (-5, 2.5, math.nan, math.inf, None, "many", True):
        with pytest.raises(lf.InputError, match="periods"):
            bound(wrong, 3)
        with pytest.raises(lf.InputError, match="n_assets"):
            bound(5, wrong)
    with pytest.raises(lf.InputError, match="n_assets"):
        bound(5, 0)


def test_covers_bound_checks_its_prior():
    assert lf.bounds.cover_bound(5, 3, 2) is None
    for wrong in (0, -1, math.nan, None):
        with pytest.raises(lf.InputError, match="prior"):
            lf.bounds.cover_bound(5, 3, wrong)


def test_kalai_vempala_walks_on_the_filled_in_history():
    x = listed_in_spans(lognormal(6, 3, 1.0), [(0, 6), (0, 4), (2, 6)])
    walked = run("kalai-vempala:walks=2000,steps=1500,delta=0.04", x)
    assert all_weights(walked) == pytest.approx(all_weights(run("universal", x)), abs=0.02)


def test_kalai_vempala_walks_alike_in_pieces():
    x = lognormal(3, 3, 1.0)
    walks = int(kalai_vempala.MOST_WORK_AT_ONCE / (103 * 102.5))  # The third period is too much.
    strategy = lf.KalaiVempala(walks=walks)
    whole, pieces = strategy.start(3), strategy.start(3, horizon=1)
    whole.update(x)
    pieces.update(x)
    assert whole.weights == pytest.approx(pieces.weights, rel=1e-12)
    assert whole.weights == pytest.approx(all_weights(run("universal", x))[-1], abs=0.03)


@pytest.mark.parametrize("assets", [2, 3])
def test_kalai_vempala_converges_to_the_integral(assets):
    x = lognormal(6, assets, 1.0)
    exact = plain.weights(plain.universal_by_counts, x)
    rough, fine = (
        np.abs(all_weights(run(f"kalai-vempala:{settings}", x)) - exact).max()
        for settings in ("walks=30,steps=20", "walks=4000,steps=1500,delta=0.04")
    )
    assert fine < 0.015 < rough


@pytest.mark.parametrize("prior", [0.5, 1.0, 3.0])
def test_draws_from_a_fitted_law_weigh_as_the_prior_does(prior):
    random = np.random.default_rng(0)
    logs = np.log(random.dirichlet(np.full(5, prior), 4096).T, dtype=np.float32)
    fit = partial(fitted_law, logs, np.ones(4096), prior, random)
    fresh, law = sampling.drawn(Posterior(np.ones((1, 5), np.float32), prior), fit, 8192, random)
    assert law.mixing is not None and fresh.effective > 0.5
    assert fresh.log_wealth == pytest.approx(0, abs=0.01)  # The prior's whole mass is 1.
    second_moment = (prior + 1) / (5 * (5 * prior + 1))
    np.testing.assert_allclose(fresh.mass @ fresh.points**2, second_moment, rtol=0.02)


def test_blended_tables_are_near_the_gamma_quantiles():
    shapes = np.exp(np.random.default_rng(0).uniform(-1, 12, 300))
    exact = np.log(gamma.isf(norm.sf(SCORES), shapes[:, None], scale=3 / shapes[:, None]))
    tables = gamma_law(shapes, np.full(300, 3.0), 1.0).quantiles
    assert (np.diff(tables) > 0).all()
    assert (np.abs(tables - exact).max(axis=1) < 0.002 * np.ptp(exact, axis=1)).all()


@pytest.mark.parametrize("ties", [False, True])
def test_a_law_is_fitted_alike_to_particles_in_any_order(ties):
    random = np.random.default_rng(1)
    logs = np.log(random.dirichlet([0.5, 1, 2, 40], 4096).T, dtype=np.float32)
    logs, mass = logs.round(2) if ties else logs, np.ones(4096)
    order = random.permutation(4096)
    amounts = SimpleNamespace(standard_gamma=lambda shape, count: np.ones(count))
    first, second = (fitted_law(own, mass, 1.0, amounts) for own in (logs, logs[:, order]))
    np.testing.assert_allclose(first.quantiles, second.quantiles, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(first.mixing, second.mixing, atol=1e-4)
    # The table is pinned at the score 2.
    pinned = first.quantiles[:, SCORES.searchsorted(2)]
    np.testing.assert_allclose(pinned, np.quantile(logs, norm.cdf(2), axis=1), atol=0.01)
