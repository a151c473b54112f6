"""Look at the workspace."""

from collections.abc import Iterator, Sequence

from revpy.builtins.registry import procedure
from revpy.columns import lined_up
from revpy.errors import RevError, listing
from revpy.graph.nodes import Collection, Deterministic, Node, Stochastic, reachable
from revpy.language.display import brief
from revpy.language.functions import UserFunction
from revpy.language.interpreter import Interpreter

_PREFIXES = {"distribution": "dn", "move": "mv", "monitor": "mn", "function": "fn"}


def kind_of(node: Node) -> str:
    if isinstance(node, Stochastic):
        return "clamped" if node.clamped else "stochastic"
    if isinstance(node, Collection):
        kinds = {kind_of(element) for element in node.parents}
        return kinds.pop() if len(kinds) == 1 else "mixed" if kinds else "constant"
    return "deterministic" if isinstance(node, Deterministic) else "constant"


def _value(node: Node, width: int) -> str:
    try:
        return brief(node.value, width)
    except RevError as error:
        return f"({error.message})"


@procedure('ls(all: Bool = FALSE, filter: String = "all" {all|distribution|move|monitor|function})')
def list_workspace(interpreter: Interpreter, with_builtins: bool, family: str) -> None:
    """List the variables and the script's own functions.

    With `all`, also list the builtins; a `filter` lists just the builtins of one family.

    > x <- 2.5
    > ls()
    """
    lines: list[str] = []
    if family == "all":
        rows = [(n, kind_of(v), str(v.type), _value(v, 50)) for n, v in sorted(interpreter.workspace.items())]
        lines += map(str.rstrip, lined_up(rows))
        for name, overloads in sorted(interpreter.functions.items()):
            for function in overloads.functions:
                if isinstance(function, UserFunction) and not function.is_standard:
                    lines.append(f"{name}({', '.join(p.label for p in function.signature.parameters)})")
    if with_builtins or family != "all":
        names = interpreter.function_names()
        lines += sorted(name for name in names if name.isidentifier() and name.startswith(_PREFIXES.get(family, "")))
    interpreter.write("".join(f"{line}\n" for line in lines))


def _named(node: Node, upwards: bool) -> Iterator[str]:
    """The nearest variables with names, above or below."""

    def beside(current: Node) -> Sequence[Node]:
        return () if current.name and current is not node else current.parents if upwards else current.children

    return (found.name for found in reachable([node], beside) if found.name)


@procedure("structure|str(x: Any<node>, verbose: Bool = FALSE)")
def structure(interpreter: Interpreter, node: Node, verbose: bool) -> None:
    """Show a variable's type, value and neighbours in the graph. `verbose` shortens nothing.

    > structure(y)
    """
    most = 10**9 if verbose else 20
    facts = {"variable": node.name, "type": str(node.type), "kind": kind_of(node), "value": _value(node, 10 * most)}
    if isinstance(node, Stochastic):
        facts |= {"distribution": node.distribution.family.name, "lnProbability": brief(node.log_density())}
    if isinstance(node, Deterministic):
        facts["function"] = node.operation.name
    facts |= {"parents": listing(_named(node, True), most), "children": listing(_named(node, False), most)}
    facts["defined at"] = str(node.position or "")
    interpreter.write("".join(f"{key:<14}{value}\n" for key, value in facts.items() if value))
