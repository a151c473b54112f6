"""Which distributions and moves are tested outside the tables of tests/distributions and tests/moves."""

import re
import runpy

from rev import ROOT


def declared_in_tests(variable):
    """The names that test modules list in this module-level variable. A dict must map each to one of its tests."""
    names = set()
    for path in (ROOT / "tests").rglob("test_*.py"):
        if re.search(rf"^{variable}\b", path.read_text(encoding="utf-8"), re.MULTILINE):
            module = runpy.run_path(str(path))
            listed = module[variable]
            for test in listed.values() if isinstance(listed, dict) else []:
                assert test in module, f"{path} has no {test}"
            names.update(listed)
    return names
