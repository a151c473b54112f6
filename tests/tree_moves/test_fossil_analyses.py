"""Whole analyses with fossils: their starts, their logs, and what they refuse."""

import numpy as np
import pytest
from rev import error, read_trace, run, value

from revpy.builtins.prediction.values import value_from
from revpy.formats import tree_traces
from revpy.phylo.tree_edits import without_tips

TAXA = (
    'taxa <- [taxon("a"), taxon("b"), taxon("c", min=0.0, max=0.5), taxon("d", min=0.3, max=1.5), '
    'taxon("e", min=0.3, max=2.0), taxon("f", age=1.0)]\n'
)
PROCESS = "lambda=1, mu=0.5, psi=2, rho=1, taxa=taxa"
MODEL = f"{TAXA}origin ~ dnUniform(2.5, 4)\npsi ~ dnFBDP(originAge=origin, {PROCESS})\n"
SHAPE = "mvFNPR(psi), mvNodeTimeSlideUniform(psi, weight=3), mvRootTimeSlideUniform(psi, origin), mvSlide(origin)"
MOVES = f"{SHAPE}, mvCollapseExpandFossilBranch(psi, origin), mvFossilTimeSlideUniform(psi, origin)"
GIVEN = 'given <- readTrees(text="((((a:0.6,d:0):0.4,b:1):0.5,(c:1.2,f:0.2):0.3):0.50002,e:0);")[1]\n'


def logged(model, moves, shown, generations=300, options="", seed=1):
    monitor = 'mnFile(shown, filename="shown.log")'
    chain = f"chain = mcmc(model(psi), [{monitor}], [{moves}]{options})\nchain.run({generations}, verbose=0)"
    session = run(f"{model}\nshown := [{shown}]\n{chain}", seed)
    assert not session["chain"].sampler.lowering.callbacks
    return [column for name, column in read_trace("shown.log").items() if name.startswith("shown")]


@pytest.mark.parametrize(
    ("call", "dropped"),
    [
        ('fnPruneTree(psi, ["a", "b"])', "ab"),
        ("fnExtantTree(psi)", "def"),
        ('fnPruneTree(psi, retain=["d", "e"])', "abcf"),
    ],
)
def test_logs_of_pruned_trees_and_of_ancestors_read_back(call, dropped):
    monitors = ", ".join(f'mnFile({name}, filename="{name}.log")' for name in ("psi", "part", "count", "height"))
    session = run(
        f"{MODEL}part := {call}\ncount := psi.numSampledAncestors()\nheight := part.rootAge()\n"
        f"chain = mcmc(model(psi), [{monitors}], [{MOVES}])\nchain.run(150, verbose=0)\n"
        'whole <- readTreeTrace("psi.log", burnin=0).getTrees()\n'
        'parts <- readTreeTrace("part.log", burnin=0).getTrees()\n'
        "for (i in 1:whole.size()) counts[i] <- whole[i].numSampledAncestors()"
    )
    assert not session["chain"].sampler.lowering.callbacks
    assert session["counts"] == read_trace("count.log")["count"].tolist()
    assert len(set(session["counts"])) > 2
    for whole, part, height in zip(session["whole"], session["parts"], read_trace("height.log")["height"], strict=True):
        expected = without_tips(whole, [whole.tip_named(name) for name in dropped])
        assert height == pytest.approx(expected.ages[-1], abs=1e-5)
        own, wanted = (
            {frozenset(np.take(t.names, t.tips_below(n))): t.lengths[n] for n in range(t.root)}
            for t in (part, expected)
        )
        assert own == pytest.approx(wanted, abs=1e-5)


def test_a_fixed_topology_is_pruned_without_python():
    model = f'{TAXA}{GIVEN}psi ~ dnLognormal(1, 0.01)\npart := fnPruneTree(fnTreeScale(psi, given), ["e", "c", "f"])'
    scale, height = logged(model, "mvScale(psi)", "psi, part.rootAge()", 20)
    assert height == pytest.approx(scale, rel=1e-5)


def test_a_given_tree_takes_the_ranges_of_the_taxa_and_starts_within_them():
    model = f"{TAXA}{GIVEN}origin <- 3\npsi ~ dnFBDP(originAge=origin, {PROCESS}, initialTree=given)"
    tree = value("psi", model)
    fossil = tree.tip_named("e")
    assert (tree.taxa[fossil].min_age, tree.taxa[fossil].max_age) == (0.3, 2)
    assert (tree.ages[fossil], tree.lengths[fossil]) == (2, 0)


def test_without_a_move_for_them_only_chosen_ancestors_stay(capsys):
    (count,) = logged(MODEL, SHAPE, "psi.numSampledAncestors()")
    assert not count.any()
    assert "only trees without any are sampled" in capsys.readouterr().err
    (count,) = logged(f"{MODEL}{GIVEN}psi.setValue(given)", f"{SHAPE}, mvGuidedSPR(psi)", "psi.numSampledAncestors()")
    assert set(count) == {2}
    assert "keeps those that it starts with" in capsys.readouterr().err
    logged(MODEL, MOVES, "origin")
    assert "sampled ancestors" not in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("start", ["originAge", "rootAge"])
def test_no_drawn_ancestor_outlasts_the_start_even_where_no_move_would_free_it(start, seed):
    model = MODEL.replace("originAge", start).replace("psi=2", "psi=20")
    assert value("psi.numSampledAncestors()", model) > 0
    assert not logged(model, "mvNarrow(psi)", "psi.numSampledAncestors()", 3, ', nruns=2, combine="mixed"', seed)[
        0
    ].any()


def test_ranges_that_no_move_samples_are_reported(capsys):
    logged(MODEL, f"{SHAPE}, mvCollapseExpandFossilBranch(psi)", "origin", 1)
    assert "no move changes the ages of d, e" in capsys.readouterr().err
    logged(MODEL, MOVES, "origin", 1)
    assert "no move changes the ages" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("calls", "frozen"),
    [
        (['psi, tip="d"'], "e"),
        (["psi, tip=taxa[5]", 'psi, tip="d", weight=0'], "d"),
        (['psi, tip="d"', "psi, origin, taxa[5]"], None),
        (['psi, tip="d"', "psi"], None),
    ],
)
def test_ranges_that_moves_on_single_tips_leave_out_are_reported(calls, frozen, capsys):
    logged(MODEL, ", ".join([SHAPE, *(f"mvFossilTimeSlideUniform({call})" for call in calls)]), "origin", 1)
    warnings = capsys.readouterr().err
    assert f"no move changes the ages of {frozen} in" in warnings if frozen else "the ages of" not in warnings


@pytest.mark.parametrize("move", ["mvCollapseExpandFossilBranch", "mvFossilTipTimeUniform", "mvFossilTimeSlideUniform"])
@pytest.mark.parametrize(
    ("start", "given", "is_idle"),
    [
        ("rootAge", "other", True),
        ("rootAge", "10", True),
        ("rootAge", "origin", False),
        ("rootAge", "psi.rootAge()", False),
        ("originAge", "10", False),
    ],
)
def test_an_origin_without_effect_is_reported(move, start, given, is_idle, capsys):
    model = f"{MODEL.replace('originAge', start)}other ~ dnUniform(5, 6)\n"
    run(f"{model}mcmc(model(psi), VectorMonitors(), [mvSlide(origin), {move}(psi, {given})])")
    assert ("the 'origin' of a fossil move has no effect" in capsys.readouterr().err) == is_idle


EXTINCT = (
    'taxa <- [taxon("a", min=5.0, max=6.0), taxon("b", min=5.5, max=7.0), taxon("c", age=8.0)]\n'
    "origin ~ dnUniform(9, 12)\n"
    "psi ~ dnFBDP(originAge=origin, lambda=1, mu=1, psi=1, rho=0, taxa=taxa)\nrates ~ dnIID(4, dnExponential(1))\n"
)


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize(
    "monitor",
    [
        "mnFile(psi, %s)",
        "mnFile(collapsed, %s)",
        "mnExtNewick(psi, rates, isNodeParameter=FALSE, %s)",
        "mnNexus(tree=psi, %s)",
    ],
)
def test_trees_without_a_living_tip_keep_their_ages_in_files(monitor, is_long, monkeypatch):
    monkeypatch.setattr(tree_traces, "LETTERS_WORTH_SCANNING", 0 if is_long else 1e9)
    monitors = monitor % 'filename="psi.trees"' + ', mnFile(ages, filename="ages.log")'
    session = run(
        f'{EXTINCT}ages := [psi.rootAge(), tmrca(psi, "a")]\ncollapsed := fnCollapseSA(psi)\n'
        f"chain = mcmc(model(psi, rates), [{monitors}], [{MOVES}])\nchain.run(40, verbose=0)\n"
        'trace = readTreeTrace("psi.trees", burnin=0)\nsummary <- mccTree(trace, "mcc.tre")\n'
        'again <- readTrees("mcc.tre")[1]\ntrees <- trace.getTrees()\npsi.setValue(trees[41])'
    )
    ages = read_trace("ages.log")
    assert [tree.ages[-1] for tree in session["trees"]] == pytest.approx(ages["ages[1]"], abs=1e-4)
    for tree in session["summary"], session["again"]:
        assert tree.ages[tree.tip_named("a")] == pytest.approx(ages["ages[2]"].mean(), abs=1e-4)
        assert tree.ages[tree.tip_named("c")] == pytest.approx(8, abs=1e-4)
        assert "youngest_age" not in str(tree.node_annotations)


def test_prediction_takes_the_age_of_the_youngest_tip_from_the_log():
    text = "((a[&index=1]:1,b[&index=2]:0.5)[&index=4]:2,c[&index=3]:0.8)[&index=5%s]:0;"
    for note, youngest in (",youngest_age=5.8", 5.8), ("", 5):
        assert value_from(value("psi", EXTINCT), text % note, None).ages[0] == pytest.approx(youngest)


def test_an_ancestor_above_the_origin_of_a_move_is_not_taken_below_it():
    model = f"{MODEL}{GIVEN}psi.setValue(given)"
    (age,) = logged(model, 'mvFossilTipTimeUniform(psi, origin=1.8, tip="e")', 'tmrca(psi, "e")', 20)
    assert age.min() > 1.8


def test_a_noted_age_must_be_one():
    assert "must be an age" in error('readTrees(text="(a:1,b:2)[&youngest_age=old];")')


def test_ranges_taken_from_a_drawn_tree_are_not_called_frozen(capsys):
    bounds = "F ~ dnUniform(t - fossils[1].getMaxAge(), t - fossils[1].getMinAge())\nF.clamp(0)"
    (age,) = logged(f"{MODEL}fossils = psi.getFossils()\nt := tmrca(psi, clade(fossils[1]))\n{bounds}", MOVES, "t")
    assert 0.3 <= age.min() < 0.7 < age.max() <= 1.5
    assert "froze" not in capsys.readouterr().err


def test_an_ancestor_at_the_root_does_not_tune_the_root_to_a_standstill():
    model = MODEL.replace('taxon("f", age=1.0)', 'taxon("f", age=2.4)')
    moves = "mvNNI(psi), mvNodeTimeSlideUniform(psi), mvCollapseExpandFossilBranch(psi), mvRootTimeSlide(psi)"
    chain = run(f"{model}chain = mcmc(model(psi), VectorMonitors(), [{moves}])\nchain.burnin(20000, 200)")["chain"]
    assert chain.chains[0].memory.view(chain.sampler.moves[-1].proposal.tuning.cell) > 0.1


def test_automatic_moves_leave_fossil_ages_that_a_script_leaves():
    model = f'setOption("autoMoves", TRUE, save=FALSE)\n{MODEL}'
    moves = f"{SHAPE}, mvCollapseExpandFossilBranch(psi, origin)"
    age, count = logged(model, moves, 'tmrca(psi, "d"), psi.numSampledAncestors()', 50)
    assert set(age) == {0.3}
    assert len(set(count)) > 1


def test_bounds_of_a_move_narrow_a_range_or_make_one():
    moves = 'mvFossilTipTimeUniform(psi, min=1, max=1.2, tip=taxa[4]), mvTipTimeSlideUniform(psi, origin, 2, 0.5, "f")'
    narrowed, widened, other = logged(
        MODEL, f"{SHAPE}, {moves}", 'tmrca(psi, "d"), tmrca(psi, "f"), tmrca(psi, "e")', 1000
    )
    assert 1 <= narrowed[500:].min() < 1.02 < 1.18 < narrowed.max() <= 1.2
    assert 0.5 <= widened.min() < 0.6 < 1.5 < widened.max() <= 2
    assert set(other) == {0.3}


@pytest.mark.parametrize("seed", range(3))
def test_a_start_meets_constraints_and_the_bounds_on_fossils_and_clades(seed):
    model = (
        f"{TAXA}origin ~ dnUniform(1.1, 30)\n"
        f'psi ~ dnConstrainedTopology(dnFBDP(originAge=origin, {PROCESS}), [clade("a", "e"), clade("b", "d")])\n'
        't := tmrca(psi, "e")\nF ~ dnUniform(t - 1.91, t - 1.9)\nF.clamp(0)\n'
        'u := tmrca(psi, clade("a", "e"))\nG ~ dnUniform(u - 25.01, u - 25)\nG.setValue(0)'
    )
    fossil, crown = logged(model, MOVES, "t, u", 3, seed=seed)
    assert 1.9 <= fossil.min() <= fossil.max() <= 1.91
    assert 25 <= crown.min() <= crown.max() <= 25.01


def test_a_resumed_run_goes_on_as_an_unbroken_one():
    chain = f'{MODEL}chain = mcmc(model(psi), [mnFile(psi, filename="%s.trees")], [{MOVES}, mvTreeScale(psi)])\n'
    run(chain % "whole" + "chain.run(60)")
    run(chain % "parts" + 'chain.run(30, checkpointFile="state", checkpointInterval=30)')
    run(chain % "parts" + 'chain.initializeFromCheckpoint("state")\nchain.run(30)', seed=2)
    whole, parts = (value(f'readTreeTrace("{name}.trees", burnin=0).getTrees()') for name in ("whole", "parts"))
    assert whole == parts


EVENTS = f"{TAXA}psi ~ dnFBDP(originAge=3, lambda=1, mu=0.5, psi=1, rho=[1, 0.5], timeline=[1], taxa=taxa)"


@pytest.mark.parametrize(
    ("model", "move", "part"),
    [
        (MODEL, 'mvFossilTipTimeUniform(psi, tip="dd")', "no tip called 'dd'"),
        (MODEL, 'mvFossilTipTimeUniform(psi, tip="c")', "'c' is living"),
        (MODEL, "mvFossilTipTimeUniform(psi, origin, 1, 2)", "max comes first"),
        (MODEL, "mvFossilTipTimeUniform(psi, max=psi.rootAge())", "does not follow"),
        (MODEL, "mvCollapseExpandFossilBranch(psi, 2 * psi.rootAge())", "does not follow"),
        (MODEL, 'mvFossilTipTimeUniform(psi, min=1.6, max=1.9, tip="d")', "outside the range of 'd'"),
        (EVENTS, "mvFossilTipTimeUniform(psi)", "past sampling event"),
    ],
)
def test_refusals(model, move, part):
    assert part in error(f"{model}\nmcmc(model(psi), VectorMonitors(), [{move}])")


def test_collapsed_ancestors_are_named_nodes_and_expand_again():
    session = run(f"{GIVEN}knuckled <- fnCollapseSA(given)\nback <- knuckled\nback.suppressOutdegreeOneNodes(TRUE)")
    knuckled = session["knuckled"]
    assert sorted(knuckled.names) == ["a", "b", "c", "f"]
    assert {name: knuckled.ages[node] for node, name in knuckled.labels.items()} == pytest.approx(
        {"d": 0.6, "e": 2.00002}
    )
    assert value("symmetricDifference(a, b)", a=session["given"], b=session["back"]) == 0
