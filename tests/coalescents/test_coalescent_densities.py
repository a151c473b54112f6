"""Coalescents in one population, against quadrature and closed forms."""

import itertools
import math

import numpy as np
import pytest
from rev import error, run, value
from scipy import integrate, stats

from revpy.phylo.coalescent.ordering import resort

DISTRIBUTIONS_TESTED = {
    "dnCoalescent": "test_density_against_quadrature",
    "dnCoalescentSkyline": "test_density_against_quadrature",
    "dnCoalescentDemography": "test_density_against_quadrature",
}

LIVING = "((((a:0.5,b:0.5):1.25,c:1.75):2.25,(d:2.5,e:2.5):1.5):2,(f:0.75,g:0.75):5.25);"
# Only one lineage is left between 0.5 and 0.6.
SERIAL = "((((a:0.5,b:0.5):1.25,c:1.15):2.25,(d:1.5,e:0.25):1.5):2,(f:0.75,g:0.5):0.25);"
PIECES = "[dfExponential(4, 1.5, 0, 1.5), dfLinear(1.5, 3, 1.5, 4.5), dfConstant(2)], changePoints=[1.5, 4.5]"


def steps(sizes, ends):
    return lambda t: sizes[np.searchsorted(ends, t)]


def pieces(t):
    return 4 * (1.5 / 4) ** (t / 1.5) if t <= 1.5 else 1.5 + (t - 1.5) / 2 if t <= 4.5 else 2


# Each gives the size as a function of age, from the sorted ages of the splits.
FIXED = {
    "Coalescent(3": lambda _: lambda t: 3,
    "HeterochronousCoalescent(theta=0.7": lambda _: lambda t: 0.7,
    'CoalescentSkyline([2, 5, 1], times=[1, 2.5], method="specified"': lambda _: steps([2, 5, 1], [1, 2.5]),
    "CoalescentSkyline([2, 5, 1, 4], times=[3, 1, 50]": lambda _: steps([2, 1, 5, 4], [1, 3, 50]),
    'CoalescentSkyline([2, 5, 1], times=[1, 3], model="linear"': lambda _: lambda t: np.interp(t, [0, 1, 3], [2, 5, 1]),
    f"CoalescentDemography({PIECES}": lambda _: pieces,
    "CoalescentDemography([dfExponential(5, 4, 1, 2)]": lambda _: lambda t: 5 * 0.8 ** (t - 1),
    "CoalescentDemography([dfExponential(1, 2, 0, 2), dfLinear(3, 2.5, 3, 4)], [2]": (
        lambda _: lambda t: 2 ** (t / 2) if t <= 2 else 4.5 - t / 2
    ),
}
GROUPED = {
    "CoalescentSkyline([2, 5, 1], events_per_interval=[2, 3, 1]": lambda s: steps([2, 5, 1], [s[1], s[4]]),
    "CoalescentSkyline([9, 2, 5, 1], events_per_interval=[0, 4, 0, 4]": lambda s: steps([2, 1], [s[3]]),
    'CoalescentSkyline([2, 5, 1], method="events"': lambda s: steps([2, 5, 1], [s[1], s[3]]),
    'CoalescentSkyline([2, 5, 1], model="linear"': lambda s: lambda t: np.interp(t, [0, s[1], s[3]], [2, 5, 1]),
}


def tree_of(text):
    return f'tree <- readTrees(text="{text}")[1]\n'


def waits(tree, size):
    """For each coalescence, the hazard that has built up since the one before."""
    tips, splits = tree.ages[: tree.tip_count], np.sort(tree.ages[tree.tip_count :])
    hazards = np.zeros(splits.size)
    for young, old in itertools.pairwise(np.unique([*tree.ages, *np.arange(0, min(splits[-1], 5), 0.5)])):
        lineages = int((tips <= young).sum() - (splits <= young).sum())
        hazards[np.searchsorted(splits, old)] += (
            math.comb(lineages, 2) * integrate.quad(lambda t: 1 / size(t), young, old)[0]
        )
    return splits, hazards


@pytest.mark.parametrize("text", [LIVING, SERIAL], ids=["living", "serial"])
@pytest.mark.parametrize("call", FIXED | GROUPED)
def test_density_against_quadrature(call, text):
    session = run(f"{tree_of(text)}x ~ dn{call}, taxa=tree.taxa())\nx.clamp(tree)\nfound <- x.lnProbability()")
    tree = session["tree"]
    size = (FIXED | GROUPED)[call](np.sort(tree.ages[tree.tip_count :]))
    splits, hazards = waits(tree, size)
    assert session["found"] == pytest.approx(-hazards.sum() - sum(math.log(size(t)) for t in splits), rel=1e-9)


@pytest.mark.parametrize("call", [*FIXED, *list(GROUPED)[:3]])
def test_drawn_waits_are_exponential_on_the_scale_of_the_hazard(call):
    hazards = []
    for tree in value(f"r{call.replace('(', '(120, ', 1)}, taxa=tree.taxa())", tree_of(SERIAL)):
        assert sorted(tree.ages[:7]) == pytest.approx([0, 0, 0.6, 1, 2.25, 5, 5.25])
        hazards += waits(tree, (FIXED | GROUPED)[call](np.sort(tree.ages[7:])))[1].tolist()
    assert stats.kstest(hazards, "expon").pvalue > 1e-3


def test_constraints_restrict_the_density_and_the_draws():
    setup = tree_of(LIVING) + 'taxa <- tree.taxa()\npair <- [clade("a", "c")]\n'
    assert value("dCoalescent(tree, 3, taxa, pair)", setup) == -math.inf
    assert value('dCoalescent(tree, 3, taxa, [clade("a", "b")])', setup) == value("dCoalescent(tree, 3, taxa)", setup)
    # Given that it is a clade, the first pair to meet among three is as old as ever, with mean theta / 3.
    trio = '[taxon("a"), taxon("b"), taxon("c")]'
    trees = value(f"rCoalescent(400, 3, {trio}, pair)", setup)
    assert all(tree.parents[0] == tree.parents[2] for tree in trees)
    assert stats.kstest([tree.ages[3] for tree in trees], "expon").pvalue > 1e-3


def test_a_rare_constraint_still_gives_a_start():
    setup = 'for (i in 1:60) taxa[i] <- taxon("t" + i, age=i / 10)\nfor (i in 1:30) odd[i] <- taxa[2 * i]\n'
    assert value("x.lnProbability()", f"{setup}x ~ dnCoalescent(0.1, taxa, [clade(odd)])") > -math.inf


def test_a_demography_follows_its_parameters_however_it_is_assigned():
    setup = f"""{tree_of(LIVING)}n ~ dnExponential(1)
        first = dfLinear(n, 2, 0, 1); both[1] <- first; both[2] = dfConstant(2 * n)
        x ~ dnCoalescentDemography(both, [1], tree.taxa()); x.clamp(tree); n.setValue(4)"""
    expected = value("dCoalescentDemography(tree, [dfLinear(4, 2, 0, 1), dfConstant(8)], [1], tree.taxa())", setup)
    assert value("x.lnProbability()", setup) == expected


def test_impossible_demographies_have_no_density():
    setup = tree_of(LIVING) + "c ~ dnUniform(0, 9)\nc.setValue(3)\nflat = dfConstant(1)\n"
    beyond_the_root = ["[flat, flat, flat], [3 * c, 2]", "[flat, dfLinear(1, 2, 3 * c, 8)], [7]"]
    within = ["[flat, flat, flat], [c, 2]", "[dfLinear(2, 1, 0, 1)], []", "[dfLinear(1, 2, c, 2)], []"]
    for given in within + beyond_the_root:
        assert (
            value("x.lnProbability()", f"{setup}x ~ dnCoalescentDemography({given}, tree.taxa())\nx.clamp(tree)")
            == -math.inf
        )


def test_interval_ages():
    def ages(given):
        return value(
            "x.getIntervalAges()", f"{tree_of(LIVING)}x ~ dnCoalescentSkyline({given}, taxa=tree.taxa()); x.clamp(tree)"
        )

    assert ages("[1, 1, 1], events_per_interval=[2, 3, 1]") == [0.75, 4]
    assert ages("[1, 1, 1], events_per_interval=[3, 3, 3]") == [1.75, math.inf]
    assert ages("[1, 1, 1], times=[3, 1]") == [1, 3]


def test_a_tree_from_a_file_gets_the_sampling_ages():
    """Its youngest tip seems to be at the present, and its lengths are rounded."""
    setup = (
        tree_of("((a:1,b:0.500001):2,c:1);")
        + 'taxa <- [taxon("c", age=12), taxon("a", age=10), taxon("b", age=10.5)]\n'
    )
    session = run(
        f"{setup}x ~ dnCoalescentSkyline([1, 2], times=[12], taxa=taxa)\nx.clamp(tree)\np <- x.lnProbability()"
    )
    assert {taxon.name: taxon.age for taxon in session["x"].taxa} == {"a": 10, "b": 10.5, "c": 12}
    assert session["p"] == pytest.approx(-0.5 - math.log(2) - 0.5, abs=1e-5)


def test_a_sample_at_its_coalescence_survives_rounding():
    taxa = '[taxon("a"), taxon("b", age=0.500001), taxon("c")]'
    found = value(f"dCoalescent(tree, 2, {taxa})", tree_of("((a:0.5,b:0):2,c:2.5);"))
    assert found == pytest.approx(-2.5 / 2 - 2 * math.log(2))


def test_ties_among_changes_samples_and_coalescences():
    """Of two changes at one age the later in the list lasts, and a coalescence at a change has the younger size."""
    found = value("dCoalescentSkyline(tree, [2, 9, 5], times=[1, 1], taxa=tree.taxa())", tree_of("((a:1,b:1):2,c:2);"))
    assert found == pytest.approx(-1 / 2 - math.log(2) - 2 / 5 - math.log(5))


def test_the_age_of_a_clade_is_its_start():
    setup = tree_of(LIVING) + 'pair <- clade("a", "g", age=30)\nx ~ dnCoalescent(1, tree.taxa(), [pair])'
    assert value("tmrca(x, pair)", setup) == 30


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("dnCoalescent(0, taxa)", "'theta' to be above 0"),
        ('dnCoalescent(1, taxa, [clade("a", "z")])', "'z' is in the clade"),
        ("dnCoalescentSkyline([1, 2], times=[1, 2], taxa=taxa)", "got 2 sizes and 2 times"),
        ('dnCoalescentSkyline([1, 2], times=[1], method="events", taxa=taxa)', "together, or neither"),
        ('dnCoalescentSkyline([1, 2], method="specified", taxa=taxa)', "together, or neither"),
        ("dnCoalescentSkyline([1, 2], times=[1], events_per_interval=[3, 3], taxa=taxa)", "not both"),
        ("dnCoalescentSkyline([1, 2], events_per_interval=[6], taxa=taxa)", "2 sizes, but 1"),
        ("dnCoalescentSkyline([1, 2], events_per_interval=[2, 2], taxa=taxa)", "to add up"),
        ("dnCoalescentDemography([dfConstant(1)], [1], taxa)", "1 functions and 1 change points"),
        ("dnCoalescentDemography(rep(dfConstant(1), 3), [2, 1], taxa)", "increasing order"),
        ("dnCoalescentDemography([dfLinear(1, 2, 3, 1)], taxa=taxa)", "'t0' to be below 't1'"),
        ("dnCoalescent(1, taxa); x.getIntervalAges()", "not one from dnCoalescent"),
        (
            f'dnCoalescent(1, readTrees(text="{SERIAL}")[1].taxa()); x.clamp(tree)',
            "but 0 in 'taxa'",
        ),
    ],
)
def test_mistakes(call, message):
    assert message in error(f"{tree_of(LIVING)}taxa <- tree.taxa()\nx ~ {call}")


@pytest.mark.parametrize("disorder", [0.001, 10])
def test_resorting(disorder):
    keys, order = np.linspace(0, 1, 500) + disorder * np.random.default_rng(1).normal(size=500), np.arange(500)
    resort(order, keys)
    assert order.tolist() == keys.argsort().tolist()
