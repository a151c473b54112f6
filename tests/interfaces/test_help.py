"""Every builtin has help with an example that runs, and the reference pages say the same."""

import re
from collections import defaultdict

import pytest
from rev import ROOT, run

from revpy.builtins.help.entries import with_groundwork
from revpy.builtins.help.reference import all_entries, reference_pages
from revpy.session import Session

ENTRIES = [entry for entries in all_entries(Session().interpreter).values() for entry in entries]
EXAMPLES = defaultdict(list)
for _entry in ENTRIES:
    EXAMPLES[_entry.example].append(_entry.name)


def is_used(entry):
    if not entry.name.isidentifier():
        return entry.name.rstrip(".]") in entry.example
    before = r"\." if entry.receivers else r"(?<![\w.])"
    return re.search(rf"{before}({'|'.join([entry.name, *entry.aliases])})\(", entry.example)


def test_every_builtin_has_a_text():
    assert [entry.title for entry in ENTRIES if not entry.text] == []


def test_every_builtin_has_an_example_that_uses_it():
    assert [entry.title for entry in ENTRIES if not is_used(entry)] == []


@pytest.mark.parametrize("example", [pytest.param(code, id=names[0]) for code, names in EXAMPLES.items() if code])
def test_example_runs(example):
    run(with_groundwork(example))


def test_reference_pages_are_current():
    written = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs" / "reference").glob("*.md")}
    expected = reference_pages(Session().interpreter)
    stale = [name for name in written.keys() | expected.keys() if written.get(name) != expected.get(name)]
    assert not stale, "run scripts/write_reference.py"


def test_forms_of_a_distribution_take_its_example(capsys):
    run("?qgamma\n?dgamma")
    shown = capsys.readouterr().out
    assert "qGamma(0.975, shape=2, rate=4)" in shown
    assert "x ~ dnGamma(shape=2, rate=4)\n    dGamma(x, shape=2, rate=4)" in shown


def test_overloads_that_say_the_same_share_a_page(capsys):
    run("?exp")
    shown = capsys.readouterr().out
    assert "exp(x: Real) -> RealPos\nexp(x: Real[]) -> RealPos[]" in shown
    assert shown.count("e to the power of x") == 1
    assert "mu ~ dnNormal(0, 10)\n    positive := exp(mu)" in shown
