"""Rewrite docs/reference/ from the declarations, and strike new builtins off the list of those that revpy lacks."""

from pathlib import Path

from revpy.builtins.help.reference import reference_pages
from revpy.language.lacking import LACKING, lacking_names
from revpy.session import Session

interpreter = Session().interpreter
folder = Path(__file__).resolve().parents[1] / "docs" / "reference"
folder.mkdir(exist_ok=True)
for stale in folder.glob("*.md"):
    stale.unlink()
for name, text in reference_pages(interpreter).items():
    (folder / name).write_text(text, encoding="utf-8")

present = {*interpreter.function_names(), *(f".{name}" for name in interpreter.library.method_names())}
still_lacking = [name for name in lacking_names() if name.rstrip("*") not in present]
LACKING.write_text("".join(f"{name}\n" for name in still_lacking), encoding="utf-8")
