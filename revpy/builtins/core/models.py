"""model() and its methods."""

from revpy.builtins.core.diagnoses import about_model
from revpy.builtins.registry import mutator, procedure
from revpy.errors import RevError
from revpy.formats.text import open_for_writing
from revpy.graph.dot import to_dot
from revpy.graph.model import Model
from revpy.graph.nodes import Collection, Node, Stochastic, ancestors
from revpy.graph.types import declare_class, declare_type
from revpy.language.display import brief
from revpy.language.interpreter import Interpreter

declare_class(Model, declare_type("Model"))


def show_value(node: Node) -> str:
    return brief(node.value)


@procedure("model(x: Any<node>, ...: Any<node>) -> Model")
def model(interpreter: Interpreter, first: Node, others: list[Node]) -> Model:
    """A copy of all the variables that are connected to the given ones, to be analysed by mcmc().

    > mymodel = model(mu)
    """
    built = Model.around([first, *others], interpreter.workspace.values())
    if not built.stochastic():
        raise RevError(f"no stochastic variable is connected to {first.describe()}, so there is no model")
    for original, _ in built.originals():
        original.__dict__.pop("unmodelled", None)
    interpreter.advise(about_model(built, interpreter.workspace.values()))
    return built


@procedure('Model.graph(file: String, verbose: Bool = FALSE, bg: String = "lavenderblush2")')
def graph(_: Interpreter, source: Model, file: str, verbose: bool, background: str) -> None:
    """Write the model's graph for Graphviz. `verbose` adds each node's type and value.

    `bg` is the colour of the background, by its name in Graphviz.

    > mymodel.graph("output/model.dot")
    """
    text = to_dot(source, background, verbose, show_value)
    with open_for_writing(file) as output:
        output.write(text)


def _ignoring(source: Model, originals: list[Node]) -> Model:
    twin = source.duplicate()
    for original in originals:
        node = twin.copy_of(original)
        if not isinstance(node, Stochastic) or not node.clamped:
            raise RevError(f"{original.describe()} is not a clamped variable of this model")
        twin.ignored |= {node}
    return twin


@mutator("Model.ignoreData(...: Any<node>)")
def ignore_data(source: Model, given: list[Node]) -> Model:
    """Leave these clamped variables, or vectors of them, out of the likelihood.

    > mymodel.ignoreData(y)
    """
    nested = ancestors(given, stop=lambda node: node not in given and not node.name.endswith("]"))
    return _ignoring(source, [node for node in nested if not isinstance(node, Collection)])


@mutator("Model.ignoreAllData()")
def ignore_all_data(source: Model) -> Model:
    """Leave out the whole likelihood, so that an analysis samples the prior.

    > mymodel.ignoreAllData()
    """
    return _ignoring(source, [o for o, node in source.originals() if isinstance(node, Stochastic) and node.clamped])
