"""Printing, writing, running other scripts, and looking at folders."""

import os
import subprocess
from pathlib import Path
from typing import Any

from revpy.builtins.registry import procedure
from revpy.engine.team import Team
from revpy.errors import RevError, Source
from revpy.formats.rehearsal import Rehearsal
from revpy.formats.text import expanded, open_for_writing, path_to_read, read_text
from revpy.language.display import printed
from revpy.language.interpreter import Interpreter


@procedure('write|print(...: Any, filename: String = "", append: Bool = FALSE, separator/delimiter: String = "\\t")')
def write(interpreter: Interpreter, values: list[Any], filename: str, append: bool, separator: str) -> None:
    """Write values to the screen, with a newline, or to a file, without one.

    `separator` stands between the values. With `append`, the file keeps what it holds.

    > print("rate:", rate)
    > write("rate", rate, "\\n", filename="output/rate.txt")
    """
    options = interpreter.options
    text = separator.join(printed(value, options["outputPrecision"], options) for value in values)
    if not filename:
        interpreter.write(text + "\n")
        return
    with open_for_writing(filename, append) as file:
        file.write(text)


@procedure("source(file: String, echo.on/echo: Bool = FALSE, continue: Bool = FALSE)")
def source(interpreter: Interpreter, file: str, echo: bool, keep_going: bool) -> None:
    """Run another script in this workspace. `echo` prints it first; with `continue`, errors do not stop it.

    > write("x <- 2", filename="example/setup.Rev")
    > source("example/setup.Rev")
    """
    text = read_text(file)
    if echo:
        interpreter.write("".join(f"> {line}\n" for line in text.splitlines()))
    interpreter.run(Source(file, text), keep_going)


@procedure("fileExists(file: String) -> Bool")
def file_exists(_: Interpreter, file: str) -> bool:
    """Whether there is a file or folder at this path.

    > if (fileExists("output/model.log")) print("This has been run before.")
    """
    return bool(file) and path_to_read(file).exists()


@procedure(
    'listFiles(path: String = ".", allFiles: Bool = FALSE, recursive: Bool = FALSE, includeDirs: Bool = FALSE)'
    " -> String[]"
)
def list_files(_: Interpreter, path: str, hidden: bool, recursive: bool, folders: bool) -> list[str]:
    """The paths of the files and folders in a folder, sorted. `allFiles` includes those whose names start with a dot.

    `recursive` looks inside the folders in place of listing them, and with `includeDirs` does both.

    > listFiles(".", recursive=TRUE)
    """
    folder = path_to_read(path)
    if not folder.is_dir():
        raise RevError(f"there is no folder '{path}'")
    return sorted(
        str(entry)
        for entry in folder.glob("**/*" if recursive else "*")
        if (folders or not recursive or not entry.is_dir())
        and (hidden or not any(part.startswith(".") for part in entry.relative_to(folder).parts))
    )


@procedure("getwd() -> String")
def working_folder(_: Interpreter) -> str:
    """The folder that relative paths start from.

    > getwd()
    """
    return str(Path.cwd())


@procedure("setwd(wd: String)")
def set_working_folder(_: Interpreter, folder: str) -> None:
    """Change the folder that relative paths start from.

    > setwd(getwd() + "/..")
    """
    os.chdir(expanded(folder))


@procedure("system(command: String)")
def system(interpreter: Interpreter, command: str) -> None:
    """Run a shell command. If it fails there is a warning, and the script goes on.

    > system("echo done")
    """
    print(end="", flush=True)
    if Rehearsal.skips_analyses():
        interpreter.notify(f"Skipped the shell command: {command}")
    elif status := Team(1, interpreter.ranks).lead(lambda: subprocess.run(command, shell=True, check=False).returncode):
        interpreter.warn(f"the command ended with status {status}", interpreter.position)
