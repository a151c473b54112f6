"""Which distributions and moves are tested outside the tables of tests/distributions and tests/moves."""

import ast

from rev import ROOT


def declared_in_tests(variable):
    """The names that test modules list in this module-level variable. A dict must map each to one of its tests."""
    names = set()
    for path in (ROOT / "tests").rglob("test_*.py"):
        text = path.read_text(encoding="utf-8")
        for statement in ast.parse(text).body if variable in text else []:
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == variable:
                listed = ast.literal_eval(statement.value)
                for test in listed.values() if isinstance(listed, dict) else []:
                    assert f"def {test}(" in text, f"{path} has no {test}"
                names.update(listed)
    return names
