"""Each walk-through runs as it is written, makes the figures that it names, and finds what it says."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from rev import ROOT, read_trace

from revpy.cli import main
from revpy.session import Session


def correlated_traits(session):
    samples = read_trace("output/traits.log")
    means = [samples[f"correlations[{k}]"].mean() for k in range(1, 7)]
    np.testing.assert_allclose(means, session["true_correlations"], atol=0.3)
    assert session["for_zero"] > 1
    lines = session.function("plotTree")(session["summary"], colorBy="branch_rates").axes[0].collections[0]
    fast = lines.get_array() > 3 * np.median(lines.get_array().data)
    assert fast.sum() == pytest.approx((session["pace"] > 1).sum(), abs=4)


def diversification(_):
    samples = read_trace("output/shifts_rates.log")
    rates = [samples[f"avg_lambda[{branch}]"].mean() for branch in range(1, 465)]
    assert [min(rates), max(rates)] == pytest.approx([0.1, 0.3], rel=0.5)


def edge_rates(session):
    highest = np.argsort(session["fit"].edgeRates())[-10:]
    assert session["true_rates"][highest].mean() > 2
    assert session["p"] < 0.01


def ancestral_values(session):
    assert session["coverage"] == pytest.approx(0.95, abs=0.02)
    alone = session.function("fastAnc")(session["tree"], session["x"])
    informed, alone = (np.abs(fit.estimates() - session["x"]).mean() for fit in (session["informed"], alone))
    assert informed < alone


def polymorphic_traits(session):
    fit = session["together"]
    assert fit.independent().logLik() == pytest.approx(session["apart"], abs=1e-3)
    assert fit.pValue() < 1e-3
    assert {fit.states()[state] for state in np.argsort(np.diag(fit.Q()))[-2:]} == {"A|1", "B|0"}


@pytest.mark.parametrize("page", sorted((ROOT / "docs/walkthroughs").glob("*.md")), ids=lambda page: page.stem)
def test_a_walkthrough(page):
    session, blocks = Session(), re.findall(r"```(\w*)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for language, code in blocks:
        if language == "sh":
            assert main(shlex.split(code)[1:]) == 0
        else:
            session.run(code, page.name)
    named = {name for _, code in blocks for name in re.findall(r"figures/(\w+\.\w+)", code)}
    assert named == {path.name for path in Path("figures").iterdir()}
    globals()[page.stem.replace("-", "_")](session)
