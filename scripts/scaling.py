"""CPU time of each feature on simulated data of two sizes, and of one script through each way in.

python scripts/scaling.py [TIPS ...]

The default sizes are 200 and 2,000 tips.
"""

import contextlib
import io
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does

from revpy import Session

RELAXED_CLOCK = """
psi ~ dnBDP(lambda=1, mu=0.1, rootAge=tree.rootAge(), taxa=tree.taxa()); psi.setValue(tree)
for (i in 1:(2 * n - 2)) { rates[i] ~ dnExponential(50); moves[i] = mvScale(rates[i], weight=0.005) }
moves.append(mvNarrow(psi)); moves.append(mvNodeTimeSlideUniform(psi))
sites ~ dnPhyloCTMC(psi, fnJC(4), branchRates=rates, type="DNA"); sites.clamp(dna)
"""
FEATURES = {
    "simulate a tree": "tree <- pbtree(n=n)",
    "simulate traits": "x <- fastBM(tree); s <- simMk(tree, fnJC(3), rates=rep(0.2, 2 * n - 2))",
    "simulate DNA": 'drawn ~ dnPhyloCTMC(tree, fnJC(4), branchRates=0.02, nSites=1000, type="DNA"); dna <- drawn',
    "write and read DNA": 'writeNexus("a.nex", dna); dna <- readDiscreteCharacterData("a.nex")',
    "write and read a tree": 'writeNexus("t.nex", tree); again <- readTrees("t.nex")',
    "loop over a tree": "for (i in 1:(2 * n - 2)) above[i] <- tree.nodeAge(tree.parent(i))",
    "loop over taxa": "taxa <- dna.taxa(); for (i in 1:n) ages[i] <- tmrca(tree, clade(taxa[1], taxa[i]))",
    "drop tips": "less <- tree; for (i in 1:(n / 10)) less.dropTip(taxa[i])",
    "fitMk": 'fit <- fitMk(tree, s, model="ARD")',
    "fitgammaMk": 'gamma_fit <- fitgammaMk(tree, s, model="ER")',
    "ancML": 'ancestors <- ancML(tree, x, "OU")',
    "ancBayes": "sampled <- ancBayes(tree, x)",
    "build a relaxed clock": RELAXED_CLOCK,
    "mcmc()": 'a = mcmc(model(psi), [mnModel(filename="m.log"), mnFile(psi, filename="t.log")], moves)',
    "500 samples of it": "a.run(500)",
    "readTrace": 'trace <- readTrace("m.log"); trace.summarize()',
    "readTreeTrace": 'trees = readTreeTrace("t.log", treetype="clock")',
    "mapTree": 'map <- mapTree(trees, "map.tre")',
    "mccTree": 'mcc <- mccTree(trees, "mcc.tre")',
    "consensusTree": 'majority <- consensusTree(trees, "majority.tre")',
    "500 ancestral states and maps": """
        r ~ dnExponential(1); c ~ dnPhyloCTMC(tree, fnJC(3), branchRates=r, type="Standard"); c.clamp(s)
        watch = [mnJointConditionalAncestralState(tree, c, type="Standard", filename="s.log"),
                 mnStochasticCharacterMap(c, filename="maps.log")]
        mcmc(model(c), watch, [mvScale(r)]).run(500)""",
    "ancestralStateTree": 'states <- ancestralStateTree(tree, readAncestralStateTrace("s.log"), file="s.tre")',
    "characterMapTree": """maps = readAncestralStateTrace("maps.log")
        characterMapTree(tree, maps, character_file="c.tre", posterior_file="p.tre")""",
    "plotTree": 'plotTree(fit, "fit.png")',
}
COMMANDS = [
    "summarize m.log",
    "plot trace m.log -o trace.png",
    "plot tree map.tre -o map.pdf",
    "plot tree s.tre -o s.png",
    "check clock.Rev",
    "clock.Rev",
    "< clock.Rev",
]


def in_python(session: Session, code: str) -> float:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        started = time.process_time()
        session.run(code)
        return time.process_time() - started


def in_shell(words: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(f"{sys.executable} -m revpy {words}", shell=True, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def times(tips: int, commands: list[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        session = Session(1)
        session["n"] = tips
        inputs = f'n <- {tips}; tree <- readTrees("t.nex")[1]; dna <- readDiscreteCharacterData("a.nex")'
        Path("clock.Rev").write_text("\n".join([inputs, RELAXED_CLOCK, FEATURES["mcmc()"], "a.run(500)\n"]))
        return [*(in_python(session, code) for code in FEATURES.values()), *map(in_shell, commands)]


sizes = [int(word) for word in sys.argv[1:]] or [200, 2000]
times(20, [])  # compiles
print("CPU s, by tips", *sizes, sep="\t")
for name, *row in zip([*FEATURES, *(f"revpy {words}" for words in COMMANDS)], *(times(n, COMMANDS) for n in sizes)):
    print(name, *(f"{seconds:.2f}" for seconds in row), sep="\t")
