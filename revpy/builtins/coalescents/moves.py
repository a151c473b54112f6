"""Moves that change a species tree together with its gene trees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.coalescents.species import GeneTree
from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import CONCENTRATION, MULTIPLIER
from revpy.builtins.registry import mutator
from revpy.builtins.tree_moves.targets import Target
from revpy.engine.moves import Block, Move, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.operands import CHAIN_RNG, Bound, Scratch, Slot
from revpy.kernels.types import Ints, Kernel
from revpy.phylo.coalescent import proposals
from revpy.phylo.coalescent.species import Nodes, nodes_of
from revpy.phylo.proposals import times

_SPECIES = "speciesTree: TimeTree<stochastic>"


@mutator("Move.addGeneTreeVariable(geneTree: TimeTree<stochastic>)", live=True)
def add_gene_tree(receiver: Move, gene_tree: Node) -> Move:
    """Give one of the mvSpecies moves a gene tree to carry along. Do so before the move is appended to a vector.

    > gene_tree ~ dnMultiSpeciesCoalescent(psi, Ne=rate, taxa=specimens)
    > joint = mvSpeciesNarrow(psi)
    > joint.addGeneTreeVariable(gene_tree)
    """
    if not receiver.name.startswith("mvSpecies"):
        raise RevError(f"{receiver.name} takes no gene trees; mvSpeciesNarrow and the other mvSpecies moves do")
    return replace(receiver, added=(*receiver.added, (gene_tree, None)))


class _Gene(NamedTuple):
    nodes: Any
    homes: Ints

    def work(self) -> Scratch:
        return Scratch(self.nodes.parents.size, dtype="int64")


def _trees(context: MoveContext, node: Node) -> tuple[Target, list[_Gene]]:
    species, genes = Target(context, node), []
    if species.moving.has_ancestors:
        raise species.refusal("it may have sampled ancestors; use the ordinary tree moves")
    for gene in (Target(context, added) for added, _ in context.move.added):
        if not isinstance(gene.family, GeneTree) or gene.arguments["speciesTree"] is not context.operand(node):
            raise gene.refusal(f"it is not drawn from a multispecies coalescent in {species.variable.describe()}")
        state: Any = gene.state
        genes.append(_Gene(nodes_of(state), np.array(gene.family.homes(state, gene.arguments))))
    return species, genes


def _in_turn(calls: Sequence[Bound]) -> Bound:
    """Nested by halves, since there may be thousands of genes."""
    if len(calls) == 1:
        return calls[0]
    return Bound(proposals.in_turn, (CHAIN_RNG, _in_turn(calls[: len(calls) // 2]), _in_turn(calls[len(calls) // 2 :])))


def _proposal(calls: Sequence[Bound], writes: Sequence[Slot], step: Tuning | None = None) -> Proposal:
    whole: Any = _in_turn(calls)
    return Proposal(whole.kernel, whole.operands, Block(writes, joined=False), step)


def _stretching(species: Target, genes: Sequence[_Gene], own: Proposal) -> Proposal:
    state = species.state
    before: Any = Scratch(state.node_count)
    branches = Nodes(state.parents, state.postorder, before)
    calls = [
        Bound(proposals.note_ages, (CHAIN_RNG, species.moving, before)),
        Bound(own.kernel, own.operands),
        *(
            Bound(proposals.stretch_genes, (CHAIN_RNG, g.nodes, branches, state.times, g.homes, g.work()))
            for g in genes
        ),
    ]
    return _proposal(calls, [*own.block.slots, *(gene.nodes.ages for gene in genes)], own.tuning)


def _dating(context: MoveContext, node: Node, kernel: Kernel, step: Tuning | None = None) -> Proposal:
    species, genes = _trees(context, node)
    return _stretching(species, genes, species.dating(kernel, step=step))


@move(f"mvSpeciesNodeTimeSlideUniform({_SPECIES})")
def node_time(context: MoveContext, tree: Node) -> Proposal:
    """As mvNodeTimeSlideUniform. Coalescences in the added gene trees keep their relative places on the branches.

    > gene_tree ~ dnMultiSpeciesCoalescent(psi, Ne=rate, taxa=specimens)
    > joint = mvSpeciesNodeTimeSlideUniform(psi)
    > joint.addGeneTreeVariable(gene_tree)
    > moves.append(joint)
    """
    return _dating(context, tree, times.redraw_age)


@move(f"mvSpeciesSubtreeScale({_SPECIES})")
def subtree_scale(context: MoveContext, tree: Node) -> Proposal:
    """As mvSubtreeScale. Coalescences in the added gene trees keep their relative places on the branches.

    > gene_tree ~ dnMultiSpeciesCoalescent(psi, Ne=rate, taxa=specimens)
    > joint = mvSpeciesSubtreeScale(psi)
    > joint.addGeneTreeVariable(gene_tree)
    > moves.append(joint)
    """
    return _dating(context, tree, times.scale_subtree)


@move(f"mvSpeciesSubtreeScaleBeta({_SPECIES}, alpha: RealPos = 10.0)", target_rate=0.234)
def subtree_scale_beta(context: MoveContext, tree: Node, alpha: float) -> Proposal:
    """As mvSpeciesSubtreeScale, but a node's share p of its parent's age is drawn from a beta distribution about p.

    That is Beta(alpha p + 1, alpha (1 - p) + 1), so a larger alpha stays closer.

    > gene_tree ~ dnMultiSpeciesCoalescent(psi, Ne=rate, taxa=specimens)
    > joint = mvSpeciesSubtreeScaleBeta(psi, alpha=20)
    > joint.addGeneTreeVariable(gene_tree)
    > moves.append(joint)
    """
    return _dating(context, tree, proposals.scale_subtree_beta, Tuning("alpha", alpha, **CONCENTRATION))


@move(f"mvSpeciesTreeScale({_SPECIES}, rootAge: RealPos<stochastic> = NULL, delta: RealPos = 1.0)", target_rate=0.234)
def tree_scale(context: MoveContext, tree: Node, root_age: Node | None, delta: float) -> Proposal:
    """Multiply the ages of all splits in the species tree by exp(delta (u - 1/2)), and stretch the gene trees with it.

    The stochastic variable that the root follows is scaled whether or not it is given. A fixed root stays.

    > gene_tree ~ dnMultiSpeciesCoalescent(psi, Ne=rate, taxa=specimens)
    > joint = mvSpeciesTreeScale(psi, delta=0.2)
    > joint.addGeneTreeVariable(gene_tree)
    > moves.append(joint)
    """
    species, genes = _trees(context, tree)
    variable = species.root_variable()
    if root_age and context.lowering.member(root_age) is not variable:
        raise species.refusal(f"its root does not follow {root_age.describe()}")
    slots = [context.state(variable)] if variable else []
    operands = *(slots or [Scratch(1)]), bool(variable) or not species.root_follows
    step = Tuning("delta", delta, **MULTIPLIER)
    own = species.proposal(proposals.scale_splits, [species.state.times, *slots], *operands, step=step)
    return _stretching(species, genes, own)


@move(f"mvSpeciesNarrow({_SPECIES})")
def narrow(context: MoveContext, tree: Node) -> Proposal:
    """Exchange a species with its uncle, and regraft the lineages of the added gene trees that would no longer fit.

    No age changes.

    > gene_tree ~ dnMultiSpeciesCoalescent(psi, Ne=rate, taxa=specimens)
    > joint = mvSpeciesNarrow(psi)
    > joint.addGeneTreeVariable(gene_tree)
    > moves.append(joint)
    """
    species, genes = _trees(context, tree)
    notes = Scratch(species.state.node_count, dtype="int64"), Scratch(1)
    own = species.rearranging(proposals.exchange_species, *notes)
    calls = [Bound(proposals.regraft_genes, (CHAIN_RNG, g.nodes, g.homes, *notes, g.work(), g.work())) for g in genes]
    writes = [species.state.parents, *(gene.nodes.parents for gene in genes)]
    return _proposal([Bound(own.kernel, own.operands), *calls], writes)
