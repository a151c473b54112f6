"""The `%%rev` cell magic."""

import argparse
from typing import Any

from revpy.errors import RevError
from revpy.session import Session


class RevMagic:
    """All the cells of a notebook share one workspace."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables, self.session = variables, Session()
        self.parser = argparse.ArgumentParser("%%rev", description="Run a cell of Rev.")
        self.parser.add_argument("-i", dest="inputs", nargs="+", action="extend", default=[], help="copy from Python")
        self.parser.add_argument("-o", dest="outputs", nargs="+", action="extend", default=[], help="copy to Python")

    def run_cell(self, line: str, cell: str) -> None:
        """%%rev [-i NAME ...] [-o NAME ...]: run Rev code, with variables copied in from Python and out to it."""
        options = self.parser.parse_args(line.replace(",", " ").split())
        for name in options.inputs:
            if name not in self.variables:
                raise RevError(f"Python has no variable '{name}' to copy")
            self.session[name] = self.variables[name]
        self.session.run(cell, "<cell>")
        self.variables.update({name: self.session[name] for name in options.outputs})


def install(shell: Any) -> None:
    shell.register_magic_function(RevMagic(shell.user_ns).run_cell, "cell", "rev")
