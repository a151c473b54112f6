"""posteriorPredictiveSimulation()."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import revpy.builtins.tables.traces
import revpy.builtins.trees.ancestors  # noqa: F401 (these declare the types of the traces)
from revpy.builtins.prediction.data_files import data_folder, data_folders, suffix_of, texts_of
from revpy.builtins.prediction.replicas import Replicator
from revpy.builtins.prediction.samples import Samples
from revpy.builtins.registry import procedure
from revpy.builtins.runs.mcmc import checked_recipe, skipped, team_of
from revpy.engine import outputs
from revpy.errors import RevError, listing
from revpy.formats.text import expanded, open_for_writing
from revpy.formats.traces import TextTrace
from revpy.graph.model import Model
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.types import Rng
from revpy.language.interpreter import Interpreter


@dataclass(frozen=True)
class Simulation:
    replicator: Replicator
    samples: Samples
    directory: Path

    def __str__(self) -> str:
        return f"posterior predictive simulation from {self.samples.first.path}"

    def paths(self, count: int) -> list[Path]:
        names = [node.name + suffix_of(node.value) for node in self.replicator.data]
        return [data_folder(self.directory, number + 1) / name for number in range(count) for name in names]

    def write(self, rng: Rng, row: int, number: int) -> None:
        parameters = self.samples.values(row)
        try:
            drawn = self.replicator.draw(rng, parameters)
        except RevError as error:
            raise RevError(f"with the sample at {self.samples.place(row)}: {error.message}", error.position) from None
        for node, value in drawn.items():
            for suffix, text in texts_of(value).items():
                path = data_folder(self.directory, number) / f"{node.name}{suffix}"
                with outputs.naming_failures(path), open_for_writing(path) as file:
                    file.write(text)


declare_class(Simulation, declare_type("PosteriorPredictiveSimulation"))


@procedure(
    "posteriorPredictiveSimulation(model: Model, directory: String, trace: ModelTrace[]"
    ", ancestralStateTrace: Any = NULL) -> PosteriorPredictiveSimulation"
)
def simulation(
    interpreter: Interpreter, model: Model, directory: str, traces: list[TextTrace], states: Any
) -> Simulation:
    """Simulates the clamped variables of a model anew, once for each sample of the trace after its burn-in.

    Data set i goes into directory/posterior_predictive_sim_i, in files named after the variables. A character matrix
    has the size, the missing cells and the `coding` of the observed one. The trace must have every free variable that
    the data directly depend on, and nothing that the model lacks. `ancestralStateTrace` is refused.

    > pps = posteriorPredictiveSimulation(mymodel, "output/sims", samples)
    """
    if states is not None:
        raise RevError("trees cannot be simulated for given tip states; leave out 'ancestralStateTrace'")
    if not directory:
        raise RevError("'directory' must not be empty")
    replicator = Replicator(checked_recipe(model, [], None).model)
    names = [node.name for node in replicator.data]
    for node in replicator.data:
        if not node.name or names.count(node.name) > 1:
            raise RevError("this clamped variable has no name of its own to give to a file", node.position)
    if feeding := listing(node.name for node in replicator.feeding_data()):
        advice = "to hold a variable at its value, define it with <- in place of clamping it"
        interpreter.warn(f"other data will follow the simulated values of {feeding}; {advice}", interpreter.position)
    return Simulation(replicator, Samples(traces, model, replicator.parameters), expanded(directory))


def _set_aside(interpreter: Interpreter, simulation: Simulation, count: int) -> None:
    """Scripts count the folders, so none of an earlier, longer simulation may stay."""
    directory = simulation.directory
    earlier = [folder for number, folder in data_folders(directory).items() if number > count]
    if interpreter.options["keepPrevious"]:
        earlier += filter(Path.is_file, simulation.paths(count))
    for path in earlier:
        target = directory / outputs.PREVIOUS / path.relative_to(directory)
        with outputs.naming_failures(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir():
                shutil.rmtree(target)
            path.replace(target)
    if earlier:
        interpreter.notify(f"Moved the earlier data sets to {directory / outputs.PREVIOUS}/")


@procedure("PosteriorPredictiveSimulation.run(thinning: Natural = 1)")
def run(interpreter: Interpreter, simulation: Simulation, thinning: int) -> None:
    """Simulate and write a data set for one sample in every `thinning`.

    > pps = posteriorPredictiveSimulation(mymodel, "output/sims", samples)
    > pps.run(thinning=10)
    """
    if thinning < 1:
        raise RevError("thinning must be at least 1")
    rows, directory = simulation.samples.rows(thinning), simulation.directory
    if skipped(directory, *simulation.paths(len(rows))):
        return
    rng = interpreter.rng.spawn(1)[0]

    def write_all() -> None:
        outputs.check_writable(simulation.paths(1))
        simulation.samples.values(rows[0])  # a trace that does not suit must not cost the earlier results
        _set_aside(interpreter, simulation, len(rows))
        for number, row in enumerate(rows, 1):
            simulation.write(rng, row, number)
        interpreter.notify(f"Wrote {len(rows):,} simulated data set{'s' * (len(rows) > 1)} to {directory}/")

    team_of(interpreter).lead(write_all)
