"""Time Rev scripts in revpy and in RevBayes, core for core, on Linux.

python scripts/side_by_side.py --peer PATH_TO_RB scripts/families/*.Rev
python scripts/side_by_side.py --peer PATH_TO_RB --tutorials PATH_TO_TUTORIALS [--only 'coalescent/*']

A script runs unchanged, with its own moves and monitors, up to its first chain. That chain is then run for more and
more generations until one run takes long enough to time. The figure is CPU time a generation, without start-up and
compilation. A script that has no chain is timed whole.
"""

import argparse
import fnmatch
import json
import os
import re
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"
# The program stops itself here. Waiting for that gives its CPU time, and it goes on with the statement left for it.
TURNS = 'while (TRUE) {{ system("kill -STOP $PPID"); source("{turn}"); {call} }}'


@dataclass
class Timing:
    building: float  # Up to the first chain.
    cost: float  # A generation, or the whole script if it has no chain.


def take_turns(folder: Path, printgen: int | None) -> None:
    """Rewrite the scripts of a folder so that their chains run for as many generations as each turn says."""
    texts = {path: path.read_text("latin-1") for path in folder.rglob("*") if path.suffix.lower() == ".rev"}
    analysis = re.compile(r"(\w+)\s*(?:=|<-)\s*(mcmc|mcmcmc|powerPosterior)\s*\(")
    kinds = {name: kind for text in texts.values() for name, kind in analysis.findall(text)}
    for path, text in texts.items():
        text = re.sub(r"(?m)^\s*#.*$", "", text)
        for name, kind in (kinds | dict(analysis.findall(text))).items():
            # Stepping stones cannot be run twice, but their burn-in is the same chain.
            method = "burnin" if kind == "powerPosterior" else "run"
            call = f"{name}.{method}(generations=turn_generations, tuningInterval=100)"
            text = re.sub(rf"\b{name}\.burnin{ARGUMENTS}", "turn_generations <- 1", text)
            text = re.sub(rf"\b{name}\.run{ARGUMENTS}", TURNS.format(turn=folder / "turn.Rev", call=call), text)
        if printgen:
            text = re.sub(r"printgen\s*=[^,()]+", f"printgen={printgen}", text)
        path.write_text(text, "latin-1")


def stops(program: subprocess.Popen[bytes]) -> Iterator[float]:
    """The CPU time so far, each time that the program stops and when it ends."""
    while program.returncode is None:
        _, status, usage = os.wait4(program.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            program.returncode = os.waitstatus_to_exitcode(status)
        if program.returncode:
            raise subprocess.CalledProcessError(program.returncode, program.args)
        yield usage.ru_utime + usage.ru_stime


def measure(command: list[str], folder: Path, seconds: float, limit: int) -> Timing:
    with (folder / "printed.txt").open("wb") as printed:
        program = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
    resource.prlimit(program.pid, resource.RLIMIT_CPU, (limit, limit))
    clock = stops(program)
    building = now = next(clock)
    if program.returncode is not None:
        return Timing(building, building)

    def run(generations: int) -> float:
        nonlocal now
        (folder / "turn.Rev").write_text(f"turn_generations <- {generations}\n")
        os.kill(program.pid, signal.SIGCONT)
        before, now = now, next(clock)
        return now - before

    try:
        run(1)  # Compiles.
        spent = single = run(1)
        if single > 3 * seconds:
            return Timing(building, single)
        generations = 1
        while spent - single < seconds:
            growth = min(30, 1.3 * seconds / max(spent - single, single, 1e-3))
            generations = max(generations, int(generations * growth) + generations // 2) + 1
            spent = run(generations)
        return Timing(building, (spent - single) / (generations - 1))
    finally:
        program.kill()
        program.wait()


def timed(command: list[str], script: Path, home: Path | None, options: argparse.Namespace) -> Timing | None:
    """Time a script in a copy of its tutorial's folder, or else beside the shared data."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "run"
        if home:
            shutil.copytree(home, folder, ignore=shutil.ignore_patterns("figures", "*output*", "*.log"))
        else:
            shutil.copytree(SHARED / "data", folder / "data")
            shutil.copy(script, folder)
        take_turns(folder, options.printgen)
        inner = script.relative_to(home or script.parent)
        try:
            return measure([*command, str(inner)], folder, options.seconds, options.limit)
        except subprocess.CalledProcessError as error:
            last_words = " ".join((folder / "printed.txt").read_text("latin-1").split())[-200:]
            print(f"{inner}: {command[0]} ended with {error.returncode}: {last_words}", file=sys.stderr)
            return None


def cases(options: argparse.Namespace) -> Iterator[tuple[str, Path, Path | None]]:
    for script in options.scripts:
        above = script.resolve().parents[1]
        yield (
            script.stem,
            script.resolve(),
            above if (above / "data").is_dir() and script.parent.name == "scripts" else None,
        )
    if options.tutorials:
        for name, case in json.loads((SHARED / "reference" / "tutorials.json").read_text()).items():
            if case["tier"] != "later" and fnmatch.fnmatch(name, options.only):
                yield name.replace("/scripts", ""), options.tutorials / name, options.tutorials / name.split("/")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scripts", nargs="*", type=Path)
    parser.add_argument("--peer", help="RevBayes' program; without it, revpy alone is timed")
    parser.add_argument("--tutorials", type=Path, help="the tutorials folder of RevBayes' website")
    parser.add_argument("--only", default="*", help="a pattern for the tutorial scripts")
    parser.add_argument("--printgen", type=int, help="make every monitor sample this often")
    parser.add_argument("--seconds", type=float, default=1.0, help="how long the timed run lasts at least")
    parser.add_argument("--limit", type=int, default=120, help="the CPU seconds after which a program is given up")
    options = parser.parse_args()

    ratios = []
    print("script\tRevBayes build s\trevpy build s\tRevBayes ms\trevpy ms\tratio")
    for name, script, home in cases(options):
        ours = timed([sys.executable, "-m", "revpy", "--cores", "1", "-s", "1"], script, home, options)
        peer = options.peer and timed([options.peer, "-s", "1"], script, home, options)
        cells = [f"{timing.building:.2f}" if timing else "-" for timing in (peer, ours)]
        cells += [f"{1e3 * timing.cost:.4g}" if timing else "-" for timing in (peer, ours)]
        if peer and ours:
            ratios.append(peer.cost / ours.cost)
        print(name, *cells, f"{ratios[-1]:.1f}" if peer and ours else "-", sep="\t", flush=True)
    if ratios:
        print(
            f"{len(ratios)} scripts: geometric mean {statistics.geometric_mean(ratios):.1f}, lowest {min(ratios):.1f}"
        )


main()
