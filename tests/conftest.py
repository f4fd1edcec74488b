import os
from pathlib import Path

import numba
import pytest
from helpers import write
from hypothesis import HealthCheck, settings
from numba._dispatcher import compute_fingerprint

import logfolio as lf
from logfolio.numerics.compiler import kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture(scope="session")
def real_data():
    """The folder with the six standard markets."""
    folder = os.environ.get("LOGFOLIO_DATA")
    if not folder or not (Path(folder) / "nyse-o.mat").exists():
        pytest.skip("set LOGFOLIO_DATA to a folder with the six standard markets")
    return Path(folder)


@pytest.fixture
def account(tmp_path):
    return lf.Account(tmp_path / "account.db")


@pytest.fixture
def save(tmp_path):
    return lambda content, name="prices.csv": write(tmp_path / name, content)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("LOGFOLIO_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True, scope="session")
def steady_kernels_get_the_types_that_they_assume():
    """They do not look, and would misread an array of another layout."""
    unchecked, described, assumed = kernels._SteadyKernel.__call__, {}, {}

    def checked(kernel, *arguments):
        if (fingerprint := compute_fingerprint(arguments)) not in described:
            types = " ".join(str(numba.typeof(argument)) for argument in arguments)
            described[fingerprint] = types.replace("readonly ", "")
        key = kernel, *map(type, arguments)
        assert assumed.setdefault(key, described[fingerprint]) == described[fingerprint]
        return unchecked(kernel, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels._SteadyKernel, "__call__", checked)
        yield
