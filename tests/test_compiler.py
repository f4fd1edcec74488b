"""The compiler and its cache, and the primitives that every rule is made of."""

import errno
import math
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

from logfolio.numerics import dense
from logfolio.numerics.compiler import store
from logfolio.numerics.compiler.kernels import Kernel, kernel, specialised
from logfolio.numerics.compiler.scalars import scalars

PROGRAM = """
import logging
import numpy as np
from logfolio.numerics.compiler.kernels import kernel
from parts import Pair, at

@kernel
def outer(pair, i):
    return at(pair.first, i)

logging.basicConfig(level="INFO")
try:
    print(outer(Pair(first=np.arange(9.0)[:3], second=np.ones(9)), 4))
except IndexError:
    print("IndexError")
"""
PARTS = """
from typing import NamedTuple
from logfolio.numerics.compiler.kernels import kernel

FACTORS = (1.0, 10.0)

class Pair(NamedTuple):
    first: object
    second: object

@kernel
def at(a, i):
    return FACTORS[1] * a[i]
"""
SWITCHES = ("NUMBA_BOUNDSCHECK", "NUMBA_DISABLE_JIT", "LOGFOLIO_PLAIN_NUMBA")
both_paths = pytest.mark.parametrize("plain", ["0", "1"], ids=["internals", "plain"])


def python(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    done = subprocess.run(
        [sys.executable, "-B", "-W", "error", *arguments],
        env=inherited | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


class Project:
    """A program of two files, whose kernel reads past the end of a view but within its base."""

    def __init__(self, folder):
        self.program, self.parts = folder / "program.py", folder / "parts.py"
        self.cache = folder / "cache"
        self.program.write_text(PROGRAM)
        self.parts.write_text(PARTS)

    def run(self, **variables):
        done = python(self.program, NUMBA_CACHE_DIR=str(self.cache), **variables)
        self.said = done.stderr
        return done.stdout.strip()

    def files(self):
        return {path: path.stat().st_ino for path in self.cache.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@both_paths
def test_damaged_files_are_compiled_again_and_then_loaded(project, plain):
    assert project.run(LOGFOLIO_PLAIN_NUMBA=plain) == "40.0"
    for damage in (lambda whole: b"", lambda whole: whole[:-99], lambda whole: b"garbage" * 99):
        for path in project.files():
            path.write_bytes(damage(path.read_bytes()))
        assert project.run(LOGFOLIO_PLAIN_NUMBA=plain) == "40.0"
    mended = project.files()
    assert project.run(LOGFOLIO_PLAIN_NUMBA=plain) == "40.0"
    assert mended
    assert project.files() == mended


@both_paths
def test_a_full_disk_runs_uncached(project, plain):
    resource = pytest.importorskip("resource")
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (64, 64))"
    project.program.write_text(limit + PROGRAM)
    assert project.run(LOGFOLIO_PLAIN_NUMBA=plain) == "40.0"
    assert project.said.count("NUMBA_CACHE_DIR") == 1
    assert not project.files()


@both_paths
def test_without_any_folder_it_runs_uncached(project, plain):
    project.cache.touch()
    (project.cache.parent / "__pycache__").touch()
    home = {"HOME": str(project.cache), "XDG_CACHE_HOME": str(project.cache)}
    assert project.run(LOGFOLIO_PLAIN_NUMBA=plain, **home) == "40.0"
    assert "NUMBA_CACHE_DIR" in project.said


@both_paths
def test_bounds_checks_neither_use_nor_replace_unchecked_code(project, plain):
    assert project.run(LOGFOLIO_PLAIN_NUMBA=plain) == "40.0"
    unchecked = project.files()
    assert project.run(LOGFOLIO_PLAIN_NUMBA=plain, NUMBA_BOUNDSCHECK="1") == "IndexError"
    assert unchecked.items() < project.files().items()


def test_an_edit_in_another_file_replaces_the_entry(project):
    assert project.run() == "40.0"
    project.parts.write_text(PARTS.replace("10.0", "20.0"))
    assert project.run() == "80.0"
    assert len(project.files()) == 1
    project.parts.write_text(PARTS.replace("10.0", "20.0").replace("a[i]", "a[i - 3]"))
    assert project.run() == "20.0"


def test_reordering_the_fields_of_an_argument_is_noticed(project):
    assert project.run() == "40.0"
    fields = "first: object\n    second: object", "second: object\n    first: object"
    project.parts.write_text(PARTS.replace(*fields))
    assert project.run() == "40.0"


def test_the_plain_path_imports_no_internals(project):
    check = "import sys; print(any('compiler.internals' in name for name in sys.modules))"
    project.program.write_text(PROGRAM + check)
    assert project.run(LOGFOLIO_PLAIN_NUMBA="1").split() == ["40.0", "False"]


def test_an_entry_is_refused_if_one_bit_or_the_key_differs(tmp_path):
    path = tmp_path / "entry"
    store.save(path, "key", b"code")
    assert (store.load(path, "key"), store.load(path, "other")) == (b"code", None)
    path.write_bytes(path.read_bytes().replace(b"code", b"codd"))
    assert store.load(path, "key") is None


def test_a_failed_save_keeps_the_old_entry(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EROFS, "Read-only file system")

    store.save(tmp_path / "entry", "key", b"old")
    monkeypatch.setattr(Path, "replace", refuse)
    store.save(tmp_path / "entry", "key", b"new")
    assert [store.load(path, "key") for path in tmp_path.iterdir()] == [b"old"]


def test_only_our_own_long_unused_files_are_removed(tmp_path):
    slot = "0123456789abcdef"
    ours = [f"a-{slot}.kernel", f"a-{slot}.kernel.{slot * 2}", f"m.a_{slot}-7.py311.1.nbc"]
    kept = [f"used-{slot}.kernel", "m.theirs-7.py311.nbi", "m.cpython-311.pyc"]
    for name in ours + kept:
        store.save(tmp_path / name, "key", b"code")
    for name in ours + kept:
        os.utime(tmp_path / name, (0, 0))
    store.load(tmp_path / kept[0], "key")
    store.save(tmp_path / "new", "key", b"code")
    assert {path.name for path in tmp_path.iterdir()} == {*kept, "new"}


def digest_of(body, module="made", options=None, **names):
    names["__name__"] = module
    exec(f"def f(x):\n{textwrap.indent(body, '    ')}", names)
    return Kernel(names["f"], **options or {}).digest


def module_with(value):
    module = type(math)("constants")
    module.C = value
    return module


def adding(value):
    return Kernel(lambda x: x + value)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: digest_of(f"return x + {n}"),
        lambda n: digest_of("return x", module=f"m{n}"),
        lambda n: digest_of("return x", options={"inline": n == 1}),
        lambda n: digest_of("return x", options={"allocates": n == 1}),
        lambda n: digest_of("return x", options={"fastmath": ["contract"] * n}),
        lambda n: digest_of("return C", C=[1, 1.0][n]),
        lambda n: digest_of("return C", C=np.int8(n)),
        lambda n: digest_of("return C[0][1]", C=((0, n),)),
        lambda n: digest_of("return C[0]", C=np.insert(np.zeros(9999), 5000, n)),
        lambda n: digest_of("return m.C", m=module_with(n)),
        lambda n: digest_of(
            "return P(x, 1).a", P=NamedTuple("P", [(f, int) for f in ["ab", "ba"][n]])
        ),
        lambda n: digest_of(f"return (lambda: x + {n})()"),
        lambda n: digest_of("return (lambda: C)()", C=n),
        lambda n: digest_of("return g(x)", g=adding(n)),
        lambda n: adding((0, n)).digest,
        lambda n: adding(adding(n)).digest,
    ],
)
def test_the_key_follows_what_the_code_depends_on(make):
    assert make(0) == make(0) != make(1)


def test_the_demo_is_the_same_in_plain_python():
    command = "-m", "logfolio", "run", "demo"
    assert python(*command, NUMBA_DISABLE_JIT="1").stdout == python(*command).stdout


@kernel
def _mixed(cube, single, counts, i, j):
    cube[i, j, -1] = counts[j] + 0.5
    single[j] += cube[i, j, 3]
    counts[i] = 7.9
    pair = (single[i], 2.0)
    return len(cube[i]) + cube[-1, 0, j] + max(i, j, 0.5) + min(pair) + cube[:, 1, 1][i]


@pytest.mark.parametrize(("i", "j"), [(0, 0), (1, 2), (-1, -3), (-2, 1)])
def test_indexing_and_extremes_mean_what_they_do_in_python(i, j):
    def arrays():
        return np.arange(24.0).reshape(2, 3, 4), np.arange(3, dtype="f4"), np.arange(3, dtype="i1")

    compiled, plain = arrays(), arrays()
    assert _mixed(*compiled, i, j) == _mixed.function(*plain, i, j)
    assert all(map(np.array_equal, compiled, plain, strict=True))


@kernel
def _arithmetic(x, n):
    return x**2, x**3, x**4, x**5, n**2, n**3, n**4, x / n, n / x, n - x, n * x + n


@pytest.mark.parametrize(("x", "n"), [(-1.5, 3), (0.0, -2), (2.5, 0), (math.inf, 7777)])
def test_arithmetic_means_what_it_does_in_numpy(x, n):
    with np.errstate(all="ignore"):
        expected = _arithmetic.function(np.float64(x), np.int64(n))
    np.testing.assert_array_equal(_arithmetic(x, n), expected)


@kernel
def _note_total(a, sums):
    sums.seen += dense.total(a)


def test_specialised_tells_types_apart_and_remembers_them():
    grid = np.arange(12.0).reshape(3, 4)
    for a in (grid[0], grid[:, 1], grid[1].astype("f4"), np.arange(3), grid[2, :0]):
        for sums in (scalars(seen=0.0), scalars(other=1, seen=0.0)):
            function = specialised(_note_total.compiled, a, sums)
            function(a, sums)
            assert sums["seen"] == a.sum()
            assert specialised(_note_total, a, sums) is function
    assert specialised(len, grid) is len


def test_a_kernel_can_call_a_function_that_allocates_and_is_checked():
    @numba.njit(boundscheck=True)
    def theirs(x, i):
        return np.sqrt(x) * x[i] / dense.total(x), x

    def step(x, i, out):
        new, same = theirs(x, i)
        dense.copy(new + same, out)

    inner = Kernel(step, allocates=True)
    outer = Kernel(lambda x, i, out: inner(x, i, out))
    x, out = np.array([1.0, 4.0]), np.zeros(2)
    references = sys.getrefcount(x)
    for _ in range(100):
        outer(x, 1, out)
    np.testing.assert_allclose(out, [1.8, 5.6])
    assert sys.getrefcount(x) == references
    assert outer.compiled.stats.cache_path is None
    with pytest.raises(IndexError):
        outer(x, 2, out)


@kernel
def _visit(start, stop, step, out):
    count = 0
    for i in range(start, stop, step):
        out[count] = i
        count += 1
    return count


@pytest.mark.parametrize("step", [1, 3, -1, -4])
def test_ranges_mean_what_they_do_in_python(step):
    out = np.zeros(20)
    for start, stop in [(0, 0), (0, 7), (7, 0), (-3, 9), (9, -3), (2, 3)]:
        assert out[: _visit(start, stop, step, out)].tolist() == list(range(start, stop, step))


@kernel
def _running_sums(a, matrix):
    for i in range(1, len(a)):
        a[i] += a[i - 1]
    for i in range(len(a)):
        matrix[0, 0] += a[i]
        matrix[1, i] = matrix[0, 0]


def test_loops_whose_turns_depend_on_each_other_keep_their_order():
    a, matrix = np.ones(100), np.zeros((2, 100))
    _running_sums(a, matrix)
    assert a.tolist() == list(range(1, 101)) and (matrix[1] == a.cumsum()).all()
