"""The compiled writer of numbers against Python's."""

import numpy as np
import pytest

from revpy.formats import numbers
from revpy.formats.numbers import DECIMAL, Template, decimal


@pytest.fixture
def outcomes(monkeypatch):
    """Makes every call try the compiled writer, and lists what it returned."""
    sizes, compiled = [], numbers.call_compiled
    monkeypatch.setattr(numbers, "_NUMBERS_BEFORE_COMPILING", 0)
    monkeypatch.setattr(numbers, "call_compiled", lambda *call: sizes.append(compiled(*call)) or sizes[-1])
    return sizes


@pytest.mark.parametrize("digits", [1, 2, 6, 7, 12])
def test_random_numbers_of_every_size(digits, outcomes):
    rng, template = np.random.default_rng(digits), Template(["é%", "\t", "\U0001f333\n"], [f"%.{digits}g", "%.0f"])
    for spread in [8] * 150 + [270] * 50:
        x = rng.normal(size=100) * 10 ** rng.uniform(-spread, spread, 100)
        rows = np.column_stack([x, np.round(rng.normal(size=100) * 10 ** rng.uniform(0, 14, 100))])
        assert template.fill(rows) == "".join(f"é%{a:.{digits}g}\t{b:.0f}\U0001f333\n" for a, b in rows)
    assert np.mean(np.array(outcomes) > 0) > 0.8


@pytest.mark.parametrize("style", ["%.0f", "%.1g", "%.6g", "%.7g"])
def test_ties_powers_of_ten_and_what_is_not_finite(style, outcomes):
    edges = [m * 10.0**e for e in range(-30, 31) for m in (1, 9.5, 9.999995, 9.9999995, 1.25, 1.0000005, 2.5)]
    edges += [0.0, 0.5, 1234567.5, 1e15, 1e100, 1e-100, 5e-324, 1.7e308, np.inf, np.nan]
    template = Template(["", ""], [style])
    for edge in edges:
        for x in edge, -edge, np.nextafter(edge, 0), np.nextafter(edge, np.inf):
            assert template.fill(np.array([[x]])) == style % x
    assert min(outcomes) < 0 < max(outcomes)


def test_branch_lengths_have_six_decimals_or_six_digits(outcomes):
    rng, template = np.random.default_rng(1), Template(["", ";"], [DECIMAL])
    lengths = rng.normal(size=(20_000, 1)) * 10 ** rng.uniform(-9, 10, (20_000, 1))
    assert template.fill(lengths) == "".join(f"{decimal(x)};" for x in lengths.ravel())
    assert outcomes[0] > 0
    edges = [0.0, 0.01, 0.1171875, 0.1234565, 0.9999995, 0.9999999, 1, 9.9999999, 1e10, 1e11, 1e20, np.inf, np.nan]
    for edge in edges:
        for x in edge, -edge, np.nextafter(edge, 0), np.nextafter(edge, np.inf):
            assert template.fill(np.array([[x]], float)) == f"{decimal(x)};"
