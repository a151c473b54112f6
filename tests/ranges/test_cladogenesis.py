"""dnPhyloCTMCClado, and dnPhyloCTMC under epochs, against sums over all events with whole matrices."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from markov.slow_markov import tips_of
from ranges.slow_ranges import across, branch_matrices, dec_events, dec_rates, likelihood, ranges_of
from rev import error, read_trace, run, value
from scipy import linalg, special, stats

DISTRIBUTIONS_TESTED = {"dnPhyloCTMCClado": "test_density"}

GAINS, LOSSES = [[0, 0.3, 0.1], [0.2, 0, 0.5], [0.4, 0.1, 0]], [[0.3, 0, 0], [0, 0.2, 0], [0, 0, 0.6]]
NEW, OLD = dec_rates(GAINS, LOSSES), dec_rates(np.transpose(GAINS) * 3, LOSSES)
EVENTS, COPIES = dec_events(3, {"s": 1, "a": 2, "j": 1}), dec_events(3, {"s": 1, "f": 1})
ROOT = np.arange(8) / 28
NEWICK = "(((A:1,B:1):1.5,(C:1.25,F:0):1.25):1.5,(D:3,E:2.5):1);"  # F is a sampled ancestor, and E a fossil tip
SETUP = f"""
tree <- readTrees(text="{NEWICK}")[1]
data = formatDiscreteCharacterData(readDiscreteCharacterData("data.nex"), "DEC")
s ~ dnExponential(1)
s.setValue(1)
end ~ dnUniform(0, 5)
end.setValue(2)
kinds ~ dnDirichlet([1, 1, 1])
kinds.setValue(simplex(1, 2, 1))
gains <- {GAINS}
for (i in 1:3) for (j in 1:3) {{
    newer[i][j] := s * gains[i][j]
    older[i][j] <- 3 * gains[j][i]
}}
new := fnDECRateMatrix(newer, {LOSSES})
old := fnDECRateMatrix(older, {LOSSES})
lossy := fnDECRateMatrix(newer, {LOSSES}, nullRange="Include")
epochs := fnEpoch([old, new, old], v(end, 0.0, 0.0), [0.5, 2, 1])
events := fnDECCladoProbs(kinds, 3, eventTypes=["s", "a", "j"])
copies := fnDECCladoProbs(simplex(1, 1), 3, eventTypes=["s", "f"])
root <- simplex(0:7)
for (i in 1:10) if (i % 2 == 1) by_branch[i] := new else by_branch[i] := old
for (i in 1:5) if (i == 5) by_node[i] := copies else by_node[i] := events
"""
EPOCHS, PLAIN = [(0.5 * OLD, 2, True), (2 * NEW, 0, True)], [(NEW, 0, True)]
CLADO = "dnPhyloCTMCClado(tree, {}, nSites=1)".format
MODELS = {
    "plain": CLADO("new, events"),
    "lossy": CLADO("lossy, events, root, branchRates=0.7"),
    "epochs": CLADO("epochs, events, root"),
    "by branch": CLADO("by_branch, by_node, root"),
    "events by epoch": CLADO("new, fnEpochCladoProbs([copies, events], v(end, 0.0))"),
    "mixed": CLADO("epochs, events, root, siteRates=[0.5, 1.5], pInv=0.2"),
    "no splits": 'dnPhyloCTMC(tree, epochs, root, siteRates=[0.5, 1.5], pInv=0.2, type="NaturalNumbers", nSites=1)',
}


def kinds_of(tree, model):
    """The probability, transition matrices, events and root frequencies of each kind of site."""
    is_split = [len(children) == 2 and tree.lengths[list(children)].all() for children in tree.child_lists]
    cubes = [EVENTS if split and model != "no splits" else None for split in is_split]
    root = np.full(8, 1 / 8) if model in ("plain", "events by epoch") else ROOT
    if model in ("mixed", "no splits"):
        still = 0.2, [np.eye(8)] * tree.root, [None] * tree.node_count, root
        return [*((0.4, branch_matrices(tree, EPOCHS, rate / 0.8), cubes, root) for rate in (0.5, 1.5)), still]
    matrices = branch_matrices(tree, {"lossy": [(0.7 * NEW, 0, False)], "epochs": EPOCHS}.get(model, PLAIN))
    if model == "by branch":
        matrices[1::2], cubes[-1] = branch_matrices(tree, [(OLD, 0, True)])[1::2], COPIES
    if model == "events by epoch":
        cubes = [COPIES if age > 2 else cube for cube, age in zip(cubes, tree.ages)]
    return [(1, matrices, cubes, root)]


def probability(tree, tips, model):
    return sum(weight * likelihood(tree, tips, *rest) for weight, *rest in kinds_of(tree, model))


@pytest.fixture(autouse=True)
def data_file():
    rows = "A 100\nB 110\nC 01?\nD 001\nE ???\nF 011"
    head = '#NEXUS\nbegin data; dimensions ntax=6 nchar=3; format datatype=standard symbols="01" missing=?;'
    Path("data.nex").write_text(f"{head}\nmatrix\n{rows}\n;\nend;\n")


def clamped(model):
    return f"{SETUP}x ~ {MODELS[model]}\nx.clamp(data)\ndensity <- x.lnProbability()\n"


@pytest.mark.parametrize("model", MODELS)
def test_density(model):
    session = run(clamped(model) + "by_site <- x.siteLikelihoods()")
    expected = np.log(probability(session["tree"], tips_of(session["tree"], session["data"]), model))
    assert [session["density"], *session["by_site"]] == pytest.approx([expected] * 2, rel=1e-11)


@pytest.mark.parametrize("largest", [2, 5])
def test_islands_that_emerge_above_the_root_at_a_node_and_between_nodes(largest):
    """Nothing enters or leaves an island before it emerges. The data are in another order than the tree."""
    cells = dict(zip("ECAFDB", ["1????", "0?100", "00011", "01000", "?0001", "00010"]))
    Path("x.tsv").write_text("".join("\t".join([name, *row]) + "\n" for name, row in cells.items()))
    rng, ends, ranges = np.random.default_rng(1), [9, 2.5, 1.1, 0], ranges_of(5, largest)
    losses, gains = np.diag(rng.random(5)), [np.pad(rng.random((n, n)), (0, 5 - n)) for n in (1, 3, 4, 5)]
    matrices = ", ".join(f"fnDECRateMatrix({g.tolist()}, {losses.tolist()}, maxRangeSize={largest})" for g in gains)
    session = run(f"""tree <- readTrees(text="{NEWICK}")[1]
    events <- fnDECCladoProbs(simplex(1, 2, 3), 5, {largest}, eventTypes=["s", "a", "j"])
    x ~ dnPhyloCTMCClado(tree, fnEpoch([{matrices}], {ends}, rep(1, 4)), events, branchRates=0.6, nSites=1)
    areas <- readDelimitedCharacterData("x.tsv", type="Standard", stateLabels="01", header=FALSE)
    x.clamp(formatDiscreteCharacterData(areas, "DEC", {len(ranges)}))
    density <- x.lnProbability()""")
    tree, cube = session["tree"], dec_events(5, {"s": 1, "a": 2, "j": 3}, largest)
    tips = [[all(c in ("?", str(r >> i & 1)) for i, c in enumerate(cells[n])) for r in ranges] for n in tree.names]
    epochs = [(dec_rates(table, losses, largest), end, True) for table, end in zip(gains, ends)]
    cubes = [cube if tree.lengths[list(children)].all() else None for children in tree.child_lists]
    root = np.full(len(ranges), 1 / len(ranges))
    expected = likelihood(tree, np.array(tips, float), branch_matrices(tree, epochs, 0.6), cubes, root)
    assert session["density"] == pytest.approx(np.log(expected), rel=1e-10)


@pytest.mark.parametrize("model", ["mixed", "no splits"])
def test_many_sites(model):
    session = run(f"{SETUP}x ~ {MODELS[model].replace('nSites=1', 'nSites=40')}\ndensity <- x.lnProbability()")
    tree, data = session["tree"], session["x"]
    expected = sum(np.log(probability(tree, tips_of(tree, data, site), model)) for site in range(40))
    assert session["density"] == pytest.approx(expected, rel=1e-11)


def test_one_matrix_in_all_epochs_changes_nothing():
    script = """tree <- pbtree(n=9)
    Qs <- [fnK80(4), fnJC(4)]
    for (i in 1:2) Es[i] <- fnEpoch([Qs[i], Qs[i]], [tree.rootAge() / 2, 0], [1, 1])
    x ~ dnPhyloCTMC(tree, Qs, siteMatrices=simplex(1, 3), pInv=0.3, nSites=50)
    y ~ dnPhyloCTMC(tree, Es, siteMatrices=simplex(1, 3), pInv=0.3)
    y.clamp(x)"""
    assert value("y.lnProbability() / x.lnProbability()", script) == pytest.approx(1, abs=1e-11)


def test_the_order_of_the_daughters_does_not_matter():
    script = """events <- fnCladogeneticProbabilityMatrix([[0, 0, 0], [1, 1, 0]], [1, 1], 2)
    x ~ dnPhyloCTMCClado(readTrees(text="((A:1,B:1):1,C:2);")[1], fnJC(2), events, nSites=30)
    y ~ dnPhyloCTMCClado(readTrees(text="(C:2,(B:1,A:1):1);")[1], fnJC(2), events)
    y.clamp(x)"""
    assert value("y.lnProbability() / x.lnProbability()", script) == pytest.approx(1, abs=1e-12)


def test_a_large_tree_does_not_underflow():
    script = """events <- fnCladogeneticProbabilityMatrix([[0, 0, 0], [1, 1, 0]], [1, 1], 2)
    x ~ dnPhyloCTMCClado(pbtree(n=1500), fnJC(2), events, branchRates=1e8, nSites=2)"""
    assert value("x.lnProbability()", script) == pytest.approx(3000 * np.log(1 / 2))


@pytest.mark.parametrize("model", list(MODELS)[2:])
def test_a_chain_keeps_its_caches_right(model):
    moves = "[mvScale(s), mvSlide(end), mvDirichletSimplex(kinds, alpha=20)]"
    session = run(f'{clamped(model)}mcmc(model(x, kinds), [mnModel("a.log", printgen=1)], {moves}).run(60)', check=True)
    trace = read_trace("a.log")
    assert trace["Likelihood"][0] == pytest.approx(session["density"], abs=1e-4)
    assert len(set(trace["Likelihood"])) > 10


@pytest.mark.parametrize("model", ["epochs", "events by epoch"])
def test_the_caches_follow_a_moving_tree(model):
    script = f"""{SETUP.replace("tree <-", "first <-")}
    tree ~ dnUniformTimeTree(rootAge=4, taxa=pbtree(n=8).taxa())
    x ~ {MODELS[model]}
    x.clamp(x)
    moves = [mvNNI(tree), mvFNPR(tree), mvNodeTimeSlideUniform(tree), mvScale(s), mvSlide(end)]
    mcmc(model(x), [mnModel(filename="a.log", printgen=1)], moves).run(100)"""
    run(script, check=True)
    assert len(set(read_trace("a.log")["Likelihood"])) > 50


@pytest.mark.parametrize(
    "arguments", ["fnEpoch([old, new, old], ends, [1, 1, 1]), events", "new, fnEpochCladoProbs(layers, ends)"]
)
def test_a_chain_keeps_epochs_in_order(arguments):
    run(f"""{SETUP}later ~ dnUniform(0, 5)
    later.setValue(1)
    ends := v(end, later, 0.0)
    layers := [events, copies, events]
    x ~ {CLADO(arguments)}
    x.clamp(data)
    mcmc(model(x), [mnModel("a.log", printgen=1)], [mvSlide(end, 4), mvSlide(later, 4)]).run(300)""")
    gaps = read_trace("a.log")["end"] - read_trace("a.log")["later"]
    assert 0 <= gaps.min() < 1


def test_fossils_become_sampled_ancestors_and_tips_again():
    script = f"""{SETUP.replace("tree <-", "first <-")}
    origin <- 6.0
    tree ~ dnFBDP(originAge=origin, lambda=0.5, mu=0.2, psi=0.5, rho=1, taxa=first.taxa())
    x ~ {MODELS["epochs"]}
    x.clamp(data)
    moves = [mvFNPR(tree), mvNodeTimeSlideUniform(tree), mvCollapseExpandFossilBranch(tree, origin)]
    mcmc(model(x), [mnFile(tree, filename="a.log", printgen=5)], moves).run(200)"""
    session, counts = run(script, check=True), set()
    for line in Path("a.log").read_text().splitlines()[1:]:
        _, _, logged, _, newick = line.split("\t")
        tree = value(f'readTrees(text="{newick}")[1]')
        counts.add(int((tree.lengths[:-1] == 0).sum()))
        expected = np.log(probability(tree, tips_of(tree, session["data"]), "epochs"))
        assert float(logged) == pytest.approx(expected, abs=2e-3)
    assert len(counts) > 1


def surviving(q, time):
    """exp(tQ) given survival, by squaring a matrix of logarithms."""
    with np.errstate(divide="ignore"):
        logs = np.log(
            sum(
                np.linalg.matrix_power((q[1:, 1:] + 9 * np.eye(7)) * time / 2**20, k) / math.factorial(k)
                for k in range(30)
            )
        )
        for _ in range(20):
            logs = special.logsumexp(logs[:, :, None] + logs, axis=1)
    return linalg.block_diag(1, special.softmax(logs, axis=1))


@pytest.mark.parametrize("gains", [[[0, 1, 0], [1, 0, 0], [0, 0, 0]], [[0, 0, 0]] * 3])
@pytest.mark.parametrize("rate", [1, 600, 3e4])
def test_ranges_that_are_cut_off_and_hardly_survive(gains, rate):
    """No number holds the survival of the third area beside that of the others."""
    script = f"""{SETUP}Q <- fnDECRateMatrix({gains}, {LOSSES})
    p <- Q.getTransitionProbabilities({rate})
    x ~ dnPhyloCTMCClado(tree, Q, copies, simplex(0, 0, 0, 1, 0, 0, 0, 0), branchRates={rate}, nSites=20)"""
    session = run(script)
    assert np.array(session["p"]) == pytest.approx(surviving(dec_rates(gains, LOSSES), rate), rel=1e-7, abs=1e-100)
    assert (session["x"].cells == 3).all()


def test_a_start_at_rates_beyond_reach_does_not_stop_a_script():
    script = f"""{SETUP}s.setValue(1e12)
    Q <- fnDECRateMatrix([[0, 1, 0], [1, 0, 0], [0, 0, 0]], {LOSSES})
    x ~ dnPhyloCTMCClado(tree, Q, events, branchRates=s)
    x.clamp(data)
    mcmc(model(x), [mnModel("a.log", printgen=1)], [mvScale(s), mvDirichletSimplex(kinds)]).run(5)"""
    run(script)
    assert np.isfinite(read_trace("a.log")["Likelihood"]).all()


def test_a_state_dependent_tree_takes_the_rates_between_ranges():
    script = f"""{SETUP}tree <- pbtree(n=5)
    x ~ dnCDBDP(tree.rootAge(), rep(0.5, 8), [9.0, 0, 0, 0, 0, 0, 0, 0], Q=new, pi=root)
    for (i in 1:8) for (j in 1:8) rates[i][j] <- abs(new[i][j])
    y ~ dnCDBDP(tree.rootAge(), rep(0.5, 8), [9.0, 0, 0, 0, 0, 0, 0, 0], Q=fnFreeK(rates, rescaled=FALSE), pi=root)
    x.clamp(tree)
    y.clamp(tree)"""
    assert value("x.lnProbability() - y.lnProbability()", script) == pytest.approx(0, abs=1e-10)


def assert_fits(counts, chances):
    """Rare outcomes are pooled."""
    counts, expected = np.ravel(counts), np.ravel(chances) * np.sum(counts) / np.sum(chances)
    assert not counts[expected < 1e-12].any()
    counts, expected = counts[expected >= 1e-12], expected[expected >= 1e-12]
    groups = np.unique(np.where(expected < 5, -1, np.arange(counts.size)), return_inverse=True)[1]
    assert groups.max() == 0 or stats.chisquare(np.bincount(groups, counts), np.bincount(groups, expected))[1] > 1e-4


@pytest.mark.parametrize("model", ["lossy", "mixed"])
def test_draws(model):
    three = 'tree <- readTrees(text="((A:1,B:1):2,C:3);")[1]\n'
    session = run(f"{SETUP}{three}x ~ {MODELS[model].replace('nSites=1', 'nSites=30000')}")
    kinds, patterns = kinds_of(session["tree"], model), itertools.product(np.eye(8), repeat=3)
    chances = [sum(w * likelihood(session["tree"], tips, *rest) for w, *rest in kinds) for tips in patterns]
    assert_fits(np.bincount([64, 8, 1] @ session["x"].cells, minlength=512), chances)


def drawn(model, monitor, samples, then=""):
    """The columns of a monitor's file, for a model that does not move."""
    script = f"free ~ dnNormal(0, 1)\nmcmc(model(x, free), [{monitor}], [mvSlide(free)]).run({samples - 1})\n"
    session = run(clamped(model) + script + then)
    names, *rows = (line.split("\t") for line in Path("a.log").read_text().splitlines())
    return session, tips_of(session["tree"], session["data"]), dict(zip(names, zip(*rows)))


@pytest.mark.parametrize("model", ["lossy", "mixed"])
def test_ancestral_states(model):
    monitor = 'mnJointConditionalAncestralState(tree, x, type="NaturalNumbers", filename="a.log", printgen=1)'
    summary = 'best <- ancestralStateTree(tree, readAncestralStateTrace("a.log"), include_start_states=TRUE, burnin=0)'
    session, tips, columns = drawn(model, monitor, 4000, summary)
    tree, states = session["tree"], {name: np.array(cells, float).astype(int) for name, cells in columns.items()}
    kinds = kinds_of(tree, model)
    for node in range(tree.root):
        chances = np.zeros((8, 8))
        for pair, (weight, matrices, *rest) in itertools.product(np.ndindex(8, 8), kinds):
            only = np.zeros((8, 8))
            only[pair] = matrices[node][pair]
            chances[pair] += weight * likelihood(tree, tips, [*matrices[:node], only, *matrices[node + 1 :]], *rest)
        assert_fits(np.bincount(8 * states[f"start_{node + 1}"] + states[f"end_{node + 1}"], minlength=64), chances)
        share = float(session["best"].node_annotations[node]["start_state_1_pp"])
        assert share == pytest.approx(chances.sum(axis=1).max() / chances.sum(), abs=0.03)
    first, second = (states[f"start_{child + 1}"] for child in tree.children(tree.root))
    assert EVENTS[states[f"end_{tree.node_count}"], first, second].all()
    assert (states[f"start_{tree.tip_named('C') + 1}"] == 6).all()  # as its sampled ancestor is


def test_the_monitor_of_internal_nodes():
    session, tips, columns = drawn("epochs", 'mnAncestralState(tree, x, "NaturalNumbers", "a.log", printgen=1)', 2000)
    assert list(columns) == ["Iteration", "7", "8", "9", "10", "11"]
    [(_, matrices, cubes, root)] = kinds_of(session["tree"], "epochs")
    chances = [likelihood(session["tree"], tips, matrices, cubes, root * only) for only in np.eye(8)]
    assert_fits(np.bincount(np.array(columns["11"], int), minlength=8), chances)


@pytest.mark.parametrize(("model", "rates"), [("epochs", [1]), ("no splits", [0.5 / 0.8, 1.5 / 0.8, 0])])
def test_character_maps(model, rates):
    """The state at an age within an epoch, on a branch that crosses from one into another."""
    monitor = 'mnStochasticCharacterMap(x, use_simmap_default=FALSE, filename="a.log", printgen=1)'
    session, tips, columns = drawn(model, monitor, 1500)
    tree = session["tree"]
    node = tree.tip_named("D")
    paths = [np.array([s.split(",") for s in cell[1:-1].split(":")], float) for cell in columns[str(node + 1)]]
    assert [path[:, 1].sum() for path in paths] == pytest.approx([3] * 1500, rel=1e-4)
    assert all(np.diff(path[:, 0]).all() for path in paths)
    for age, (q, end, _), began in [(2.3, EPOCHS[0], 3), (1.6, EPOCHS[1], 2), (0.4, EPOCHS[1], 2)]:
        chances = np.zeros(8)
        for state, (kind, rate) in itertools.product(range(1, 8), zip(kinds_of(tree, model), rates)):
            weight, matrices, *rest = kind
            before, after = (linalg.expm(rate * q * time) for time in (began - age, age - end))
            through = np.outer(before[:, state], after[state]) * (np.arange(8) > 0)
            through[1:] /= (before @ after)[1:, 1:].sum(axis=1, keepdims=True)
            matrices[node] = across(EPOCHS, 3, began, rate) @ through @ across(EPOCHS, end, 0, rate)
            chances[state] += weight * likelihood(tree, tips, matrices, *rest)
        seen = [int(path[path[:, 1].cumsum().searchsorted(3 - age), 0]) for path in paths]
        assert_fits(np.bincount(seen, minlength=8), chances)


def test_a_map_with_a_matrix_for_each_branch():
    monitor = 'mnStochasticCharacterMap(x, use_simmap_default=FALSE, filename="a.log", printgen=1)'
    session, tips, columns = drawn("by branch", monitor, 1500)
    tree = session["tree"]
    for node in map(tree.tip_named, "DE"):
        [(_, matrices, *rest)], time = kinds_of(tree, "by branch"), tree.lengths[node] / 2
        half, chances = linalg.expm((OLD if node % 2 else NEW) * time), []
        for state in range(8):
            through = np.outer(half[:, state], half[state]) * (np.arange(8) > 0)
            through[1:] /= (half @ half)[1:, 1:].sum(axis=1, keepdims=True)
            chances.append(likelihood(tree, tips, [*matrices[:node], through, *matrices[node + 1 :]], *rest))
        paths = [np.array([s.split(",") for s in cell[1:-1].split(":")], float) for cell in columns[str(node + 1)]]
        seen = [int(path[path[:, 1].cumsum().searchsorted(time), 0]) for path in paths]
        assert_fits(np.bincount(seen, minlength=8), chances)


@pytest.mark.parametrize("declared", ["RateMatrix", "RateGenerator"])
def test_functions_of_a_script_pass_on_ranges_and_epochs(declared):
    script = f"""{SETUP}function {declared} same({declared} Q) {{ return Q }}
    function RateGenerator in_turn({declared}[] Qs, RealPos age) {{ return fnEpoch(Qs, v(age, 0.0), [0.5, 2]) }}
    own := in_turn([same(old), same(new)], end)
    x ~ dnPhyloCTMCClado(tree, same(own), events, root, nSites=1)
    x.clamp(data)
    analysis = mcmc(model(x), [mnModel("a.log")], [mvScale(s), mvSlide(end), mvDirichletSimplex(kinds)])
    analysis.run(5)"""
    session = run(script, check=True)
    expected = np.log(probability(session["tree"], tips_of(session["tree"], session["data"]), "epochs"))
    assert read_trace("a.log")["Likelihood"][0] == pytest.approx(expected, abs=1e-4)
    assert not session["analysis"].sampler.lowering.callbacks


def test_epochs_may_mix_ranges_with_plain_matrices():
    found = value("fnEpoch([fnJC(8), new], [1, 0], [1, 1]).getTransitionProbabilities(1, 3, 0)", SETUP)
    assert found == pytest.approx(across([((1 - 8 * np.eye(8)) / 7, 1, False), (NEW, 0, True)], 3, 0))


@pytest.mark.parametrize(
    ("change", "form", "message"), [("a.excludeCharacter(3)", "DEC", "data have 2"), ("", "GeoSSE", 'as "DEC"')]
)
def test_ranges_that_are_numbered_otherwise_are_refused(change, form, message):
    data = f'a = readDiscreteCharacterData("data.nex")\n{change}\nx.clamp(formatDiscreteCharacterData(a, "{form}"))'
    assert message in error(f"{SETUP}x ~ {MODELS['epochs']}\n{data}")


def test_a_tip_with_the_empty_range_is_named(capsys):
    Path("data.nex").write_text(Path("data.nex").read_text().replace("D 001", "D 000"))
    assert np.isfinite(run(clamped("lossy"))["density"])
    assert "empty" not in capsys.readouterr().err
    assert run(clamped("epochs"))["density"] == -np.inf
    assert "but that of D is" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tree, fnEpoch([epochs, new], [1, 0], [1, 1]), events", "not another result"),
        ("tree, fnJC(4), events", "'cladoProbs' has 8"),
        ("tree, new, [events, events]", "5 are not tips"),
        ('readTrees(text="((A:1,B:1,C:1):1,D:2);")[1], new, events', "resolve its polytomies"),
        ('readTrees(text="(A:1,B:2,C:1);", treetype="non-clock")[1], new, events', "a node with 3 children"),
        ('readTrees(text="((A:1,B:2):1,C:1);", treetype="non-clock")[1], epochs, events', "a tree with ages"),
        ("tree, new, events, simplex(1, 0, 0, 0, 0, 0, 0, 0)", "no state that the root may have can split"),
        ("tree, new, events, storeInternalNodes=TRUE", "dnPhyloCTMCClado() does not implement"),
    ],
)
def test_mistakes(arguments, message):
    assert message in error(f"{SETUP}x ~ dnPhyloCTMCClado({arguments})\nprint(x)")
