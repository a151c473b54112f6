"""Warnings about models that run, but are unlikely to be what the script meant."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from revpy.builtins.moves.kinds import KINDS
from revpy.engine import loop
from revpy.engine.analysis import Analysis
from revpy.engine.moves import Move, blind_spots
from revpy.engine.sampler import BuiltMove, Sampler
from revpy.errors import Position, listing
from revpy.graph.model import Model
from revpy.graph.nodes import Collection, Node, Stochastic, ancestors, reachable
from revpy.graph.types import INTEGER, fits, is_number, scalar_type
from revpy.language.display import brief

_TRIES_BEFORE_CALLING_A_MOVE_STUCK = 200
_ON_INNER_AGES = ("mvNodeTime", "mvSubtreeScale", "mvLayeredScale", "mvSpeciesNodeTime", "mvSpeciesSubtreeScale")
_ON_TOPOLOGY = ("mvNNI", "mvNarrow", "mvFNPR", "mvSpeciesNarrow")
_WILD_SHARE = 0.002  # of its proposals, which a move that learns may send far beyond the posterior


class Advice(NamedTuple):
    message: str
    position: Position | None


def about_model(model: Model, workspace: Iterable[Node]) -> Iterator[Advice]:
    yield from _frozen_values(model, workspace)
    yield from _replaced_in_loops(model)


def _frozen_values(model: Model, workspace: Iterable[Node]) -> Iterator[Advice]:
    """A distribution's parameter that was computed once from one of the model's free variables."""
    variables = [node for node in ancestors(workspace) if isinstance(node, Stochastic)]
    reported = set()
    for node in ancestors(variables):
        cut, number = node.cut, scalar_type(node.type)
        # Counts, such as a random tree's number of tips, rarely change.
        if cut is None or cut.position in reported or not is_number(number) or fits(number, INTEGER):
            continue
        sources = [s for s in ancestors(cut.sources) if isinstance(s, Stochastic) and not s.clamped]
        if names := listing(source.name for source in sources if model.copy_of(source)):
            reported.add(cut.position)
            left_out = listing(v.name for v in _dependents(node) if v.clamped and not model.copy_of(v))
            effect = f", and the data in {left_out} are left outside the model" if left_out else ""
            yield Advice(
                f"'{cut.name}' froze the value that the random variable {names} had here, so it will not follow it"
                f"{effect}; define it with := in place of {cut.operator}",
                cut.position,
            )


def _dependents(node: Node) -> Iterator[Stochastic]:
    return (found for found in reachable([node], lambda node: node.children) if isinstance(found, Stochastic))


def _replaced_in_loops(model: Model) -> Iterator[Advice]:
    for original, node in model.originals():
        if node.passes > 1 and (isinstance(node, Stochastic) or len(node.children) > 1):
            index = "[i]" if "[" not in node.name else "[j]"
            yield Advice(
                f"each of {node.passes} passes of a loop replaced '{node.name}', so the model has only the last; "
                f"give each pass its own element, as in {node.name}{index}",
                node.position,
            )
        original.__dict__.pop("passes", None)  # a loop that builds a model in each pass is sound


def without_outdated_moves(model: Model, moves: Sequence[Move]) -> tuple[list[Move], list[Advice]]:
    """A script may define a variable anew, with := or <-, after it made moves for it. Those have nothing to move."""
    kept, outdated = [], defaultdict(list)
    for move in moves:
        subject = model.copy_of(move.subjects[0]) if move.subjects else None
        if subject and not isinstance(subject, Stochastic | Collection):
            outdated[subject].append(move.name)
        else:
            kept.append(move)
    message = "'{}' is no longer stochastic after this line, so the moves made for it before are left out: {}"
    return kept, [Advice(message.format(node.name, listing(names)), node.position) for node, names in outdated.items()]


def about_analysis(sampler: Sampler, position: Position | None) -> Iterator[Advice]:
    variables = list(sampler.lowering.states)
    if not any(variable.clamped for variable in variables):
        leaves = [variable for variable in variables if not any(_dependents(variable))]
        yield Advice(
            f"nothing is clamped, so the run samples the prior; if {listing(leaf.name for leaf in leaves)} "
            f"stands for data, call {leaves[0].name}.clamp() before model()",
            leaves[0].position,
        )
    unmoved: dict[Position | None, list[Stochastic]] = defaultdict(list)
    for variable in variables:
        if variable.can_move and variable not in sampler.moved:
            unmoved[variable.position].append(variable)
    for place, group in unmoved.items():
        stuck = listing((f"{variable.name} = {brief(variable.value, 30)}" for variable in group), most=3)
        move, is_automatic = _fitting_move(group[0]), sampler.recipe.choose_more is not None
        by_chance = not group[0].chosen and is_number(scalar_type(group[0].type))
        option = ", run revpy with --auto-moves" * (by_chance and not is_automatic)
        yield Advice(f"no move changes {stuck}, so it stays there; add a move{move}{option}, or fix it with <-", place)
    scripted = {variable for built in sampler.moves if not built.move.budget for variable in built.variables}
    if sampler.recipe.moves and (found := [v for v in variables if v in sampler.moved and v not in scripted]):
        names = listing(variable.name for variable in found)
        message = f"the script has no move for {names}, so automatic moves sample it; to hold it fixed, use setValue()"
        yield Advice(message, found[0].position)
    yield from _frozen_roots(sampler)
    for message in blind_spots(sampler.lowering, [(built.proposal, built.variables) for built in sampler.moves]):
        yield Advice(message, position)


def _frozen_roots(sampler: Sampler) -> Iterator[Advice]:
    """Under a coalescent or an origin, no parameter brings the root along: the value is the state itself."""
    moves = defaultdict(list)
    for built in sampler.moves:
        for variable in built.variables:
            moves[variable].append(built.move.name)
    for variable, names in moves.items():
        is_dated = any(name.startswith(_ON_INNER_AGES) for name in names)
        spared = is_dated and all(name.startswith(_ON_INNER_AGES + _ON_TOPOLOGY) for name in names)
        if spared and sampler.lowering.operand(variable) is sampler.lowering.states[variable]:
            message = f"no move changes the age of the root of {variable.name}; add mvRootTimeScaleBactrian"
            yield Advice(message, variable.position)


def _fitting_move(variable: Stochastic) -> str:
    support = variable.distribution.support()
    if support.kind not in KINDS or (support.kind == "interval" and not is_number(variable.type)):
        return ""
    name = "mvScale" if support[:3] == ("interval", 0, math.inf) else KINDS[support.kind].move
    return f" such as {name}({variable.name})"


def starting_densities(analysis: Analysis) -> str:
    """A table of the log densities where the first run starts, summed over the elements of each vector."""
    terms: dict[tuple[bool, str, str], list[float]] = defaultdict(list)
    lowering = analysis.sampler.lowering
    for node, density in lowering.densities.items():
        key = node.clamped, node.name.partition("[")[0], node.distribution.family.name
        parts = [density, lowering.hidden[node]] if node in lowering.hidden else [density]
        terms[key].append(sum(float(analysis.chains[0].memory.view(part)) for part in parts))
    rows = [
        (f"{name}{f'[{len(values)} elements]' * (len(values) > 1)} ~ {family}{', clamped' * clamped}", sum(values))
        for (clamped, name, family), values in terms.items()
    ]
    prior, likelihood = analysis.chains[0].log_densities()
    rows += [("Prior", prior), ("Likelihood", likelihood), ("Posterior", prior + likelihood)]
    width = max(len(label) for label, _ in rows)
    return "Log probabilities at the start:\n" + "".join(f"  {label:<{width}} {x:14.6g}\n" for label, x in rows)


def describe_move(built: BuiltMove) -> str:
    return f"{built.move.name}({listing([variable.name for variable in built.variables], most=3)})"


def about_run(analysis: Analysis, position: Position | None, tuned: bool) -> Iterator[Advice]:
    """About the last burn-in or run."""
    counts = sum((chain.counts for chain in analysis.chains[1:]), analysis.chains[0].counts)
    failed = [
        describe_move(built)
        for built, row in zip(analysis.sampler.moves, counts)
        if row[loop.FAILED] > _WILD_SHARE * (row[loop.TRIED] + row[loop.PERIOD_TRIED]) * built.move.learns
    ]
    if failed:
        failures, moves = int(counts[:, loop.FAILED].sum()), listing(failed)
        yield Advice(f"{failures} proposals failed numerically and were rejected, from {moves}", position)
    stuck: dict[Position | None, list[tuple[BuiltMove, int]]] = defaultdict(list)
    accepted = counts[:, loop.ACCEPTED] + counts[:, loop.PERIOD_ACCEPTED]
    changed = {v for built, count in zip(analysis.sampler.moves, accepted) if count for v in built.variables}
    for built, row, count in zip(analysis.sampler.moves, counts, accepted):
        tried = row[loop.TRIED] + row[loop.PERIOD_TRIED]
        is_spare = built.move.budget and changed.issuperset(built.variables)  # an automatic move among several
        if tried >= _TRIES_BEFORE_CALLING_A_MOVE_STUCK and not count and not is_spare:
            stuck[built.move.position].append((built, int(tried)))
    for place, group in stuck.items():
        can_tune = group[0][0].proposal.tuning and not (tuned or group[0][0].move.learns)
        fix = "give it smaller steps, or set tuningInterval" if can_tune else "check that it suits the variable"
        moves = listing((describe_move(built) for built, _ in group), most=3)
        yield Advice(f"{moves} was never accepted in {group[0][1]} tries; {fix}", place)
