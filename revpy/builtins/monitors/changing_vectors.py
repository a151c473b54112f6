"""The text of a vector whose length changes during a run."""

import itertools
from collections.abc import Callable

import numpy as np

from revpy.formats.numbers import Template
from revpy.formats.tables import as_cell
from revpy.kernels.operands import Varying
from revpy.kernels.types import Matrix


def vector_block(vector: Varying, style: str, in_one_field: bool) -> Callable[[Matrix, str], list[str]]:
    """For rows that hold the vector's `used`, then its `cells`."""
    template = Template(["", "\0"], [style])

    def texts(rows: Matrix, separator: str) -> list[str]:
        lengths = rows[:, 0].astype(np.int64) + vector.extra
        cells = rows[:, 1 + vector.start :][:, : lengths.max(initial=0)]
        numbers = iter(template.fill(cells[np.arange(cells.shape[1]) < lengths[:, None]][:, None]).split("\0"))
        vectors = (itertools.islice(numbers, length) for length in lengths.tolist())
        if in_one_field:
            return [as_cell(f"[{','.join(elements)}]", separator) for elements in vectors]
        return [separator.join(elements) for elements in vectors]

    return texts
