"""Rows of text as a table for the screen."""

from collections.abc import Container, Sequence


def lined_up(rows: Sequence[Sequence[str]], right: Container[int] = (), gap: str = "  ") -> list[str]:
    """Lines of one length. Cells are set to the left, but for those of the columns in `right`."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    pads = [str.rjust if column in right else str.ljust for column in range(len(widths))]
    return [gap.join(pad(cell, width) for pad, cell, width in zip(pads, row, widths)) for row in rows]
