from itertools import pairwise

import numpy as np
import pytest
from figures import FOUR, call, drawn, legend_colours, one, tree_from, write, write_log
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LogNorm
from matplotlib.transforms import Affine2D

from revpy.errors import RevError
from revpy.session import Session


def names_at(figure):
    return {text.get_text(): text.get_position() for text in drawn(figure, "tip")}


def branch_values(figure):
    """By where each branch ends."""
    lines = one(figure, "branches")
    return {tuple(line[-1]): value for line, value in zip(lines.get_segments(), lines.get_array())}


def wedges(figure, gid="pies"):
    """Each wedge's share of its disc, by its centre and its state."""
    pies, states = one(figure, gid), {colour: state for state, colour in legend_colours(figure).items()}
    found = {}
    for path, centre, colour in zip(pies.get_paths(), pies.get_offsets(), pies.get_facecolors()):
        x, y = (path.transformed(Affine2D().scale(1000)).to_polygons()[0] / 1000).T
        found[*centre.tolist(), states[tuple(colour)]] = abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 / np.pi
    return found


def test_branches_join_the_nodes_at_their_ages_and_take_their_values():
    figure = call("plotTree", tree_from(), colorBy=[1, 2, 3, 4, 5, 6], legend="Pace")
    assert names_at(figure) == {"A": (0, 0), "B": (0, 1), "C": (0, 2), "D": (0, 3)}
    assert branch_values(figure) == {(0, 3): 1, (0, 2): 2, (0, 1): 3, (0, 0): 4, (1, 0.5): 5, (2, 2.5): 6}
    assert one(figure, "branches").get_segments()[4].tolist() == [[3, 1.5], [3, 0.5], [1, 0.5]]
    tree_axes, bar = figure.axes
    assert tree_axes.xaxis_inverted()
    assert (bar.get_xlabel(), bar.get_xlim()) == ("Pace", (1, 6))


def test_a_wide_range_has_a_log_scale_unless_that_is_refused():
    values = [0.01, 1, 1, 1, 1, 100]
    assert isinstance(one(call("plotTree", tree_from(), colorBy=values), "branches").norm, LogNorm)
    assert not isinstance(one(call("plotTree", tree_from(), colorBy=values, logScale=False), "branches").norm, LogNorm)


def test_a_summary_tree_shows_annotations_support_age_bars_and_sampled_ancestors():
    text = "((A[&r=1]:1,B:1[&r=2])[&posterior=0.731,age_95%_HPD={0.5,1.5},r=3]:2,((C:1)Old:1,D:2)[&posterior=1]:1);"
    figure = call("plotTree", write("a.tre", text), colorBy="r")
    assert {end: v for end, v in branch_values(figure).items() if v > 0} == {(0, 0): 1, (0, 1): 2, (1, 0.5): 3}
    assert {text.xy: text.get_text() for text in drawn(figure, "support")} == {(1, 0.5): "0.73", (2, 3): "1"}
    assert one(figure, "age bars").get_segments()[0].tolist() == [[0.5, 0.5], [1.5, 0.5]]
    assert names_at(figure)["Old"] == (1, 3)
    bare = call("plotTree", "a.tre", support=False, ageBars=False, tipLabels=False)
    assert not drawn(bare, "support") + drawn(bare, "age bars") + drawn(bare, "tip")


def test_a_large_tree_has_dots_for_support():
    text = "a:1"
    for tip, support in enumerate([100, 80, 74] * 30):
        text = f"({text},t{tip}:1){support}:1"
    figure = call("plotTree", write("a.tre", f"({text},z:1);"))
    assert figure.axes[0].get_xlabel() == "Distance from the root"
    assert [one(figure, gid).get_xdata()[0] for gid in ("support ≥ 95", "support ≥ 75", "lower")] == [90, 89, 88]


def rate_log():
    rates = np.tile([0.1, 0.1, 0.5, 0.5, 0.3, 0.1, 0], (8, 1))
    rates[:2] = 9  # the burn-in
    shifts = np.tile([0, 0, 0, 0, 1, 0, 0], (8, 1))
    return write_log("rates.log", {"avg_lambda": rates, "avg_mu": rates / 10, "num_shifts": shifts})


def test_a_log_of_branch_rates_gives_posterior_means():
    assert branch_values(call("plotTree", tree_from(), trace=rate_log()))[1, 0.5] == pytest.approx(0.3)
    net = call("plotTree", tree_from(), trace=rate_log(), colorBy="net_div")
    assert branch_values(net)[0, 0] == pytest.approx(0.45)


def test_a_log_of_branch_rates_is_refused_for_a_tree_with_other_numbers():
    with pytest.raises(RevError, match="not numbered as this tree's"):
        call("plotTree", tree_from("(A:3,((B:1,C:1):1,D:2):1);"), trace=rate_log())


def test_sisters_may_differ_under_a_cladogenetic_model():
    rates = np.tile([0.1, 0.5, 0.1, 0.5, 0.1, 0.5, 0], (8, 1))
    log = write_log("rates.log", {"avg_lambda": rates, "num_shifts": np.zeros((8, 7))})
    with pytest.raises(RevError, match="cladogenetic=TRUE"):
        call("plotTree", tree_from(), trace=log)
    drawn = branch_values(call("plotTree", tree_from(), trace=log, cladogenetic=True))
    assert sorted(drawn.values()) == pytest.approx([0.1] * 3 + [0.5] * 3)


def test_tip_states_are_matched_by_name_and_split_if_polymorphic():
    write("x.csv", "taxon,x,y\nD,wet,1\nA,dry+wet,0\nC,dry/wet,0\nB,NA,1\n")
    traits = [call("readTraits", "x.csv", "x"), call("readTraits", "x.csv", "y", states=["0", "1"])]
    figure = call("plotTree", tree_from(), tipStates=traits, traitNames=["habitat", "wings"])
    states = {colour[:3]: state for state, colour in legend_colours(figure).items()}

    def boxes(column):
        extents = [path.get_extents() for path in column.get_paths()]
        return sorted(
            (round(box.intervaly.mean()), states[tuple(colour[:3])], round(box.width / 0.88, 2), colour[3] == 1)
            for box, colour in zip(extents, column.get_facecolors())
        )

    x, y = map(boxes, drawn(figure, "tip states"))
    assert x == [(0, "dry", 0.5, 1), (0, "wet", 0.5, 1), (2, "dry", 0.5, 0), (2, "wet", 0.5, 0), (3, "wet", 1, 1)]
    assert [box[1] for box in y] == list("0101")


def test_pies_from_annotations_include_the_other_states_and_the_starts():
    end = "end_state_1=10,end_state_1_pp=0.6,end_state_2=2,end_state_2_pp=0.3,end_state_3=NA,end_state_3_pp=0"
    text = f"((A:1,B:1)[&{end},end_state_other_pp=0.1,start_state_1=2,start_state_1_pp=1]:2,C:3);"
    figure = call("plotTree", write("a.tre", text), stateLabels=["two", "ten"])
    expected = {(1, 0.5, "ten"): 0.6, (1, 0.5, "two"): 0.3, (1, 0.5, "other"): 0.1}
    assert wedges(figure) == pytest.approx(expected, abs=0.002)
    assert wedges(figure, "start pies") == pytest.approx({(3, 0.5, "two"): 1}, abs=0.002)


@pytest.fixture
def colours():
    return call("readTraits", write("x.csv", "taxon,x\nA,red\nB,red\nC,blue\nD,red\n"), "x")


def test_a_fit_has_pies_of_its_ancestral_states_and_arrows_of_its_rates(colours):
    fit = call("fitMk", tree_from(), colours, fixedQ=np.array([[-0.1, 0.1], [0.3, -0.3]]))
    found = wedges(call("plotTree", fit))
    blue = [found[age, row, "blue"] for age, row in [(1, 0.5), (2, 2.5), (3, 1.5)]]
    np.testing.assert_allclose(blue, fit.ancestralStates()[4:, 0], atol=0.002)
    arrows = call("plotRateMatrix", fit)
    assert (
        one(arrows, "red -> blue").get_arrowstyle().tail_width > one(arrows, "blue -> red").get_arrowstyle().tail_width
    )


def test_a_gamma_fit_is_drawn_by_its_edge_rates(colours):
    fit = call("fitgammaMk", tree_from(), colours, fixedQ=np.array([[-0.1, 0.1], [0.1, -0.1]]), alpha=0.3)
    np.testing.assert_allclose(one(call("plotTree", fit), "branches").get_array(), fit.edgeRates())
    figure = call("plotEstimates", [1, 2, 3, 4, 5, 6], fit)
    np.testing.assert_allclose(one(figure, "estimates").get_ydata(), fit.edgeRates())
    x, y = np.log(one(figure, "regression").get_data())
    assert np.polyfit(x, y, 1) == pytest.approx(np.polyfit(np.log(np.arange(1, 7)), np.log(fit.edgeRates()), 1))


def test_a_phenogram_joins_given_or_estimated_values():
    lines = one(call("phenogram", tree_from(), [1, 2, 3, 4, 5, 6, 7]), "branches").get_segments()
    assert [lines[0].tolist(), lines[4].tolist()] == [[[2, 6], [0, 1]], [[3, 7], [1, 5]]]
    found = call("fastAnc", tree_from(), [1, 2, 3, 4])
    figure = call("phenogram", tree_from(), [1, 2, 3, 4])
    np.testing.assert_allclose([line[1, 1] for line in one(figure, "branches").get_segments()], found.estimates()[:-1])
    np.testing.assert_allclose(drawn(figure, "intervals")[4].get_xy()[[0, 3], 1], found.intervals()[6])
    assert {text.get_text(): text.xy for text in drawn(figure, "tip")}["A"] == (0, 4)
    assert not drawn(call("phenogram", found, intervals=False), "intervals")


def test_a_reconstruction_shades_its_branches_and_is_compared_at_the_unknown_nodes():
    found = call("fastAnc", tree_from(), [1, 2, 3, 4], nodes=[6], values=[0])
    shades = one(call("plotTree", found), "branches").get_array().reshape(6, -1)
    np.testing.assert_allclose(shades[:, -1], found.estimates()[:-1])
    np.testing.assert_allclose(shades[:, 0], found.estimates()[[5, 5, 4, 4, 6, 6]])
    points = one(call("plotEstimates", [1, 2, 3, 4, 5, 0, 7], found), "estimates").get_data()
    np.testing.assert_allclose(points, [[5, 7], found.estimates()[[4, 6]]])


def test_arrows_point_from_row_to_column_and_joint_states_lie_on_a_grid():
    q = np.zeros((6, 6))
    q[0, 4], q[4, 2], q[3, 2] = 0.25, 2, 1
    figure = call("plotRateMatrix", q, states=["A|0", "A|1", "B|0", "B|1", "A+B|0", "A+B|1"])
    at = {text.get_text(): np.array(text.get_position()) for text in drawn(figure, "state")}
    np.testing.assert_allclose(at["A+B|0"], (at["A|0"] + at["B|0"]) / 2)
    arrows = {patch.get_gid(): patch for patch in figure.axes[0].patches if patch.get_gid()}
    assert set(arrows) == {"A|0 -> A+B|0", "A+B|0 -> B|0", "B|1 -> B|0"}
    outline = arrows["B|1 -> B|0"].get_path().vertices[:-1]
    assert np.isclose(outline[:, 1], outline[:, 1].max()).sum() == 1  # the point is upwards, where B|0 is
    assert at["B|0"][1] > at["B|1"][1]
    assert [text.get_text() for text in drawn(figure, "rate")] == ["0.25", "1", "2"]


def test_a_rate_matrix_from_a_log_is_its_mean():
    log = write_log("a.log", {"Q": np.array([[[-1, 1], [4, -4]], [[-2, 2], [6, -6]]])})
    assert [text.get_text() for text in drawn(call("plotRateMatrix", log, burnin=0), "rate")] == ["1.5", "5"]


@pytest.mark.parametrize(("name", "tips"), [("plotTree", 26), ("plotTree", 233), ("plotTree", 800), ("phenogram", 40)])
def test_tip_labels_are_legible_and_within_the_figure(name, tips):
    session = Session(1)
    session["names"] = [f"Genus_species_{tip}" for tip in range(tips)]
    session.run(f"tree <- pbtree(n={tips}, tipLabels=names); x <- fastBM(tree)")
    figure = call(name, session["tree"], tipLabels=True, **({"x": session["x"]} if name == "phenogram" else {}))
    renderer = FigureCanvasAgg(figure).get_renderer()
    if name == "phenogram":
        figure.draw(renderer)
    labels = drawn(figure, "tip")
    heights = sorted(label.get_transform().transform(label.get_position())[1] * 72 / figure.dpi for label in labels)
    assert len(labels) == tips
    assert min(upper - lower for lower, upper in pairwise(heights)) >= labels[0].get_fontsize() >= 5
    assert max(label.get_window_extent(renderer).x1 for label in labels[:40]) <= figure.bbox.x1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colorBy": [1, 2]}, "6 branches, but there are 2 values"),
        ({"colorBy": "rate"}, "no annotation 'rate'"),
        ({"colorBy": [0, 1, 1, 1, 1, 1], "logScale": True}, "values above 0"),
        ({"legend": "Rate"}, "'legend' is only for a tree with coloured branches"),
        ({"burnin": 0.1}, "'burnin' is only for"),
        ({"pies": True}, "no ancestral states"),
        ({"support": True}, "no posterior probabilities"),
        ({"ageBars": True}, "no intervals of ages"),
        ({"stateLabels": ["a"]}, "shows no states"),
    ],
)
def test_what_cannot_be_drawn_is_refused(options, message):
    with pytest.raises(RevError, match=message):
        call("plotTree", write("a.tre", FOUR), **options)
