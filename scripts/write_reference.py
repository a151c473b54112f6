"""Rewrite docs/reference/ from the declarations of the builtins."""

from pathlib import Path

from revpy.builtins.help.reference import reference_pages
from revpy.session import Session

folder = Path(__file__).resolve().parents[1] / "docs" / "reference"
folder.mkdir(exist_ok=True)
for stale in folder.glob("*.md"):
    stale.unlink()
for name, text in reference_pages(Session().interpreter).items():
    (folder / name).write_text(text, encoding="utf-8")
