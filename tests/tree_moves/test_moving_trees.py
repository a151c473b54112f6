"""What depends on a moving tree, what is written of it, and how it starts."""

import math
from pathlib import Path

import dendropy
import numpy as np
import pytest
from rev import effective_size, error, read_trace, run, z_score

from revpy.engine.lowering import realise
from revpy.formats.newick import newick
from revpy.phylo.characters import ContinuousData

MOVES_TESTED = {"mvEmpiricalTree": "test_empirical_trees_are_weighed_by_the_data"}
DISTRIBUTIONS_TESTED = {"dnEmpiricalTree": "test_empirical_trees_are_weighed_by_the_data"}

TAXA = 'for (i in 1:6) taxa[i] <- taxon("t" + i)\n'
DATED = f"{TAXA}root ~ dnUniform(2, 4)\npsi ~ dnBDP(lambda=1, mu=0.5, rootAge=root, taxa=taxa)\n"
DATING = "mvNNI(psi), mvGPR(psi), mvNodeTimeSlideUniform(psi), mvTreeScale(psi), mvSlide(root)"
UNROOTED = f"{TAXA}psi ~ dnUniformTopologyBranchLength(taxa, branchLengthDistribution=dnExponential(2))\n"
REARRANGING = "mvNNI(psi), mvSPR(psi), mvBranchLengthScale(psi, weight=2)"
LOGS = 'mnModel(filename="trace.log"), mnFile(psi, filename="psi.trees")'
TRIO = 'clade("t1", "t2", "t3")'


def sampled(model, moves, generations=30, monitors=LOGS, **options):
    script = f"{model}\nchain = mcmc(model(psi), [{monitors}], [{moves}])\nchain.run({generations}, verbose=0)"
    session = run(f'setOption("outputPrecision", 12)\n{script}', **options)
    assert not session["chain"].sampler.lowering.callbacks
    return session


def logged_trees(path="psi.trees"):
    return [line.split("\t")[-1] for line in Path(path).read_text().splitlines()[1:]]


def states(session, count):
    """The tree and the values of the variables after each further generation, as the interpreter has them."""
    chain, lowering = session["chain"].chains[0], session["chain"].sampler.lowering
    named = {node.name: node for node in lowering.model.nodes if node.name and node.random}
    for _ in range(count):
        session.run("chain.run(1, verbose=0)")
        yield {name: realise(lowering.operand(node), node.type, chain.memory.view) for name, node in named.items()}


QUERIES = [
    *("treeLength()", "rootAge()", "nodeAge(8)", "branchLength(9)", "parent(2)", "child(9, 2)", "ntips()"),
    *("nnodes()", "isInternal(7)", "numSampledAncestors()", f"isContainedInClade(5, {TRIO})"),
    *('containsClade(clade("t1", "t2"))', "nodeAge(psi.parent(3))", "nodeAge(psi.getRootIndex())"),
]
EXPRESSIONS = [
    *(f"psi.{query}" for query in QUERIES),
    *(f"tmrca(psi, {TRIO})", 'tmrca(psi, clade("t4"), stemAge=TRUE)', f"mrcaIndex(psi, {TRIO})"),
    *("fnTreeScale(root, psi).treeLength()", "treeAssembly(psi, rep(0.5, 10) * root).treeLength()"),
]


def test_queries_are_compiled_and_agree_with_the_interpreter():
    model = DATED + "\n".join(f"q{i} := {expression}" for i, expression in enumerate(EXPRESSIONS))
    monitor = f'mnFile({", ".join(f"q{i}" for i in range(len(EXPRESSIONS)))}, psi, filename="queries.log")'
    for state in states(sampled(model, DATING, monitors=monitor, check=True), 12):
        expected = run(
            "\n".join(f"q{i} <- {e}" for i, e in enumerate(EXPRESSIONS)), psi=state["psi"], root=state["root"]
        )
        for i, expression in enumerate(EXPRESSIONS):
            assert state[f"q{i}"] == pytest.approx(expected[f"q{i}"]), expression


RATES = "[[1.0, 0.3], [0.3, 2.0]]"
SPECIMENS = "[" + ", ".join(f'taxon("t{i}", "t{(i + 1) // 2}")' for i in range(1, 7)) + "]"


@pytest.mark.parametrize(("prior", "moves"), [(DATED, DATING), (UNROOTED, REARRANGING)], ids=["dated", "unrooted"])
@pytest.mark.parametrize(
    "call",
    [
        "dnPhyloBrownianREML(psi, 0.7, nSites=2)",
        "dnPhyloBrownianMVN(psi, 0.7, siteRates=[1.0, 2.0], rootStates=0.5)",
        "dnPhyloOrnsteinUhlenbeckREML(psi, alpha=0.4, theta=1, nSites=2)",
        f"dnPhyloMultivariateBrownianREML(psi, rateMatrix=matrix({RATES}))",
        f"dnPhyloBrownianMultiSampleREML(psi, withinSpeciesVariances=0.1, taxa={SPECIMENS}, nSites=2)",
    ],
    ids=lambda call: call.partition("(")[0],
)
def test_traits_follow_the_tree(prior, moves, call):
    values = np.random.default_rng(0).normal(size=(6, 2))
    values[3, 1] = math.nan
    data = ContinuousData.from_values([f"t{i}" for i in range(1, 7)], values)
    model = f"x ~ {call}\nx.clamp(data)\n"
    session = sampled(prior + model, moves, 10, data=data, check=True)
    trees = [state["psi"] for state in states(session, 6)]
    assert len({tree.child_lists for tree in trees}) > 1
    expected = [run(f"{model}l <- x.lnProbability()", psi=tree, data=data)["l"] for tree in trees]
    assert read_trace("trace.log")["Likelihood"][-6:] == pytest.approx(expected)


@pytest.mark.parametrize(
    "call",
    ["dnPhyloBrownian(psi, 0.5)", "dnPhyloOU(psi, 0.5, 0, 1)", f"dnPhyloBrownianMultiVariate(psi, matrix({RATES}))"],
)
def test_traits_at_nodes_follow_the_tree(call):
    session = sampled(f"{DATED}x ~ {call}\nx.clamp(x)", DATING, 10, check=True)
    trees = [state["psi"] for state in states(session, 3)]
    script = f"x ~ {call}\nx.clamp(data)\nl <- x.lnProbability()"
    expected = [run(script, psi=tree, data=session["x"])["l"] for tree in trees]
    assert read_trace("trace.log")["Likelihood"][-3:] == pytest.approx(expected)


@pytest.mark.parametrize(("prior", "moves"), [(DATED, DATING), (UNROOTED, REARRANGING)], ids=["dated", "unrooted"])
def test_logs_hold_the_tree(prior, moves):
    prior = prior.replace('"t" + i', '"t {%} " + i') + "for (i in 1:9) b[i] := psi.branchLength(i) * 2\n"
    monitors = (
        f'{LOGS}, mnExtNewick(psi, b, isNodeParameter=FALSE, filename="ext.trees")'
        ', mnNexus("psi.nex", psi, b, writeTaxa=TRUE)'
    )
    trees = [state["psi"] for state in states(sampled(prior, moves, 2, monitors), 10)]
    assert logged_trees()[-10:] == list(map(newick, trees))
    notes = [{i: {"b": f"{2 * length:.12g}"} for i, length in enumerate(tree.lengths[:9])} for tree in trees]
    assert logged_trees("ext.trees")[-10:] == [newick(t.same_shape(branch_annotations=n)) for t, n in zip(trees, notes)]
    nexus = dendropy.TreeList.get(path="psi.nex", schema="nexus")
    assert len(nexus) == 13
    assert [tree.length() for tree in nexus[-10:]] == pytest.approx([tree.total_length for tree in trees], abs=1e-4)
    assert nexus[0].is_rooted == trees[0].rooted


def test_the_outgroup_stays_at_the_base():
    model = UNROOTED.replace("(taxa,", '(taxa, outgroup=clade("t2"),')
    start = 'psi.setValue(readTrees(treetype="non-clock", text="((t6:1,t2:1):1,(t3:1,t4:1):1,(t5:1,t1:1):1);")[1])'
    for state in states(sampled(model + start, REARRANGING), 20):
        assert state["psi"].parents[state["psi"].tip_named("t2")] == state["psi"].root


@pytest.mark.parametrize("kind", ["mcmc({})", 'mcmcmc({}, nchains=3, swapInterval=2, nruns=2, combine="mixed")'])
def test_a_checkpoint_goes_on_as_if_never_interrupted(kind):
    analysis = kind.format(f'model(psi), [{LOGS}, mnNexus("psi.nex", psi)], [{DATING}]')
    setup, files = f"{DATED}chain = {analysis}\n", ["trace.log", "psi.trees", "psi.nex"]
    run(f"{setup}chain.run(40, tuningInterval=10)")
    whole = [Path(name).read_text() for name in files]
    run(f'{setup}chain.run(20, tuningInterval=10, checkpointFile="state")\nchain.run(5)')
    run(f'{setup}chain.initializeFromCheckpoint("state")\nchain.run(20, tuningInterval=10)', seed=2)
    assert [Path(name).read_text() for name in files] == whole


def test_heated_chains_sample_the_prior_of_a_tree():
    run(
        f'{UNROOTED}cherry := ifelse(psi.containsClade(clade("t1", "t2")), 1, 0)\nlength := psi.treeLength()\n'
        f'mcmcmc(model(psi), [mnModel(filename="trace.log", printgen=5)], [{REARRANGING}], swapInterval=5).run(20000)'
    )
    trace = read_trace("trace.log")
    assert abs(z_score(trace["cherry"], 1 / 7)) < 4
    assert abs(z_score(trace["length"], 4.5)) < 4


def test_runs_that_disagree_on_splits_are_reported(capsys):
    script = f"{UNROOTED}mcmc(model(psi), [{LOGS}], [mvBranchLengthScale(psi, 4, weight=20)MORE], nruns=2).run(2000)"
    run(script.replace("MORE", ""))
    assert "split frequencies of psi differ between runs by at most 1.000" in capsys.readouterr().err
    run(script.replace("MORE", ", mvSPR(psi, weight=9)"))
    assert "not converged" not in capsys.readouterr().err


@pytest.mark.parametrize(("option", "weighed"), [("", True), (", metropolisHastings=FALSE", False)])
def test_empirical_trees_are_weighed_by_the_data(option, weighed):
    text = "((a:9,b:9):1,c:10);((a:1,b:1):2,c:3);((c:1,b:1):1,a:2);(b:4,(c:2,a:2):2);"
    sampled(
        f'psi ~ dnEmpiricalTree(treeTrace(readTrees(text="{text}"), burnin=1))\n'
        'age := tmrca(psi, clade("a", "b"))\ny ~ dnExponential(age)\ny.clamp(0.5)',
        f"mvEmpiricalTree(psi{option})",
        6000,
    )
    trace, ages = read_trace("trace.log"), np.array([1, 2, 4])
    weights = ages * np.exp(-ages / 2) if weighed else np.ones(3)
    assert set(trace["age"]) == set(ages)
    assert trace["Prior"] == pytest.approx(-math.log(3))
    assert all(abs(z_score((trace["age"] == age) * 1.0, p)) < 4 for age, p in zip(ages, weights / weights.sum()))


def between(name, tips, lower, upper, stem="FALSE"):
    group = ", ".join(f'"t{tip}"' for tip in tips)
    return (
        f"{name}_age := tmrca(psi, clade({group}), {stem})\n"
        f"{name} ~ dnUniform({name}_age - {upper - lower}, {name}_age)\n{name}.clamp({lower})\n"
    )


FORTY = TAXA.replace("1:6", "1:40")
PRIORS = [
    "root ~ dnExponential(1)\nbase = dnBDP(lambda=1, rootAge=root, taxa=taxa)",
    "root ~ dnUniform(0, 1000)\nbase = dnUniformTimeTree(root, taxa)",
    "root ~ dnExponential(1)\nbase = dnBDSTP(originAge=root, lambda=1, mu=0, phi=0, r=1, rho=1, taxa=taxa)",
]


@pytest.mark.parametrize("prior", PRIORS, ids=["root", "uniform", "origin"])
def test_a_start_meets_many_narrow_calibrations(prior):
    bounds = {f"c{i}": (range(1, 3 * i), 7.0 * i, 7.01 * i) for i in range(1, 11)}
    bounds["stem"] = ((38, 39), 30.0, 30.1, "TRUE")
    model = f'{FORTY}{prior}\npsi ~ dnConstrainedTopology(base, constraints=[clade("t39", "t38"), clade("t1", "t3")])\n'
    model += "".join(between(name, *own) for name, own in bounds.items())
    model += 'old := tmrca(psi, clade("t35", "t36"))\nfossil ~ old - dnExponential(1)\nfossil.clamp(90)\n'
    run(f"{model}mcmc(model(psi), [{LOGS}], [mvNarrow(psi), mvSubtreeScale(psi), mvSlide(root)], nruns=3).run(1)")
    for number in 1, 2, 3:
        trace = read_trace(f"trace_run_{number}.log")
        assert np.isfinite(trace["Posterior"]).all()
        assert all(lower <= trace[f"{name}_age"][0] <= upper for name, (_, lower, upper, *_) in bounds.items())


@pytest.mark.parametrize(
    ("calibrations", "parts"),
    [
        (
            between("young", (1, 2, 3), 1, 1.5) + between("old", (1, 2), 1.7, 2),
            [
                "'old' puts the ancestor of t1, t2 at 1.7 or older",
                "'young' puts the ancestor of t1, t2, t3 at 1.5",
            ],
        ),
        (between("old", (1, 2), 5, 6), ["'old' puts the ancestor", "but 'root' puts the root at 4 or younger"]),
    ],
)
def test_calibrations_that_clash_are_named(calibrations, parts):
    message = error(f"{DATED}{calibrations}mcmc(model(psi), [{LOGS}], [{DATING}])")
    assert all(part in message for part in parts), message


def test_a_new_start_keeps_the_tips_of_the_chosen_one():
    """The chosen tree is impossible, and has its tips in another order than the draws that replace it."""
    start = 'psi.setValue(readTrees(text="(((t2:1,t6:1):1,t4:2):1,((t1:1,t5:1):1,t3:2):1);")[1])\n'
    required = 'y ~ dnBernoulli(ifelse(psi.containsClade(clade("t1", "t2")), 1.0, 0.0))\ny.clamp(1)'
    session = sampled(DATED + start + required, "mvNodeTimeSlideUniform(psi)", 1)
    (state,) = states(session, 1)
    drawn = next(node for node in session["chain"].sampler.lowering.states if node.name == "psi").value
    assert state["psi"].names != drawn.names
    assert run("same <- a.hasSameTopology(b)", a=state["psi"], b=drawn)["same"]


FOSSIL = f'{TAXA}taxa[6] <- taxon("t6", age=1.0)\n'
FBD = "lambda=1, mu=0.5, psi=0.2, rho=1, taxa=taxa"


@pytest.mark.parametrize(
    ("model", "moves", "part"),
    [
        (f"{TAXA}psi ~ dnFBDP(rootAge=3, {FBD}, Lambda=[0.5], LambdaTimeline=[1])", "mvNNI(psi)", "at a burst"),
        (f"{TAXA}psi ~ dnUniformTopology(taxa)", "mvBranchLengthScale(psi)", "has no branch lengths"),
        (DATED, "mvRateAgeProposal(psi)", "addRates()"),
        (f"{DATED}r ~ dnIID(4, dnExponential(root))", "mvRateAgeBetaShift(psi, r)", "10 branches, but 'r' has 4"),
        (DATED, "mvRootTimeSlideUniform(psi, root * 2)", "does not follow the root"),
        (f"{DATED}m = mvUpDownScale()\nm.addVariable(psi, TRUE)\nm.addVariable(root, FALSE)", "m", "the same way"),
        (DATED, "mvEmpiricalTree(psi)", "needs a tree drawn from dnEmpiricalTree"),
        (f"{DATED}m = mvAVMVN()\nm.addVariable(psi)", "m", "cannot change 'psi'"),
    ],
)
def test_unsuitable_moves_are_refused(model, moves, part):
    assert part in error(f"{model}\nmcmc(model(psi), [{LOGS}], [{moves}])")


@pytest.mark.parametrize(("model", "move"), [(DATED, "mvNodeTimeSlideUniform"), (UNROOTED, "mvBranchLengthScale")])
def test_times_that_no_move_changes_are_reported(model, move, capsys):
    run(f"{model}mcmc(model(psi), [{LOGS}], [{'mvSPR' if model is UNROOTED else 'mvFNPR'}(psi)])")
    assert move in capsys.readouterr().err


def test_the_smallest_trees_move():
    two, three = TAXA.replace("1:6", "1:2"), TAXA.replace("1:6", "1:3")
    sampled(DATED.replace(TAXA, two), f"{DATING}, mvSubtreeScale(psi), mvNarrow(psi)", check=True)
    assert np.ptp(read_trace("trace.log")["root"])
    sampled(UNROOTED.replace(TAXA, three), REARRANGING, check=True)
    assert len(set(logged_trees())) > 1


def test_a_branch_of_length_zero_can_grow():
    start = 'psi.setValue(readTrees(treetype="non-clock", text="((t6:0,t2:1):0,(t3:1,t4:1):1,(t5:1,t1:1):1);")[1])'
    (state,) = states(sampled(UNROOTED + start, "mvBranchLengthScale(psi, 5, weight=9)", 300), 1)
    assert state["psi"].lengths[:-1].min() > 1e-4


def test_a_topology_alone_counts_as_change(capsys):
    run(f"{TAXA}psi ~ dnUniformTopology(taxa)\nmcmc(model(psi), [{LOGS}], [mvSPR(psi, weight=5)]).run(2000)")
    report = capsys.readouterr().err
    assert "split frequencies of psi" in report
    assert "not converged" not in report


SERIAL = "lambda=[1, 2], mu=0.5, phi=0.4, timeline=[1.5], rho=0.5, r=1, taxa=taxa"


@pytest.mark.parametrize(
    ("taxa", "prior", "constrained"),
    [
        (TAXA, "dnBDP(lambda=1, mu=0.7, rho=0.3, rootAge=3, taxa=taxa)", False),
        (TAXA, 'dnBDP(lambda=1, mu=0.2, rho=0.5, rootAge=3, samplingStrategy="diversified", taxa=taxa)', False),
        (TAXA, "dnEBDP(lambdaRates=[0.3, 2], lambdaTimes=[1], muRates=0.5, rootAge=3, taxa=taxa)", True),
        (TAXA, "dnFBDP(originAge=3, lambda=1, mu=0.5, psi=0.3, rho=0.8, Mu=[0.7], MuTimeline=[1], taxa=taxa)", False),
        (FOSSIL, f"dnBDSTP(originAge=3, {SERIAL})", False),
        (FOSSIL, f"dnBDSTP(rootAge=3, {SERIAL})", True),
    ],
    ids=["sampled", "diversified", "episodic", "extinction", "serial from origin", "serial from root"],
)
def test_chains_agree_with_exact_draws(taxa, prior, constrained):
    pair = 'clade("t1", "t2")'
    shown = f'[psi.treeLength(), tmrca(psi, {TRIO}), tmrca(psi, clade("t6"), TRUE)]'
    exact = run(
        f"{taxa}psi ~ {prior}\nrows <- [[0.0]]\nwhile (rows.size() <= 250) {{\npsi.redraw()\n"
        f"if ({f'psi.containsClade({pair})' if constrained else 'TRUE'}) rows[rows.size() + 1] <- {shown}\n}}"
    )["rows"][1:]
    model = f"{taxa}psi ~ {f'dnConstrainedTopology({prior}, {pair})' if constrained else prior}\nshown := {shown}"
    moves = "mvNNI(psi), mvFNPR(psi), mvNodeTimeSlideUniform(psi, weight=3), mvTreeScale(psi), mvRootTimeSlide(psi)"
    sampled(model, moves, 10_000, 'mnFile(shown, filename="trace.log", printgen=5)')
    for i, draws in enumerate(np.array(exact).T, 1):
        chain = read_trace("trace.log")[f"shown[{i}]"]
        assert abs(chain.mean() - draws.mean()) < 4 * draws.std() * math.sqrt(1 / 250 + 1 / effective_size(chain))
