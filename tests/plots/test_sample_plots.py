import numpy as np
import pytest
from figures import call, drawn, one, write_log
from scipy import stats

from revpy.errors import RevError

RNG = np.random.default_rng


def test_a_trace_shows_each_run_after_its_burnin():
    first, second = RNG(1).normal(size=(2, 200, 3))
    logs = [write_log("a.log", {"x": first}), write_log("b.log", {"x": second})]
    figure = call("plotTrace", logs, vars="x[2:3]")
    paths = figure.axes[::2]
    assert [axes.get_title("left") for axes in paths] == ["x[2]", "x[3]"]
    np.testing.assert_allclose([line.get_ydata() for line in paths[1].lines], [first[50:, 2], second[50:, 2]])
    assert f"mean {np.mean([first[50:, 2], second[50:, 2]]):.5g}," in figure.axes[3].get_title("left")


def test_a_trace_that_was_read_keeps_its_burnin_unless_another_is_given():
    traces = call("readTrace", write_log("a.log", {"x": np.arange(100) / 7, "fixed": np.ones(100)}), burnin=10)
    figure = call("plotTrace", traces)
    assert len(figure.axes) == 2
    assert len(figure.axes[0].lines[0].get_ydata()) == 90
    assert len(call("plotTrace", traces, burnin=0.5).axes[0].lines[0].get_ydata()) == 50


@pytest.mark.parametrize("law", [stats.norm(3, 2), stats.expon(), stats.uniform()], ids=lambda law: law.dist.name)
def test_a_density_follows_the_true_one_up_to_its_bounds(law):
    log = write_log("a.log", {"x": law.rvs(40_000, random_state=RNG(1))})
    x, y = one(call("plotDensity", log), "density x").get_data()
    assert law.support()[0] <= x.min() < x.max() <= law.support()[1]
    assert abs(y - law.pdf(x)).max() < 0.12 * law.pdf(x).max()
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.01)


def test_the_shaded_interval_is_that_of_highest_density_and_the_prior_is_drawn():
    log = write_log("a.log", {"x": RNG(1).exponential(size=20_000)})
    figure = call("plotDensity", log, prior=write_log("prior.log", {"x": RNG(2).uniform(0, 10, 20_000)}))
    shaded = one(figure, "hpd x").get_paths()[0].vertices[:, 0]
    assert [shaded.min(), shaded.max()] == pytest.approx([0, -np.log(0.05)], abs=0.1)
    np.testing.assert_allclose(one(figure, "prior x").get_ydata(), 0.1, atol=0.02)


def test_counts_and_point_masses_are_not_smoothed():
    jumps = np.where(np.arange(1000) < 400, 0, RNG(1).normal(5, 1, 1000))
    log = write_log("a.log", {"k": np.repeat([0, 1, 4], [500, 450, 50]), "rate": jumps})
    stems = one(call("plotDensity", log, vars="k", burnin=0), "masses k").get_segments()
    np.testing.assert_allclose([stem[1] for stem in stems], [[0, 0.5], [1, 0.45], [4, 0.05]])
    figure = call("plotDensity", log, vars="rate", burnin=0)
    x, y = one(figure, "density rate").get_data()
    assert np.trapezoid(y, x) == pytest.approx(0.6, abs=0.01)
    assert figure.axes[0].texts[0].get_text() == "P(0) = 0.40"


def test_many_densities_are_ridges_beside_their_names():
    figure = call("plotDensity", write_log("a.log", {"x": RNG(1).normal(np.arange(12), 0.1, (400, 12))}))
    rows = {label.get_text(): label.get_position()[1] for label in figure.axes[0].get_yticklabels()}
    x, y = one(figure, "density x[11]").get_data()
    assert x[y.argmax()] == pytest.approx(10, abs=0.1)
    assert rows["x[11]"] <= y.min() < y.max() < rows["x[10]"]


def test_correlations_come_from_the_upper_triangle_row_by_row():
    means = np.array([0.7, -0.5, 0.01, 0.2, 0.3, 0.4])
    log = write_log("a.log", {"correlations": means + np.tile([[-0.05], [0.05]], (40, 1))})
    axes = call("plotCorrelations", log, names=list("abcd")).axes[0]
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert cells == {
        (0, 1): "0.70*",
        (0, 2): "-0.50*",
        (0, 3): "0.01",
        (1, 2): "0.20*",
        (1, 3): "0.30*",
        (2, 3): "0.40*",
    }
    assert axes.collections[0].get_array()[2, 0] == pytest.approx(-0.5)
    assert axes.collections[0].get_clim() == (-1, 1)
    assert [label.get_text() for label in axes.get_yticklabels()] == list("bcd")


def test_covariances_are_scaled_to_correlations():
    assert call("plotCorrelations", np.array([[4, -3], [-3, 9]])).axes[0].texts[0].get_text() == "-0.50"


def steps(axes, gid="median"):
    """The values, the edges and the lower values."""
    return one(axes, gid).get_data()


def test_rates_through_time_find_their_times_and_add_net_diversification():
    spread = np.linspace(-1, 1, 401)[:, None]
    births = write_log("speciation_rates.log", {"speciation": np.add([5, 4, 3], spread)})
    deaths = write_log("extinction_rates.log", {"extinction": np.add([1, 2, 2], spread)})
    for name in ("speciation_times.log", "extinction_rate_times.log"):
        write_log(name, {"interval_times": np.tile([10, 30], (401, 1))})
    first, _, net = call("plotRatesThroughTime", [births, deaths], burnin=0, maxAge=50).axes
    np.testing.assert_allclose(steps(first)[0], [5, 4, 3])
    np.testing.assert_allclose(steps(first)[1], [0, 10, 30, 50])
    np.testing.assert_allclose(steps(first, "95%")[::2], [[5.95, 4.95, 3.95], [4.05, 3.05, 2.05]])
    assert first.get_xlim() == (50, 0)
    # The samples are paired, so this difference has no spread.
    np.testing.assert_allclose(steps(net, "95%")[::2], [[4, 2, 1]] * 2)


def test_times_may_be_in_any_order_or_sampled():
    log = write_log("a.log", {"rate": np.tile([1, 2, 3], (100, 1))})
    np.testing.assert_allclose(steps(call("plotRatesThroughTime", log, times=[30, 10]))[0], [2, 1, 3])
    log = write_log("b.log", {"rate": np.tile([1, 2], (101, 1)), "t": np.linspace(10, 20, 101)[:, None]})
    values, edges, _ = steps(call("plotRatesThroughTime", log, vars="rate", times="t", burnin=0))
    assert edges[np.argmax(values == 2)] == pytest.approx(15, abs=0.2)


def test_estimates_from_a_log_have_means_and_intervals():
    log = write_log("a.log", {"x": RNG(1).normal([1, 2, 3], 0.1, (4000, 3))})
    figure = call("plotEstimates", [1, 2, 4], log)
    np.testing.assert_allclose(one(figure, "estimates").get_data(), [[1, 2, 4], [1, 2, 3]], atol=0.01)
    np.testing.assert_allclose(one(figure, "intervals").get_segments()[2], [[4, 2.804], [4, 3.196]], atol=0.02)
    assert "hold 2 of the 3" in figure.axes[0].get_title("left")
    assert not drawn(call("plotEstimates", [1, 2], [1, 3]), "intervals")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("plotTrace", {"vars": "rats"}, "did you mean 'rates'"),
        ("plotTrace", {"vars": "rates[3:9]"}, r"no column 'rates\[5\]'"),
        ("plotTrace", {"vars": "lost"}, "no finite numbers"),
        ("plotTrace", {"width": 800}, "in inches"),
        ("plotTrace", {"file": "a.jpeg"}, "must end in .png, .svg or .pdf"),
        ("plotTrace", {"file": "a.log/a.png"}, "cannot write"),
        ("plotCorrelations", {}, "not the upper triangle"),
        ("plotRateMatrix", {}, "which variable"),
        ("plotRatesThroughTime", {}, "give 'times'"),
        ("plotRatesThroughTime", {"times": [1, 2]}, "needs 3 times, but there are 2"),
    ],
)
def test_mistakes_are_explained(name, options, message):
    log = write_log("a.log", {"rates": RNG(1).random((20, 4)), "lost": np.full(20, np.nan)})
    with pytest.raises(RevError, match=message):
        call(name, log, **options)
