"""The compile cache: what it is keyed on, and where it lives."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rev import ROOT
from scipy import special

from revpy.kernels import maths
from revpy.kernels.memory import call_compiled
from revpy.kernels.steps import run
from revpy.kernels.types import Matrix, Rng, Vector

KERNEL = "from helper import offset\ndef kernel(x: float) -> float:\n    return x * {factor} + offset()\n"
DRIVER = """
import one, two
from revpy.kernels.memory import call_compiled
from revpy.kernels.maths import scipy_special
erf = scipy_special("erf")
def special(x: float) -> float:
    return erf(x)
print(call_compiled(one.kernel, [1.0]), call_compiled(two.kernel, [1.0]), call_compiled(special, [0.0]))
"""


@pytest.fixture
def start(tmp_path):
    """Starts a process that compiles two kernels of one name, a shared helper, and a function from SciPy."""
    Path("helper.py").write_text("SHIFT = 10.0\ndef offset():\n    return SHIFT\n")
    Path("one.py").write_text(KERNEL.format(factor=1))
    Path("two.py").write_text(KERNEL.format(factor=2))
    Path("driver.py").write_text(DRIVER)

    def start(cache=tmp_path / "cache"):
        environment = {**os.environ, "REVPY_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "driver.py"], env=environment, **pipes)

    return start


def test_kernels_are_cached_apart_and_follow_edits_to_helpers(start):
    output, notice = start().communicate()
    assert output == "11.0 12.0 0.0\n"
    assert notice.startswith("Compiling")
    assert start().communicate() == ("11.0 12.0 0.0\n", "")
    compiled = len(list(Path("cache").rglob("*.nbc")))
    Path("helper.py").write_text("SHIFT = 20.0\ndef offset():\n    return SHIFT\n")
    assert start().communicate()[0] == "21.0 22.0 0.0\n"
    assert len(list(Path("cache").rglob("*.nbc"))) == compiled + 2
    assert not list((ROOT / "revpy" / "kernels").rglob("*.nbc"))


def test_many_jobs_can_start_on_a_cold_cache(start):
    jobs = [start() for _ in range(4)]
    assert {job.communicate()[0] for job in jobs} == {"11.0 12.0 0.0\n"}


def test_a_cache_folder_that_cannot_be_written_is_no_obstacle(start):
    assert start(cache=Path("helper.py", "below_a_file").absolute()).communicate()[0] == "11.0 12.0 0.0\n"


def test_a_precompiled_install_serves_a_user_with_an_empty_cache(tmp_path):
    shutil.copytree(ROOT / "revpy", "site/revpy", ignore=shutil.ignore_patterns("precompiled"))
    for folder in "grammar", "stdlib":
        shutil.copytree(ROOT / folder, f"site/revpy/{folder}")
    Path("a.Rev").write_text("x ~ dnNormal(0, 1); a = mcmc(model(x), VectorMonitors(), [mvSlide(x)]); a.run(9); 6 * 7")

    def revpy(*words):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "REVPY_CACHE": str(tmp_path / "own")}
        return subprocess.run([sys.executable, "-m", "revpy", *words], env=environment, capture_output=True, text=True)

    first = revpy("--precompile", "a.Rev")
    assert "Compiling" in first.stderr
    assert "compiled functions are in" in first.stdout
    assert not Path("own").exists()
    second = revpy("a.Rev")
    assert second.stdout.strip() == "42"
    assert "Compiling" not in second.stderr


def test_no_kernel_depends_on_the_number_of_threads():
    source = "".join(path.read_text() for path in (ROOT / "revpy").rglob("*.py"))
    assert "prange" not in source
    assert "parallel=True" not in source


incomplete_gamma = maths.scipy_special("gammainc")


def edge_cases(out: Vector, x: float, y: float) -> None:
    out[0], out[1], out[2], out[3] = maths.log(x), maths.log1p(x), maths.exp(x), maths.sqrt(x)
    out[4], out[5], out[6], out[7] = maths.lgamma(x), maths.divide(x, y), maths.power(x, y), incomplete_gamma(y, x)


@pytest.mark.parametrize("x", [-np.inf, -2.0, -1.0, 0.0, 0.3, 1000.0, np.inf, np.nan])
@pytest.mark.parametrize("y", [-1.0, 0.0, 0.5, 400.0])
def test_python_and_compiled_code_agree_at_the_edges(x, y):
    interpreted, compiled = np.zeros(8), np.zeros(8)
    edge_cases(interpreted, x, y)
    call_compiled(edge_cases, [compiled, x, y])
    np.testing.assert_allclose(interpreted, compiled, rtol=1e-14)
    np.testing.assert_equal(compiled[7], special.gammainc(y, x))


def reciprocal(x: float) -> float:
    return 1 / x


def test_a_division_by_zero_gives_what_compiled_code_gives():
    assert run(reciprocal, 0.0) == np.inf


def draw(rng: Rng) -> float:
    return rng.standard_normal() + rng.random()


def test_compiled_code_draws_from_the_same_stream():
    first, second = np.random.default_rng(3), np.random.default_rng(3)
    assert [call_compiled(draw, [first]) for _ in range(3)] == [draw(second) for _ in range(3)]


def test_decay_keeps_both_parts_accurate():
    def both(out: Matrix, xs: Vector) -> None:
        for i in range(xs.size):
            out[0, i], out[1, i] = maths.decay(xs[i])

    xs = np.append(np.geomspace(1e-300, 590, 20_000), [0.0, *np.linspace(0.01, 50, 5000)])
    out = np.zeros((2, xs.size))
    call_compiled(both, (out, xs))
    np.testing.assert_allclose(out, [np.exp(-xs), -np.expm1(-xs)], rtol=1e-13)
    np.testing.assert_allclose(out[1], -np.expm1(-xs), rtol=1e-15)
    call_compiled(both, (out, np.array([np.inf, np.nan])))
    assert out[0, 0] < 1e-250 and out[1, 0] == 1 and np.isnan(out[:, 1]).all()
