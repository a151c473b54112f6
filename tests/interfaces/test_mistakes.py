"""Common mistakes in scripts. Each message must show the file, the line and the line's text, and name the cause."""
# ruff: noqa: E501

from pathlib import Path

import pytest
from rev import RawSession, run

from revpy.errors import RevError

RUN = 'mcmc(m, [mnModel(filename="t.log")], moves).run(10)'
TREE = 'tree <- readTrees(text="((Dulmo_verra:1,Homo_sapien:1):1,Pan:2);")[1]\nx ~ dnPhyloBrownianREML(tree)\n'
FILES = {
    "data/a.nex": "#NEXUS\nbegin data; dimensions ntax=2 nchar=3; format datatype=dna;\nmatrix\nA ACG\nB AJ!\n;\nend;\n",
    "misspelt.csv": "name,size\nDulmo_vera,1.5\nHomo_sapiens,2.5\nPan,3.5\n",
    "extra.csv": "name,size\nDulmo_verra,1.5\nHomo_sapien,2.5\nPan,3.5\nGorilla,4.5\nPongo,5.5\n",
    "four.trees": "Iteration\tpsi\n" + "".join(f"{i}\t((A:1,B:1):1,C:2);\n" for i in range(4)),
    "one.tre": "((A:1,B:1):1,C:2);\n",
}

# The script, whether it stops, the line that the message points to, and what the message names.
MISTAKES = {
    "misspelt variable": ("rate <- 1\nx := rtae * 2", "error", 2, ["'rtae'", "'rate'"]),
    "misspelt function": ("x ~ dnNormla(0, 1)", "error", 1, ["'dnNormla'", "'dnNormal'"]),
    "misspelt method": ("x ~ dnNormal(0, 1)\nx.clmap(1)", "error", 2, ["'clmap'", "'clamp'"]),
    "unknown label": ("x ~ dnNormal(mean=0, stdev=1)", "error", 1, ["dnNormal", "'stdev'", "mean, sd", "mean 'sd'?"]),
    "frozen parameter": (
        f"lr ~ dnNormal(0, 1)\nr <- exp(lr)\ny ~ dnExponential(r); y.clamp(2)\nm = model(lr); moves = [mvSlide(lr)]\n{RUN}",
        "warning", 2, ["'r' froze", "variable lr", ":=", "data in y are left outside"],
    ),
    "frozen through another constant": (
        "lr ~ dnNormal(0, 1)\na[1] = exp(lr)\nr = 2 * a[1]\ny ~ dnNormal(lr, r); y.clamp(2)\nm = model(lr)",
        "warning", 2, ["'a[1]' froze", "variable lr", ":= in place of ="],
    ),
    "move on a variable that was cut off": (
        "lr ~ dnNormal(0, 1)\nr = exp(lr)\ny ~ dnExponential(r); y.clamp(2)\nmoves = [mvSlide(lr)]\nm = model(y)\n" + RUN,
        "error", 4, ["'lr' is not part", "'r' at s.Rev:2", ":="],
    ),
    "misspelt taxa": (
        TREE + 'x.clamp(readTraits("misspelt.csv", "size"))',
        "error", 3, ["'Dulmo_verra' is not in the data; did you mean 'Dulmo_vera'", "mean 'Homo_sapiens'"],
    ),
    "taxa outside the tree": (TREE + 'x.clamp(readTraits("extra.csv", "size"))', "warning", 3, ["2 taxa", "Gorilla, Pongo"]),
    "no move": (
        "mu ~ dnNormal(0, 1)\nsd ~ dnExponential(1); sd.setValue(0.25)\ny ~ dnNormal(mu, sd); y.clamp(1)\n"
        f"m = model(y); moves = [mvSlide(mu)]\n{RUN}",
        "warning", 2, ["sd = 0.25", "mvScale(sd)"],
    ),
    "move on data": (
        f"y ~ dnNormal(0, 1)\ny.clamp(3)\nmoves = [mvSlide(y)]\nm = model(y)\n{RUN}",
        "error", 3, ["mvSlide", "'y'", "clamped at s.Rev:2", "observed value cannot move"],
    ),
    "impossible data": (
        f"u ~ dnUniform(0, 1)\ny ~ dnUniform(0, u); y.clamp(3)\nm = model(y); moves = [mvSlide(u)]\n{RUN}",
        "error", 2, ["'y' = 3", "dnUniform(0, u = ", "nothing above", "All 1000 tries"],
    ),
    "a spread that can be negative": (
        "s ~ dnNormal(1, 0.1)\ny ~ dnNormal(0, s)",
        "error", 2, ["RealPos", "'sd'", "'s', which can be negative", "positive prior", "exp(s)"],
    ),
    "variable replaced in a loop": (
        "moves = VectorMoves()\nfor (i in 1:3) { r ~ dnExponential(1); moves.append(mvScale(r)) }\nm = model(r)",
        "warning", 2, ["3 passes", "replaced 'r'", "r[i]"],
    ),
    "helper replaced in a loop": (
        "a ~ dnNormal(0, 1)\nfor (i in 1:3) { t := a * i; y[i] ~ dnNormal(t, 1); y[i].clamp(i) }\nm = model(a)",
        "warning", 2, ["3 passes", "t[i]"],
    ),
    "nothing clamped": (
        f"mu ~ dnNormal(0, 1)\ny ~ dnNormal(mu, 1)\nm = model(y); moves = [mvSlide(mu)]\n{RUN}",
        "warning", 2, ["nothing is clamped", "samples the prior", "y.clamp("],
    ),
    "wrong case in a path": (
        'd <- readDiscreteCharacterData("data/A.nex")', "error", 1, ["{cwd}/data/A.nex", "folder is {cwd}", "data/a.nex"]
    ),
    "bad data file": ('d <- readDiscreteCharacterData("data/a.nex")', "error", 1, ["data/a.nex, line 5", "'J'"]),
    "open brace": ('print("a")\nfor (i in 1:3) {\nprint(i)', "error", 2, ["s.Rev:2:16", "'{{' is never closed"]),
    "burn-in in generations": (
        't = readTreeTrace("four.trees", burnin=1000)', "error", 1, ["four.trees", "4", "1000", "samples", "generations"]
    ),
    "burn-in of 1.0": ('t = readTreeTrace("four.trees", burnin=1.0)', "error", 1, ["below 1"]),
    "a vector of one tree": ('t = readTrees("one.tre")\nt.rootAge()', "error", 2, ["'t'", "vector of one", "t[1].rootAge()"]),
    "index 0": ("x <- [1, 2, 3]\nx[0]", "error", 2, ["'x'", "index 0", "from 1 to 3"]),
    "move on a variable that was then fixed": (
        "s ~ dnExponential(1); mu ~ dnNormal(0, 1); moves = [mvScale(s), mvSlide(mu)]\ns <- 2.0\n"
        f"y ~ dnNormal(mu, s); y.clamp(1); m = model(y)\n{RUN}",
        "warning", 2, ["'s' is no longer stochastic", "left out: mvScale"],
    ),
    "move never accepted": (
        "mu ~ dnNormal(0, 1); y ~ dnNormal(mu, 1); y.clamp(1)\nmoves = [mvSlide(mu, delta=1e9)]\n"
        "mcmc(model(y), VectorMonitors(), moves).run(500)",
        "warning", 2, ["mvSlide(mu) was never accepted in 500 tries", "smaller steps"],
    ),
}  # fmt: skip


def messages(script, capsys):
    """What a script reports, and whether it ran to its end."""
    try:
        RawSession(1).run(script, "s.Rev")
    except RevError as error:
        return capsys.readouterr().err + error.report(), False
    return capsys.readouterr().err, True


@pytest.mark.parametrize(("script", "kind", "line", "words"), MISTAKES.values(), ids=MISTAKES)
def test_the_message_explains_the_mistake(script, kind, line, words, capsys):
    Path("data").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    text, finished = messages(script, capsys)
    assert finished == (kind == "warning")
    message = next(part for part in text.split("\n") if part.startswith(f"s.Rev:{line}:"))
    assert f": {kind}: " in message
    assert script.split("\n")[line - 1] in text
    for word in words:
        assert word.format(cwd=Path.cwd()) in text


@pytest.mark.parametrize(
    "script",
    [
        "truth ~ dnNormal(0, 1); d <- truth + 1\nmu ~ dnNormal(0, 1); y ~ dnNormal(mu, 1); y.clamp(d)",
        "mu ~ dnNormal(0, 1); start <- mu; mu.setValue(start); y ~ dnNormal(mu, 1); y.clamp(1)",
        "for (i in 1:3) { mu ~ dnNormal(0, 1); y ~ dnNormal(mu, 1); y.clamp(i); m = model(y) }",
        "mu ~ dnNormal(0, 1); s <- exp(mu); s <- 2.0; y ~ dnNormal(mu, s); y.clamp(1)",
        "mu ~ dnNormal(0, 1); for (i in 1:3) { y[i] ~ dnNormal(mu, 1); y[i].clamp(i) }",
    ],
    ids=["simulated data", "a starting value", "a model in each pass", "assigned again", "elements"],
)
def test_sound_scripts_get_no_warning(script, capsys):
    text, finished = messages(f"{script}\nmcmc(model(mu), VectorMonitors(), [mvSlide(mu)]).run(500)", capsys)
    assert finished
    assert "warning" not in text


OBSERVED = "m ~ dnNormal(0, 1); y ~ dnNormal(m, 1)\n"
SAMPLED = "\nmcmc(first, VectorMonitors(), [mvSlide(m)])"


def test_data_that_came_after_the_model(capsys):
    run(f"{OBSERVED}y.clamp(1); first = model(m); y.clamp(2){SAMPLED}")
    assert "keeps the earlier data" in capsys.readouterr().err


def test_several_models_may_be_built_before_any_is_run(capsys):
    run(f"{OBSERVED}y.clamp(1); first = model(m); y.clamp(2); second = model(m); y.unclamp(); model(m){SAMPLED}")
    assert "warning" not in capsys.readouterr().err


def test_adding_in_place_freezes_a_random_value(capsys):
    run("m ~ dnNormal(0, 1); total <- 0; total += m; y ~ dnNormal(total, 1); y.clamp(1); model(m)")
    assert "'total' froze the value" in capsys.readouterr().err


def test_a_move_stays_if_its_variable_was_fixed_only_after_model(capsys):
    script = "s ~ dnExponential(1); y ~ dnNormal(0, s); y.clamp(1); moves = [mvScale(s)]; m = model(y); s <- 2.0"
    text, finished = messages(f"{script}\nmcmc(m, VectorMonitors(), moves).run(10)", capsys)
    assert finished
    assert "warning" not in text
