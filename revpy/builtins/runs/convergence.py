"""The report after a run: what was written, and whether the samples can be trusted."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from revpy.builtins.monitors.columns import Columns, model_variables, score_columns, variable_columns
from revpy.engine.analysis import Analysis
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Monitor
from revpy.engine.watching import Watch
from revpy.errors import Position, listing
from revpy.graph.nodes import Node
from revpy.kernels.operands import size_of
from revpy.kernels.types import IntMatrix, Ints, Matrix
from revpy.language.interpreter import Interpreter
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.trace_statistics import effective_size, split_r_hat

_BURNIN = 0.25
_LEAST_ESS, _MOST_R_HAT, _MOST_SPLIT_GAP = 200, 1.05, 0.1
_FEWEST_SAMPLES = 20
_MOST_VARIABLES, _MOST_NUMBERS, _MOST_ROWS, _MOST_TREES = 1000, 1 << 21, 1 << 14, 500


def _place_in_checkpoints(group: Columns) -> list[Any]:
    """A checkpoint holds the rows without their names, so this order is part of its format."""
    parts = re.split(r"\[(\d+)\]", "".join(group.names[:1]).lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


class Vitals(Watch):
    """The likelihood, the prior, the free numbers (or an even selection of them) and the topologies."""

    def __init__(self, lowering: Lowering, interval: int) -> None:
        variables = list(model_variables(lowering, stochastic_only=True))
        chosen = variables[:: math.ceil(len(variables) / _MOST_VARIABLES) or 1]
        columns: list[Columns] = score_columns(lowering, (False, True, True), 7)
        columns += sorted(variable_columns(lowering, chosen, 7), key=_place_in_checkpoints)
        numeric = [group for group in columns if not (group.text or group.block)]
        self.names = [name for group in numeric for name in group.names]
        operands = [lowering.operand(node) for node in lowering.states]
        self.trees = [(node.name, tree) for node, tree in zip(lowering.states, operands) if isinstance(tree, LiveTree)]
        operands = [*(o for group in numeric for o in group.operands), *(tree.parents for _, tree in self.trees)]
        most = min(_MOST_ROWS, max(8 * _LEAST_ESS, _MOST_NUMBERS // sum(map(size_of, operands))))
        super().__init__(operands, interval, most)


def convergence_monitor(monitors: Sequence[Monitor]) -> list[Monitor]:
    """It samples as often as the most frequent of the files, if there are any."""
    intervals = [monitor.file_interval for monitor in monitors if monitor.file_interval]

    def attach(lowering: Lowering, _: tuple[Node, ...]) -> Vitals:
        return Vitals(lowering, min(intervals))

    return [Monitor("convergence", attach)] * bool(intervals)


def _splits(parents: IntMatrix, tree: LiveTree) -> Ints:
    """Those of each row's inner branches, as the sum of a random code for each tip on one side."""
    (count, size), tips = parents.shape, tree.tip_count
    sums = np.zeros((count, size + 1), np.int64)  # the last column takes what is passed beyond the root
    sums[:, :tips] = np.random.default_rng(0).integers(1 << 63, size=tips)
    above = np.column_stack([parents[:, :-1], np.full((count, 2), size)]) + (size + 1) * np.arange(count)[:, None]
    while (above != above[:, -1:]).any():  # each pass doubles the number of levels that a sum covers
        np.add.at(sums.ravel(), above.ravel(), sums.flatten())
        above = above.take(above)
    sides = sums[:, tips : size - 1]
    codes = np.sort(sides if tree.rooted else np.minimum(sides, sums[:, size - 1 : size] - sides))
    is_first = np.ones(codes.shape, bool)
    is_first[:, 1:] = codes[:, 1:] != codes[:, :-1]
    return codes[is_first]


def _split_gaps(runs: Sequence[IntMatrix], tree: LiveTree) -> Matrix:
    """The frequencies, by run, of each split that some run has in a tenth of its trees."""
    samples = [run[:: math.ceil(len(run) / _MOST_TREES)] for run in runs]
    counts = [Counter(_splits(rows, tree).tolist()) for rows in samples]
    shares = [[own[split] / len(rows) for own, rows in zip(counts, samples)] for split in set().union(*counts)]
    return np.array([row for row in shares if max(row) >= 0.1]).reshape(-1, len(runs))


def _extreme(choose: Any, values: Sequence[float], names: Sequence[str]) -> tuple[float, str]:
    """Constant columns have NaN, and are left out."""
    found: tuple[float, str] = choose(
        ((x, n) for x, n in zip(values, names) if not math.isnan(x)), default=(math.nan, "")
    )
    return found


def _findings(vitals: Vitals, runs: list[Matrix]) -> Iterator[tuple[str, float]]:
    """Each statistic as text, and by what factor the runs would have to be longer for it to pass."""
    columns = [[np.ascontiguousarray(run[:, column]) for run in runs] for column in range(1, 1 + len(vitals.names))]
    size, name = _extreme(min, [effective_size(column) for column in columns], vitals.names)
    start = 1 + len(vitals.names)
    if name:
        is_floor = vitals.is_thinned and size > 0.5 * sum(map(len, runs))
        yield f"lowest effective sample size {'over ' * is_floor}{size:.0f} ({name})", _LEAST_ESS / size
        r_hat, name = _extreme(max, [split_r_hat(column) for column in columns], vitals.names)
        yield f"highest R-hat {r_hat:.3f} ({name})", (r_hat - 1) / (_MOST_R_HAT - 1)
    elif not any(np.diff(run[:, start:].copy().view(np.int64), axis=0).any() for run in runs):
        yield "no variable ever changed", math.inf
        return
    for name, tree in vitals.trees:
        topologies = [run[:, start : start + tree.node_count].copy().view(np.int64) for run in runs]
        start += tree.node_count
        between = "runs" if len(runs) > 1 else "the halves of the run"
        shares = _split_gaps(topologies if len(runs) > 1 else np.array_split(topologies[0], 2), tree)
        if shares.size:
            gap, spread = np.ptp(shares, axis=1).max(), shares.std(axis=1, ddof=1).mean()
            text = f"split frequencies of {name} differ between {between} by at most {gap:.3f} (mean SD {spread:.3f})"
            yield text, (gap / _MOST_SPLIT_GAP) ** 2


def report_convergence(interpreter: Interpreter, analysis: Analysis, position: Position | None, verbose: bool) -> None:
    vitals = next((recording for recording in analysis.sampler.recordings if isinstance(recording, Vitals)), None)
    if vitals is None:
        return
    runs = [rows[int(_BURNIN * len(rows)) :] for rows in (vitals.rows(r.tag) for r in analysis.replicates)]
    lines = [f"Wrote {listing(map(str, [*analysis.logs(), *analysis.combined_logs()]), most=8)}."]
    if len(runs[0]) < _FEWEST_SAMPLES:
        problem = f"{len(vitals.rows(analysis.replicates[0].tag))} samples are too few to use; run for longer"
    else:
        findings = list(_findings(vitals, runs))
        if stuck := listing(_stuck(analysis, vitals, runs)):
            findings.append((f"{stuck} never changed", math.inf))
        lines += [f"Without the first {_BURNIN:.0%} of each run:", *(f"  {text}" for text, _ in findings)]
        problem = _verdict(analysis, findings)
    if verbose:
        interpreter.notify("\n".join(lines))
    if problem:
        interpreter.warn(problem, position)


def _stuck(analysis: Analysis, vitals: Vitals, runs: list[Matrix]) -> list[str]:
    """The continuous variables that have a move but kept one value through a run, as 0 does under mvScale."""
    free = {
        node.name
        for node in analysis.sampler.moved
        if node.distribution.support().kind == "interval" and not node.distribution.family.follows_parameters
    }
    return [
        name
        for column, name in enumerate(vitals.names, 1)
        if name in free and any(np.ptp(run[:, column]) == 0 for run in runs)
    ]


def _verdict(analysis: Analysis, findings: list[tuple[str, float]]) -> str:
    failed = [text for text, shortfall in findings if shortfall > 1]
    if not failed:
        return ""
    worst = max(shortfall for _, shortfall in findings)
    length = float(f"{analysis.generation * min(max(2, 1.5 * worst), 100):.1g}")
    steps = [f"run for about {length:,.0f} generations"] * math.isfinite(worst)
    steps += ["let revpy add better moves with --auto-moves"] * (analysis.sampler.recipe.choose_more is None)
    steps += ["check the moves with operatorSummary()"]
    return f"the analysis has not converged: {'; '.join(failed)}. Do not use these samples yet; {', or '.join(steps)}"
