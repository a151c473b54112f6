"""dnPhyloCTMC on alignments and moving trees, against pruning on a log scale with SciPy's exponentials."""

import itertools
import re
from pathlib import Path

import dendropy
import numpy as np
import pytest
from markov.slow_markov import equilibrium
from rev import error, read_trace, run
from scipy import linalg, special, stats

from revpy.engine.lowering import realise
from revpy.phylo.alphabets import DNA, standard
from revpy.phylo.characters import DiscreteData


def slow_logs(tree, data, q, speed=1.0, table=None):
    """The log likelihood of each site."""
    q, table = np.array(q), data.alphabet.compatibility() if table is None else table
    below = np.ones((tree.node_count, data.cells.shape[1], len(q)))
    below[: tree.tip_count] = table[data.cells[list(map(data.row_of, tree.names))]]
    scales, matrices = np.zeros(data.cells.shape[1]), linalg.expm(speed * tree.lengths[:, None, None] * q)
    for node in tree.postorder[:-1]:
        parent = below[tree.parents[node]]
        parent *= below[node] @ matrices[node].T
        largest = parent.max(axis=1) + 1e-300
        parent /= largest[:, None]
        scales += np.log(largest)
    with np.errstate(divide="ignore"):
        return scales + np.log(below[-1] @ equilibrium(q))


def slow_mixture(tree, data, kinds, table=None):
    """Kind x site, from each kind's probability, Q and speed."""
    return np.array([np.log(weight) + slow_logs(tree, data, q, speed, table) for weight, q, speed in kinds])


def slow_total(*arguments):
    return special.logsumexp(slow_mixture(*arguments), axis=0).sum()


def newick(text):
    return f'tree <- readTrees(text="{text}", treetype="non-clock")[1]\n'


GTR = "fnGTR(simplex(1, 5, 2, 1, 7, 1), simplex(1, 2, 3, 4))"


@pytest.mark.parametrize(
    ("q", "kind"),
    [
        ("fnF81(simplex(1, 3))", "Standard"),
        (GTR, "DNA"),
        ("fnFreeK(1:30)", "NaturalNumbers"),
        ("fnLG()", "AA"),
        ("fnCodonHKY(0.2, 3, simplex(1, 2, 3, 4))", "Codon"),
    ],
)
def test_any_number_of_states_and_of_children(q, kind):
    tree = newick("((A:0.1,B:1e-7,C:0.3,D:40,E:0.2):0.1,((F:0.2):0.1,G:0):0.3,H:0.4,I:0.1,J:1e5);")
    model = f'Q <- {q}\nx ~ dnPhyloCTMC(tree, Q, siteRates=[0.2, 1.8], pInv=0.1, type="{kind}", nSites=60)\n'
    session = run(f"{tree}{model}density <- x.lnProbability()")
    kinds = [(0.45, session["Q"], 0.2 / 0.9), (0.45, session["Q"], 2), (0.1, session["Q"], 0)]
    assert session["density"] == pytest.approx(slow_total(session["tree"], session["x"], kinds), abs=1e-7)


def test_three_changes_of_a_codon_on_a_tiny_branch():
    """Its probability falls as the cube of the length, far below the rounding of an eigendecomposition."""
    Path("a.fasta").write_text(">A\nAAACCCGGGTTT\n>B\nCCCCCCGGGTTT\n")
    model = 'x ~ dnPhyloCTMC(tree, fnCodonMG94(1, simplex(1, 1, 1, 1)), branchRates=r, type="Codon")\n'
    data = 'x.clamp(readDiscreteCharacterData("a.fasta").translateCharacters("Codon"))\nd <- x.lnProbability()'
    logs = [run(f"{newick('(A:1,B:1);')}r <- {rate}\n{model}{data}")["d"] for rate in (1e-9, 1e-10)]
    assert logs[0] - logs[1] == pytest.approx(3 * np.log(10), abs=1e-6)


def test_no_rate_is_lost_on_5000_tips():
    """In one part of the tree the slow rate is better by far more than a float's range, and in another the fast."""
    tree = run("tree <- pbtree(n=5000)")["tree"]
    order, rng = [node for node in tree.postorder if node < 5000], np.random.default_rng(1)
    codes = np.zeros((5000, 6), int)
    for site, count in enumerate([0, 500, 1500, 2000, 2500, 5000]):
        codes[order[:count], site] = rng.integers(0, 4, count)
    data = DiscreteData.from_codes(tree.names, codes, DNA)
    model = f"Q <- {GTR}\nx ~ dnPhyloCTMC(tree, Q, siteRates=[0.01, 30], pInv=0.5)\nx.clamp(data)\n"
    session = run(model + "density <- x.lnProbability()", tree=tree, data=data)
    kinds = [(0.25, session["Q"], 0.02), (0.25, session["Q"], 60), (0.5, session["Q"], 0)]
    assert session["density"] == pytest.approx(slow_total(tree, data, kinds), abs=1e-6)


def test_no_state_is_lost_at_a_wide_polytomy():
    """Either end of the list of children favours the rarer state by far more than a float's range."""
    names, states = [f"t{tip}" for tip in range(1200)], np.arange(1200) // 400
    data = DiscreteData.from_codes(names, np.stack([states > 0, states < 2, *[states] * 2, states % 2], 1) * 1, DNA)
    script = newick("(" + ",".join(f"{name}:0.01" for name in names) + ");")
    script += "x ~ dnPhyloCTMC(tree, fnJC(4))\nx.clamp(data)\nd <- x.lnProbability()\nsites <- x.siteLikelihoods()"
    session = run(script, data=data)
    logs = np.log(linalg.expm(0.01 * (1 - 4 * np.eye(4)) / 3))
    expected = special.logsumexp(logs[data.cells].sum(axis=0), axis=1) - np.log(4)
    assert session["sites"] == pytest.approx(expected)
    assert session["d"] == pytest.approx(expected.sum())


UNROOTED = """tree ~ dnUniformTopologyBranchLength(taxa, branchLengthDistribution=dnExponential(4))
moves = [mvNNI(tree, weight=3), mvSPR(tree, weight=3), mvBranchLengthScale(tree, weight=3)]
"""
TIMED = """tree ~ dnBDP(lambda=2, mu=1, rootAge=1, taxa=taxa)
moves = [mvNarrow(tree, weight=3), mvFNPR(tree, weight=3), mvNodeTimeSlideUniform(tree, weight=3)]
"""
PARAMETERS = """kappa ~ dnExponential(0.3)
alpha ~ dnExponential(1)
p ~ dnBeta(2, 8)
pi ~ dnDirichlet(rep(3, 4))
w ~ dnDirichlet(rep(3, 2))
moves = append(moves, [mvScale(kappa), mvScale(alpha), mvSlide(p), mvBetaSimplex(pi), mvBetaSimplex(w)])
Q := fnHKY(kappa, pi)
gamma := fnDiscretizeGamma(alpha, alpha, 3)
for (i in 1:(tree.nnodes() - 1)) {
    if (i % 2 == 0) Qs[i] := Q else Qs[i] <- fnJC(4)
    if (i % 3 == 0) clock[i] := alpha else clock[i] <- 1.0
}
"""


def analysis(prior, model, tips, generations, monitors=""):
    taxa = f'for (i in 1:{tips}) taxa[i] <- taxon("t" + i)\n'
    logs = f'mnFile(x_copy, filename="a.log", printgen=1){monitors}'
    running = f"x_copy := p\nmcmc(model(x, kappa, alpha, p, pi, w), [{logs}], moves).run({generations})"
    return f"{taxa}{prior}{PARAMETERS}x ~ dnPhyloCTMC(tree, {model})\nx.clamp(x)\n{running}"


@pytest.mark.parametrize(
    ("prior", "model"),
    [
        (UNROOTED, "Q, siteRates=gamma, pInv=p"),
        (UNROOTED, "[Q, fnJC(4)], siteMatrices=w, siteRates=[alpha, 1], siteRatesProbs=w"),
        (UNROOTED, 'Q, pInv=0.1, observationErrorProbability=p, observationErrorFrequencies=pi, coding="variable"'),
        (TIMED, "Qs, rootFrequencies=pi, branchRates=clock"),
        (TIMED, 'fnHiddenStateRateMatrix(Q, [alpha, 1]), type="Standard"'),
    ],
    ids=["gamma", "mixture", "errors", "by branch", "eight states"],
)
def test_caches_follow_a_moving_tree(prior, model):
    run(analysis(prior, f"{model}, nSites=12", 9, 40), check=True)
    assert len(set(read_trace("a.log")["Likelihood"])) > 20


def test_caches_follow_a_tree_that_needs_scaling():
    run(analysis(UNROOTED, "Q, siteRates=gamma, pInv=p, branchRates=40, nSites=8", 400, 12), check=True)
    assert read_trace("a.log")["Likelihood"].max() < -1500


def test_cores_do_not_change_a_long_alignment():
    logs = []
    for cores in 1, 3:
        model = "Q, siteRates=gamma, branchRates=3, nSites=9000"
        session = run(f'setOption("cores", "{cores}", save=FALSE)\n' + analysis(UNROOTED, model, 14, 6))
        logs.append(Path("a.log").read_text())
    kinds = [(1 / 3, session["Q"], 3 * rate) for rate in session["gamma"]]
    assert logs[0] == logs[1]
    assert read_trace("a.log")["Likelihood"][0] == pytest.approx(slow_total(session["tree"], session["x"], kinds))


def test_histories_follow_a_moving_tree():
    monitors = ', mnJointConditionalAncestralState(tree, x, type="DNA", filename="b.log", printgen=1)'
    monitors += (
        ', mnStochasticCharacterMap(x, filename="c.log", printgen=1), mnFile(tree, filename="d.log", printgen=1)'
    )
    run(analysis(TIMED, "Q, nSites=3", 6, 30, monitors))
    states, maps, trees = ([line.split("\t") for line in Path(f"{n}.log").read_text().splitlines()] for n in "bcd")
    seen = set()
    for row, paths, logged in zip(states[1:], maps[1:], trees[1:]):
        tree, drawn = dendropy.Tree.get(data=logged[-1], schema="newick"), dict(zip(states[0], row))
        seen.add(re.sub(r":[\d.e-]+", "", logged[-1]))
        for node in tree.preorder_node_iter(lambda node: node.parent_node):
            own, parent = (int(n.annotations.get_value("index")) for n in (node, node.parent_node))
            assert drawn[f"start_{own}"] == drawn[f"end_{parent}"]
            time = sum(float(stay.split(",")[1]) for stay in paths[own][1:-1].split(":"))
            assert time == pytest.approx(node.edge_length, abs=1e-4)
            assert paths[own] in paths[-1]
    assert len(seen) > 1


FIVE = newick("((A:0.3,B:0.5):0.4,C:0.7,(D:0.9,E:0.2):0.3);")
RULES = {
    "variable": lambda counts: np.count_nonzero(counts) > 1,
    "informative": lambda counts: (counts > 1).sum() > 1,
    "noabsencesites": lambda counts: counts[1] > 0,
    "nopresencesites": lambda counts: counts[0] > 0,
    "nosingletonpresence": lambda counts: counts[1] != 1 or counts[0] == 0,
    "nosingletonabsence": lambda counts: counts[0] != 1 or counts[1] == 0,
    "nosingletons": lambda counts: counts.min() != 1,
}


@pytest.mark.parametrize(("coding", "n"), [*((name, 2) for name in RULES), ("informative", 3), ("informative", 5)])
@pytest.mark.parametrize("scored", [2, 4, 5])
def test_the_patterns_of_a_coding_have_a_total_probability_of_one(coding, n, scored):
    patterns = np.array([[*row, *[n] * (5 - scored)] for row in itertools.product(range(n), repeat=scored)])
    allowed = np.array([RULES[coding](np.bincount(row[:scored], minlength=n)) for row in patterns])
    data = DiscreteData.from_codes(list("ABCDE"), patterns.T, standard("01234"[:n]))
    model = f'x ~ dnPhyloCTMC(tree, fnF81(simplex(1:{n})), siteRates=[0.5, 2], pInv=0.2, coding="{coding}")\n'
    session = run(f"{FIVE}{model}x.clamp(data)\nd <- x.lnProbability()\nsites <- x.siteLikelihoods()", data=data)
    logs = np.array(session["sites"])
    assert (np.isnan(logs) != allowed).all()
    assert np.exp(logs[allowed]).sum() == pytest.approx(float(allowed.any()))
    assert session["d"] == pytest.approx(logs[allowed].sum())


def test_an_informative_character_is_so_however_its_ambiguous_cells_are_read():
    columns = list(itertools.combinations_with_replacement(["0", "1", "2", "01", "12", "02"], 5))
    rows = [name + " " + "".join(f"{{{cell}}}" for cell in row) for name, row in zip("ABCDE", zip(*columns))]
    head = f'#NEXUS\nbegin data; dimensions ntax=5 nchar={len(columns)}; format datatype=standard symbols="012";'
    Path("m.nex").write_text("\n".join([head, "matrix", *rows, "; end;"]))
    model = 'x ~ dnPhyloCTMC(tree, fnJC(3), branchRates=0.001, coding="informative")\n'
    logs = np.array(run(f'{FIVE}{model}x.clamp(readDiscreteCharacterData("m.nex"))\ns <- x.siteLikelihoods()')["s"])
    readings = [[np.bincount(list(map(int, read))) for read in itertools.product(*column)] for column in columns]
    assert (~np.isnan(logs)).tolist() == [all(map(RULES["informative"], each)) for each in readings]
    assert np.nanmax(logs) < 0


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('pInv=0.3, coding="variable"', -40.95886648),
        ('siteRates=[0.5, 1.5], coding="informative"', -32.44854131),
        ("observationErrorProbability=0.1, observationErrorFrequencies=simplex(5, 1, 1)", -44.97112022),
    ],
)
def test_the_numbers_of_revbayes(arguments, expected):
    rows = ["0120001", "0221001", "1101301", "2010101", "1012103", "1302111"]
    data = DiscreteData.from_codes(list("ABCDEF"), [list(map(int, row)) for row in rows], standard("012"))
    script = newick("((A:0.12,B:0.05):0.08,(C:0.3,F:0.4):0.1,(D:0.21,E:0.02):0.15);")
    script += f"x ~ dnPhyloCTMC(tree, fnF81(simplex(1, 2, 3)), {arguments})\nx.clamp(data)\nd <- x.lnProbability()"
    assert run(script, data=data)["d"] == pytest.approx(expected, abs=1e-7)


def test_observation_errors():
    model = "Q <- fnF81(simplex(1, 2, 3))\nx ~ dnPhyloCTMC(tree, Q, pInv=0.3, nSites=20000"
    model += ", observationErrorProbability=0.2, observationErrorFrequencies=simplex(7, 2, 1))\n"
    session = run(f"{newick('(A:0.3,B:0.5,C:0.1);')}{model}d <- x.lnProbability()")
    tree, data, kinds = session["tree"], session["x"], [(0.7, session["Q"], 1 / 0.7), (0.3, session["Q"], 0)]
    table = 0.8 * np.eye(3) + 0.2 * np.array([[0.7], [0.2], [0.1]])
    logs = special.logsumexp(slow_mixture(tree, data, kinds, table), axis=0)
    assert session["d"] == pytest.approx(logs.sum())
    _, firsts, counts = np.unique(data.cells, axis=1, return_index=True, return_counts=True)
    assert stats.chisquare(counts, 20000 * np.exp(logs[firsts])).pvalue > 1e-4


def test_likelihoods_and_rates_by_site():
    model = f"Qs <- [{GTR}, fnJC(4)]\n"
    model += "x ~ dnPhyloCTMC(tree, Qs, siteMatrices=simplex(1, 3), siteRates=[0.4, 1.2], pInv=0.2, nSites=400)\n"
    asked = "a <- x.siteMixtureLikelihoods()\nb <- x.siteRateLikelihoods()\n"
    session = run(f'{FIVE}{model}{asked}mean <- x.siteRates("weightedAverage")\ndrawn <- x.siteRates()')
    rates = [(0.2, 0), (0.4, 0.5), (0.4, 1.5)]
    kinds = [(w * share, q, speed) for w, speed in rates for share, q in zip([0.25, 0.75], session["Qs"])]
    expected = np.exp(slow_mixture(session["tree"], session["x"], kinds)).T
    by_rate = expected.reshape(-1, 3, 2).sum(axis=2)
    assert np.exp(session["a"]) == pytest.approx(expected)
    assert np.exp(session["b"]) == pytest.approx(by_rate)
    assert session["mean"] == pytest.approx(by_rate @ [0, 0.4, 1.2] / by_rate.sum(axis=1))
    assert set(np.round(session["drawn"], 9)) == {0, 0.4, 1.2}
    assert np.mean(session["drawn"]) == pytest.approx(np.mean(session["mean"]), abs=0.1)


@pytest.mark.parametrize("keeps_gaps", [True, False])
def test_a_new_draw_is_like_the_clamped_data(keeps_gaps):
    Path("a.fasta").write_text(">E\nAC-T?AC\n>D\nACGTAAC\n>C\nACG--AC\n>B\nACGTAAC\n>A\nACGTAAC\n")
    model = 'data <- readDiscreteCharacterData("a.fasta")\n'
    model += f"x ~ dnPhyloCTMC(tree, fnJC(4), gapMatchClamped={str(keeps_gaps).upper()})"
    session = run(f"{FIVE}{model}\nx.clamp(data)\nx.unclamp()\nx.redraw()")
    data, drawn = session["data"], session["x"]
    cells = drawn.cells[list(map(drawn.row_of, data.names))]
    assert (drawn.is_absent(cells) == data.is_absent(data.cells) * keeps_gaps).all()
    assert (cells != data.cells).sum() > 10


def test_impossible_data():
    data = DiscreteData.from_codes(list("AB"), [[0, 1, 2, 3, 0], [0, 1, 2, 3, 1]], DNA)
    script = newick("(A:0,B:0);") + "x ~ dnPhyloCTMC(tree, fnJC(4))\nx.clamp(data)\nd <- x.lnProbability()"
    assert run(script, data=data)["d"] == -np.inf


def test_too_many_states_for_informative_coding():
    assert "up to 10 states" in error(FIVE + 'x ~ dnPhyloCTMC(tree, fnJC(11), coding="informative")')


@pytest.mark.parametrize(
    "q",
    ["fnHKY(k, simplex(1, 2, 3, 4))", "fnJC(4)", "fnJC(4), rootFrequencies=simplex(1, 2, 3, 4)", "fnFreeK(1:12)"],
    ids=["reversible", "constant", "not at equilibrium", "not reversible"],
)
def test_pruning_towards_the_middle_gives_the_likelihood_of_the_logged_tree(q):
    model = f"{q}, branchRates=rates, nSites=30"
    session = run(
        f"""
        setOption("outputPrecision", 14); for (i in 1:12) taxa[i] <- taxon("t" + i)
        k ~ dnExponential(1); k.setValue(3.0); rates <- seq(0.1, 2.1, 0.1)
        tree ~ dnUniformTopologyBranchLength(taxa, branchLengthDistribution=dnExponential(2))
        x ~ dnPhyloCTMC(tree, {model}); x.clamp(x)
        moves = [mvSPR(tree), mvNNI(tree), mvBranchLengthScale(tree)]
        a = mcmc(model(tree), [mnProbability(filename="a.log")], moves, likelihoodHeat=0.1)
        """,
        check=True,
    )
    analysis, topologies = session["a"], set()
    lowering, chain = analysis.sampler.lowering, analysis.chains[0]
    tree, data = (lowering.member(session.interpreter.workspace[name]) for name in ("tree", "x"))
    for _ in range(12):
        session.run("a.burnin(10, 5)")
        tree.restore(realise(lowering.states[tree], None, chain.memory.view), True)
        topologies.add(tree.value.child_lists)
        assert chain.log_densities()[1] == pytest.approx(data.log_density(), rel=1e-11)
    assert len(topologies) > 8
