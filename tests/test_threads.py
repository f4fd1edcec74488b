"""Work that shares the cores."""

import itertools

import pytest

from logfolio.core.threads import in_turns


def test_every_job_takes_all_its_turns_in_order():
    done = [[] for _ in range(5)]
    in_turns([map(own.append, range(10 * k)) for k, own in enumerate(done)])
    assert done == [list(range(10 * k)) for k in range(5)]


def test_an_error_in_one_job_ends_the_others():
    with pytest.raises(ZeroDivisionError):
        in_turns([itertools.count(), (1 / n for n in (2, 1, 0)), itertools.count()])
