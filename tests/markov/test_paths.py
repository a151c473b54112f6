"""Paths between given states, and their text."""

import numpy as np
import pytest
from markov.slow_markov import tree_of
from scipy.linalg import expm

from revpy.formats.history_text import HistoryText, states_text, stay_rows
from revpy.kernels.memory import call_compiled
from revpy.phylo.markov.epochs import Timeline
from revpy.phylo.markov.paths import draw_paths

CYCLE = np.array([[-1, 1, 0], [0.2, -0.5, 0.3], [2, 0, -2]])
CHAIN = np.array([[-1.0, 1, 0], [0, -3, 3], [0, 0, 0]])


@pytest.mark.parametrize(
    ("q", "time"), [(CYCLE, 1e-4), (CYCLE, 0.3), (CYCLE, 8), (CYCLE, 900), (CHAIN, 2), (CHAIN, 99)]
)
def test_times_and_changes(q, time):
    """Their means are corners of the exponentials of block matrices (Van Loan 1978)."""
    pairs, draws = np.array([(0, 0), (0, 2), (1, 1), (0, 1)]), 300 if time > 100 else 3000
    states = np.vstack([np.tile(pairs, (draws, 1)), [2, 2]])
    branches, stays = len(states) - 1, np.zeros((int(len(states) * (4 + time)), 3))
    line = Timeline(q[None], [0], [1.0], np.ones((branches, 1)), np.full(branches, time))
    count = call_compiled(draw_paths, (stays, np.random.default_rng(1), states, line, np.full(len(states), 5.0)))
    state, duration, node = stays[:count].T
    node = node.astype(int)
    assert np.bincount(node, duration) == pytest.approx(5)
    firsts, lasts = np.diff(node, prepend=-1) != 0, np.diff(node, append=-1) != 0
    assert (state[firsts] == states[node[firsts], 0]).all() and (state[lasts] == states[node[lasts], 1]).all()
    in_first = np.bincount(node, duration * (state == 0) / 5), np.diag([1 / time, 0, 0])
    for found, marked in in_first, (np.bincount(node) - 1, q - np.diag(q.diagonal())):
        whole = expm(np.block([[q, marked], [0 * q, q]]) * time)
        for place, (start, end) in enumerate(pairs):
            own, expected = found[place:-1:4], whole[start, 3 + end] / whole[start, end]
            assert abs(own.mean() - expected) < 4.5 * own.std() / draws**0.5 + 1e-3


def test_the_text_of_histories():
    tree = tree_of("(B:2,'A é':1);")
    assert tree.tip_named("B") == 1
    stays = stay_rows([[(0, 0.25), (0, 0.25), (12, 1 / 3)], [(1, 1e-7), (0, 1e-300), (1, 1.5e7)], [(0, 0.0)]])
    mixed = stays[[3, 0, 6, 1, 4, 5, 2]]
    first, second = "{12,0.333333:0,0.5}", "{1,1.5e+07:0,0:1,1e-07}"
    line = f"{first}\t{second}\t{{0,0}}\t(B:{second},'A é':{first});"
    assert HistoryText(tree, "\t", True, True).lines([stays, None, mixed]) == [line, "?\t?\t?\t?", line]
    assert HistoryText(tree, " ", True, True).lines([stays])[0].endswith(f''' "(B:{second},'A é':{first});"''')
    halfway = stay_rows([[(0, 0.1015625), (1, 2)], [(1, 2)], [(0, 0)]])
    assert HistoryText(tree, ",", False, False).lines([halfway]) == ['"{0,0.101563:1,2}","{1,2}","{0,0}"']


def test_the_text_of_states():
    states = np.array([[[0, 1], [np.nan, 0]], [[1, 1], [0, 0]]])
    assert states_text(states, ["A", "βC"], "\t") == ["A,βC\t?,A", "βC,βC\tA,A"]
    assert states_text(states, ["A", "B"], ",") == ['"A,B","?,A"', '"B,B","A,A"']
    assert states_text(states[:, :, :1], ["A", "B"], ",") == ["A,?", "B,A"]
