"""Helpers that the tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from revpy.errors import RevError
from revpy.session import Session

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the reference data in ../shared")


class RawSession(Session):
    """Exchanges values in the interpreter's own forms: vectors are lists, and trees are Trees."""

    def __getitem__(self, name):
        return self.interpreter.workspace[name].value


def run(script, seed=1, check=False, **variables):
    """Run Rev text and return the session. With `check`, every proposal is compared with a fresh evaluation."""
    session = RawSession(seed)
    session.interpreter.options.update(debug=True, debugMCMC=int(check))
    for name, value in variables.items():
        session[name] = value
    session.run(script)
    return session


def value(expression, setup="", **variables):
    return run(f"{setup}\nresult <- {expression}", **variables)["result"]


def error(script, **variables):
    """The message of the Rev error that a script must end in."""
    with pytest.raises(RevError) as caught:
        run(script, **variables)
    return caught.value.message


def read_trace(path):
    """A numeric trace as a dict of columns."""
    with Path(path).open() as file:
        names = file.readline().rstrip("\n").split("\t")
        return dict(zip(names, np.loadtxt(file, delimiter="\t", ndmin=2).T))


def effective_size(x):
    """Geyer's initial positive sequence."""
    spectrum = np.fft.rfft(x - x.mean(), 2 * x.size)
    covariance = np.fft.irfft(spectrum * spectrum.conj())[: x.size // 2 * 2]
    pairs = covariance.reshape(-1, 2).sum(axis=1) / covariance[0]
    end = int(np.argmax(pairs < 0)) if (pairs < 0).any() else pairs.size
    return min(x.size, x.size / max(2 * pairs[:end].sum() - 1, 1))


def z_score(draws, expected):
    """How many Monte Carlo standard errors the mean of a chain's draws lies from its expectation."""
    return (draws.mean() - expected) / np.sqrt(draws.var() / effective_size(draws))


def command(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "revpy", *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
