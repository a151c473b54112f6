"""Spellings of earlier RevBayes versions, and the builtins that only RevBayes has."""

import math
import re
from pathlib import Path

import pytest
from rev import ROOT, command, error, run

from revpy.builtins.help.entries import with_groundwork
from revpy.builtins.help.reference import all_entries
from revpy.language.lacking import lacking_names
from revpy.session import Session

_TABLE = r'write("name;x\nA;1\nB;0\n", filename="t.txt"); '
_UNROOTED = 'u <- readTrees(newick_file, treetype="non-clock")[1]; '
_KNUCKLED = 'write("((A:1)F:1,(B:1,C:1):1);", filename="k.tre"); k <- readBranchLengthTrees("k.tre")[1]; '
_TUNED = "; run = mcmc(model(x), VectorMonitors(), [m]); run.burnin(100, 1000); run.operatorSummary()"
_STONES = r'write("power;likelihood\n1;-1\n1;-2\n0;-4\n0;-6\n", filename="s.txt"); '
_SAMPLE = 'mcmc(mymodel, [m], [mvSlide(mu)]).run(20, verbose=0); readTable("m.log", separator=",")'

# Each «old|new» gives two scripts, which must print the same.
SPELLINGS = [
    _TABLE + 'readDelimitedCharacterData("t.txt", stateLabels=2, «headers|header»=TRUE, separator=";").show()',
    _TABLE + 'readDataDelimitedFile("t.txt", «headers|header»=TRUE, «delimiter|separator»=";")',
    r'write("taxon,«min,max|min_age,max_age»\nA,1,2\n", filename="t.csv"); readTaxonData("t.csv")[1].getMaxAge()',
    'print(1, 2, «delimiter|separator»=";")',
    'm = mnModel(filename="m.log", «delimiter|separator»=","); ' + _SAMPLE,
    'm = mnModel(«|filename=»"m.log", separator=","); ' + _SAMPLE,
    _STONES + 'pathSampler("s.txt", "power", "likelihood", «delimiter|separator»=";").marginal()',
    '«|mymodel.ignoreAllData();» m = mnFile(mu, filename="m.log", posterior=FALSE, likelihood=FALSE); '
    'mcmc(mymodel, [m], [mvSlide(mu)]).run(20«, underPrior=TRUE|», verbose=0); readTable("m.log")',
    "append(«vector|v»=[1, 2], x=3)",
    "dbinomial(3, 0.2, «n|size»=10)",
    "rbinomial(n=3, p=0.2, «|size=»10)",
    "dnbinomial(3, «r|size»=4, p=0.2)",
    "dmultinomial([1, 2], simplex(1, 3), «n|size»=3)",
    "x ~ «dnLogExponential(2)|tnLog(dnExponential(2))»; x; x.lnProbability()",
    "x ~ «dnFossilizedBirthDeathProcess|dnFBDP»(originAge=5, lambda=1, mu=0.5, psi=0.2, rho=1, taxa=tree.taxa()); x",
    "x ~ «dnEFBDP|dnFBDP»(originAge=5, lambda=1, mu=0.5, psi=0.2, rho=1, taxa=tree.taxa()); x",
    "fnJC(«numStates|num_states»=3)",
    "fnFreeK(«transitionRates|transition_rates»=[1, 2])",
    "fnFreeSymmetricRateMatrix(«transitionRates|transition_rates»=[1, 2, 3])",
    "fnWAG(«baseFrequencies|aaFrequencies»=simplex(1:20))[1]",
    "fnFreeBinary(«transitionRates|transition_rates»=[1, 2])",
    "x ~ dnNormal(0, 1); m = mvUpDownSlide(«lambda|delta»=7); m.addVariable(x, TRUE)" + _TUNED,
    "x ~ dnWishart(4, 1, 2); m = mvSymmetricMatrixElementSlide(x, «lambda|delta»=7)" + _TUNED,
    "for (i in 1:2) x[1][i] ~ dnNormal(mu, 1); m = mvMatrixElementSlide(x, «lambda|delta»=7)" + _TUNED,
    "x ~ dnBDP(1, rootAge=3, taxa=tree.taxa()); m = mvUpDownScale(); m.addVariable(«tree|var»=x, up=TRUE)" + _TUNED,
    'dna.«addMissingTaxon|addMissingTaxa»("E"); dna.show()',
    "dna.«removeRandomSites|replaceRandomSitesByMissingData»(0.5); dna.show()",
    "simTree(«numTaxa|num_taxa»=4)",
    'fnPruneTree(tree, «pruneTaxa|prune»="A")',
    'fnPruneTree(tree, «retainTaxa|retain»=["A", "C"])',
    "tree.«nSampledAncestors|numSampledAncestors»()",
    _UNROOTED + 'u.reroot(«clade|outgroup»=clade("C"), «make_bifurcating|makeBifurcating»=TRUE); u',
    _UNROOTED + 'u.reroot(«leaf|outgroup»="C"); u',
    _UNROOTED + 'u.«makeBifurcating(clade=clade("C", "D"))|reroot(clade("C", "D"), TRUE)»; u',
    _UNROOTED + "u.«makeBifurcating()|reroot(u.getDescendantTaxa(u.child(u.getRootIndex(), 1)), TRUE)»; u",
    _KNUCKLED + "k.«makeBifurcating(fossils_only|suppressOutdegreeOneNodes(replace»=TRUE); k",
    'c <- clade("A", "B"); c.getTaxon(«node|index»=2); c.getTaxonName(«node|index»=1)',
    "tree_trace.«setBurninFrac|setBurnin»(0.5); tree_trace.getBurnin()",
    "tree_trace.getUniqueClades(«credibleTreeSetSize|minCladeProbability»=0.5)",
    "tree_trace.isTreeCovered(tree, «ci_size|credibleTreeSetSize»=0.75)",
    "tree_trace.computeEntropy(0.8, «num_taxa=4|probabilistic=FALSE»)",
    "x ~ dnEmpiricalTree(«TraceTree|trace»=tree_trace); x",
    "s <- readAncestralStateTrace(states_file); "
    "ancestralStateTree(«inputtree=tree, ancestralstatetrace_vector=s|tree, s»)",
    "annotateTree(«inputtree|tree»=tree, «TraceTree|trace»=tree_trace)",
]


@pytest.mark.parametrize("script", SPELLINGS, ids=lambda script: re.search(r"«\|?(.*?)[|»]", script)[1])
def test_old_spelling_means_the_same(script, capsys):
    printed = []
    for side in (r"\1", r"\2"):
        run(with_groundwork(re.sub(r"«(.*?)\|(.*?)»", side, script)))
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""


@pytest.mark.parametrize(
    ("call", "density"), [("dnExponential(2", math.log(2) - 2), ("dnLognormal(0, 1", -math.log(2 * math.pi) / 2)]
)
def test_calibration_by_a_negative_offset(call, density):
    session = run(
        f"age ~ dnUniform(2, 9); age.setValue(4); fossil ~ {call}, offset=-age); fossil.clamp(-3)\n"
        f"score <- fossil.lnProbability(); x ~ {call}, offset=1); kinds <- [type(fossil), type(x)]"
    )
    assert session["score"] == pytest.approx(density)
    assert session["kinds"] == ["Real", "RealPos"]


def test_find_in_a_vector():
    assert run("x <- [5, 7, 7]; i <- x.find(7)")["i"] == 2
    assert "no such element" in error("x <- [5, 7, 7]; x.find(9)")


def test_num_taxa_must_be_that_of_the_trees():
    assert "these trees have 4 tips" in error(with_groundwork("tree_trace.computeEntropy(0.95, num_taxa=5)"))


def test_spellings_that_hold_for_every_builtin():
    entries = [entry for entries in all_entries(Session().interpreter).values() for entry in entries]
    labels = [(entry, {label for parameter in entry.parameters for label in parameter.labels}) for entry in entries]
    assert [entry.name for entry, own in labels if len(own & {"separator", "delimiter"}) == 1] == []
    assert [entry.name for entry, own in labels if entry.name.startswith("mv") and "tuneTarget" not in own] == []


def test_no_builtin_is_listed_as_lacking():
    interpreter = Session().interpreter
    present = {*interpreter.function_names(), *(f".{name}" for name in interpreter.library.method_names())}
    assert not present & {name.rstrip("*") for name in lacking_names()}, "run scripts/write_reference.py"


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ('readAtlas("atlas.txt")', "readAtlas"),
        ("?readAtlas", "readAtlas"),
        ("x ~ dnGilbertGraph(3, 0.5)", "dnGilbertGraph"),
        ("rGilbertGraph(1, 3, 0.5)", "rGilbertGraph"),
        ("x := fnCoala(1)", "fnCoala"),
        ("tree.getPSSP(dna)", ".getPSSP"),
    ],
)
def test_lacking_builtin_is_not_called_a_typo(script, name):
    assert error(with_groundwork(script)) == f"RevBayes has {name}(), which revpy does not have yet"


def test_builtin_that_revbayes_dropped():
    assert error("x ~ dnFBDRMatrix()") == "RevBayes had dnFBDRMatrix() before version 1.4; revpy does not have it"


def test_typo_is_still_called_one():
    assert error("dnNormla(0, 1)") == "there is no function 'dnNormla'; did you mean 'dnNormal'?"


def test_check_names_what_is_lacking_after_the_analysis():
    script = with_groundwork('analysis.run(10)\nreadTrace("output/model.log")\nreadAtlas("atlas.txt")')
    Path("s.Rev").write_text(script)
    assert "RevBayes has readAtlas(), which revpy does not have yet" in command("check", "s.Rev").stderr


def test_what_the_manual_calls_missing_is_missing():
    page = (ROOT / "docs" / "compatibility.md").read_text(encoding="utf-8")
    section = page.partition("## What is not")[2].partition("\n## ")[0]
    named = re.findall(r"`(\w+)`", "".join(line for line in section.splitlines() if line.startswith("|")))
    assert named
    assert set(named) <= set(lacking_names())
