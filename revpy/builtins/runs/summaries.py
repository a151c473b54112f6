"""How the moves and the swaps of an analysis fared."""

from collections.abc import Sequence

import numpy as np

from revpy.builtins.registry import procedure
from revpy.columns import lined_up
from revpy.engine import loop
from revpy.engine.analysis import Analysis
from revpy.engine.chain import Chain
from revpy.engine.replicates import Replicate
from revpy.errors import listing
from revpy.language.interpreter import Interpreter


def table(rows: Sequence[Sequence[str]], numeric: range) -> str:
    lines = lined_up(rows, numeric, " | ")
    return "\n".join(["", lines[0].rstrip(), "=" * len(lines[0]), *map(str.rstrip, lines[1:]), "\n"])


def _outcome(tried: int, accepted: int) -> tuple[str, str, str]:
    return str(tried), str(accepted), f"{accepted / max(tried, 1):.4f}"


def _moves(replicate: Replicate, chain: Chain, current_period: bool) -> str:
    rows = [("Name", "Param", "Weight", "Tried", "Accepted", "Acc. Ratio", "Parameters")]
    for built, counts in zip(replicate.sampler.moves, chain.counts):
        tried, accepted = counts[loop.PERIOD_TRIED], counts[loop.PERIOD_ACCEPTED]
        if not current_period:
            tried, accepted = tried + counts[loop.TRIED], accepted + counts[loop.ACCEPTED]
        tuning = built.proposal.tuning
        setting = f"{tuning.name} = {chain.memory.view(tuning.cell)[0]:.4g}" if tuning else ""
        variables = listing([variable.name for variable in built.variables], most=3)
        rows.append((built.move.name, variables, f"{built.move.weight:.4f}", *_outcome(tried, accepted), setting))
    return table(rows, range(2, 6))


def _swaps(replicate: Replicate) -> str:
    rows = [("Chains", "Heats", "Tried", "Accepted", "Acc. Ratio")]
    for cold, hot in np.argwhere(replicate.swaps[0]).tolist():
        heats = f"{replicate.heats[cold]:.4f}, {replicate.heats[hot]:.4f}"
        rows.append((f"{cold + 1}, {hot + 1}", heats, *_outcome(*replicate.swaps[:, cold, hot])))
    return table(rows, range(2, 5))


@procedure("MCMC.operatorSummary(currentPeriod: Bool = FALSE)")
def operator_summary(interpreter: Interpreter, analysis: Analysis, current_period: bool) -> None:
    """Print how often each move, and each swap, of the first run was tried and accepted in the last burnin() or run().

    With `currentPeriod`, the counts of a move are those since it was last tuned.

    > analysis.burnin(generations=1000, tuningInterval=100)
    > analysis.operatorSummary()
    """
    replicate = analysis.replicates[0]
    is_heated = len(replicate.chains) > 1
    for number, (chain, heat) in enumerate(zip(replicate.chains, replicate.heats), 1):
        interpreter.write(f"Chain {number}, at heat {heat:.4f}" * is_heated + _moves(replicate, chain, current_period))
    if is_heated:
        interpreter.write(_swaps(replicate))
