"""Burn-in and thinning treat the runs of a combined log alike, and its trees, states and numbers stay in step."""

from pathlib import Path

import pytest
from rev import run

from revpy.formats.ancestral_states import read_state_traces

MIXED = [(chain, step) for step in range(4) for chain in range(2)]


def write_log(path, rows, column, cell):
    lines = [f"{n}\t{chain}\t{cell.format(10 * chain + step + 1)}" for n, (chain, step) in enumerate(rows)]
    Path(path).write_text("\n".join([f"Iteration\tReplicate_ID\t{column}", *lines, ""]))


@pytest.mark.parametrize("rows", [MIXED, sorted(MIXED)], ids=["mixed", "sequential"])
@pytest.mark.parametrize(
    ("options", "ages"),
    [("burnin=0.5", [3, 13, 4, 14]), ("burnin=0, thinning=2", [1, 11, 3, 13]), ("burnin=0, offset=6", [4, 14])],
)
def test_trees(rows, options, ages):
    write_log("t.trees", rows, "psi", "(A:{0},B:{0});")
    trees = run(f'trees = readTreeTrace("t.trees", treetype="clock", {options}).getTrees()')["trees"]
    assert [tree.ages.max() for tree in trees] == ages


def test_states():
    write_log("s.log", sorted(MIXED), "end_1", "{0}")
    assert list(map(int, read_state_traces("s.log", "", print)[2].cells)) == [1, 11, 2, 12, 3, 13, 4, 14]
