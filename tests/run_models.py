"""Small models whose posteriors are known, and ways to compare what runs wrote."""

from pathlib import Path

# A posterior of N(1.5, 0.5) for mu, beside a block move that learns as it goes.
NORMAL = """
mu ~ dnNormal(0, 1); y ~ dnNormal(mu, 1); y.clamp(3)
for (i in 1:2) z[i] ~ dnNormal(mu, 2)
block = mvAVMVN(waitBeforeLearning=50, waitBeforeUsing=200); block.addVariable(z)
moves = [mvSlide(mu, delta=20), block]
monitors = [mnModel(filename="out/t.log", printgen=3), mnFile(mu, filename="out/mu.log", printgen=7)]
"""


def results(folder="out"):
    return {
        path.name: path.read_bytes() for path in sorted(Path(folder).glob("*.*")) if path.suffix in (".log", ".out")
    }
