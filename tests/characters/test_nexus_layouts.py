"""The rarer ways to lay out one NEXUS matrix."""

from pathlib import Path

import pytest
from rev import error, value

READ = 'readCharacterData("m.nex")'


def save(layout, matrix):
    taxa = "begin taxa; dimensions ntax=2; taxlabels A B; end;"
    block = f"begin characters; dimensions nchar=3; format {layout};\nmatrix\n{matrix}\n; end;"
    Path("m.nex").write_text(f"#NEXUS\n{taxa}\n{block}")


@pytest.mark.parametrize(
    ("layout", "matrix"),
    [
        ("", "A 00/12\nB 1?0"),
        ("transpose", "c1 01\nc2 {01}?\nc3 2 0"),
        ("transpose interleave", "c1 0\nc2 {01}\nc3 2\n\nc1 1\nc2 ?\nc3 0"),
        ("transpose nolabels", "01\n{01}?\n20"),
        ("nolabels", "0{01}\n2\n1?0"),
        ("labels=no", "0{01}2\n1?0"),
    ],
)
def test_the_same_matrix(layout, matrix):
    save(layout, matrix)
    data = value(READ)
    assert dict(zip(data.names, map(data.row_text, data.cells))) == {"A": "0{01}2", "B": "1?0"}


def test_transposed_measurements():
    save("datatype=continuous transpose", "x 1 2\ny 3.5 4\nz 5 6")
    assert value(READ).cells.tolist() == [[1, 3.5, 5], [2, 4, 6]]


@pytest.mark.parametrize(
    ("matrix", "cause"), [("c1 01\nc2 0\nc3 20", "line 6: this row has 1"), ("c1 01\nc2 11", "2 rows")]
)
def test_a_transposed_matrix_of_the_wrong_size(matrix, cause):
    save("transpose", matrix)
    assert cause in error(READ)
