"""Delimited text, as spreadsheets, R and people save it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from revpy.errors import RevError
from revpy.formats.text import open_for_writing, read_text

# With Excel's #N/A in its other languages, the dashes of a word processor, and C's negative NaN.
MISSING_WORDS = frozenset(["", "?", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "#nv", "#n/d", "#n/b", "nan", "-nan"])
NAME_COLUMN = re.compile(r"(?:taxon|taxa|species|spp?|tip)(?:[ ._]?(?:name|label))?s?|name|label|id", re.IGNORECASE)
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas"}
_NUMBER = re.compile(r"[+-]?(?:(?:\d++(?:\.\d*+)?|\.\d++)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[+\u2212-]?\d+,\d+(?:[eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+\u2212-]?[1-9]\d{0,2},\d{3}")
_POINT_OR_LIST = re.compile(r"[+-]?\d*\.\d+(?:[eE][+-]?\d+)?|[\d.]+(?:,[\d.]+){2,}")
_POINT_THOUSANDS = re.compile(r"[+\u2212-]?[1-9]\d{0,2}\.\d{3}")
_THOUSANDS_AND_COMMA = re.compile(r"[+\u2212-]?[1-9]\d{0,2}(?:\.\d{3})+,\d+")
_GROUPED = re.compile(r"[+\u2212-]?\d{1,3}(?:[\s.,']\d{3})+(?:[.,]\d+)?")
_QUOTED = re.compile(r'"[^"]*"')
_TAB_OR_QUOTED = re.compile(r'\t|("[^"]*")')
_SAMPLE_LINES = 200
_TITLE_ROWS = 10


def parse_number(text: str) -> float | None:
    """Stricter than float(), which takes 1_000, and aware of the typographic minus."""
    text = text.replace("\u2212", "-")
    return float(text) if _NUMBER.fullmatch(text) else None


def is_grouped(text: str) -> bool:
    """Whether it could be a number with thousands separators."""
    return bool(_GROUPED.fullmatch(text))


def looks_like_number(text: str) -> bool:
    """Also with marks that leave its value in doubt."""
    return bool(_COMMA_NUMBER.fullmatch(text)) or is_grouped(text) or parse_number(text) is not None


def is_missing(text: str) -> bool:
    return text.lower() in MISSING_WORDS


def is_dashes(text: str) -> bool:
    """As in a row of units, or a rule under the header."""
    return bool(text) and not text.strip("-\u2013\u2014")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells up to the last one that is filled."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1]), 0)

    @property
    def has_numbers(self) -> bool:
        return any(map(looks_like_number, self.cells))


class Commas(Enum):
    """What the commas inside the numbers of one file are."""

    ABSENT = auto()  # or only where they could mark thousands
    DECIMAL = auto()
    MIXED = auto()  # the file's decimal mark may be the comma, but cells have points


def _commas(rows: Sequence[Row], separator: str) -> Commas:
    cells = set[str]().union(*(row.cells for row in rows))  # those of a large log are mostly alike
    with_comma = [cell for cell in cells if "," in cell and _COMMA_NUMBER.fullmatch(cell)]
    dotted = [cell for cell in cells if "." in cell]
    pointed = list(filter(_POINT_OR_LIST.fullmatch, dotted))
    if with_comma and (separator == ";" or not all(map(_THOUSANDS.fullmatch, with_comma))):
        return Commas.MIXED if pointed else Commas.DECIMAL
    # Semicolons go with decimal commas, so 1.251 may be 1251 unless another cell shows otherwise.
    is_in_doubt = separator == ";" and pointed and all(map(_POINT_THOUSANDS.fullmatch, pointed))
    return Commas.MIXED if is_in_doubt or any(map(_THOUSANDS_AND_COMMA.fullmatch, dotted)) else Commas.ABSENT


@dataclass(frozen=True)
class Table:
    """The rows that hold something, with their cells trimmed."""

    path: str
    separator: str
    rows: list[Row]
    margin: int  # the number of empty columns that were cut off at the left
    commas: Commas
    header: Row | None = None

    def error(self, message: str, row: Row) -> RevError:
        if len(row.cells) == 1 and (other := next((s for s in _SEPARATORS if s in row.cells[0]), None)):
            message += f"; if the file is separated by {_SEPARATORS[other]}, leave out the argument 'delimiter'"
        return RevError(f"{self.path}, line {row.line}: {message}")

    @property
    def head(self) -> Row:
        """The header of a table that has one."""
        assert self.header
        return self.header

    def column_name(self, column: int) -> str:
        name = self.header.cells[column] if self.header and column < len(self.header.cells) else ""
        return f"the column '{name}'" if name else f"column {column + 1}"

    @cached_property
    def width(self) -> int:
        """The number of cells that most rows have."""
        return _commonest(len(row.cells) for row in self.rows)

    def as_number(self, text: str) -> float | None:
        if self.commas is Commas.DECIMAL and _COMMA_NUMBER.fullmatch(text):
            text = text.replace(",", ".")
        return None if self.commas is not Commas.ABSENT and _POINT_THOUSANDS.fullmatch(text) else parse_number(text)

    def number(self, row: Row, column: int, may_be_missing: bool = True) -> float:
        """The number in a cell, or NaN."""
        text = row.cells[column]
        if (number := self.as_number(text)) is not None:
            return number
        if may_be_missing and is_missing(text):
            return math.nan
        problem = f"has '{text}', which is not a number" if text else "is empty, but needs a number"
        if _COMMA_NUMBER.fullmatch(text) or _POINT_THOUSANDS.fullmatch(text):
            problem = f"has '{text}', which is ambiguous here; use one decimal mark, and no thousands separators"
            problem += " (with decimal points, separate the columns by commas or tabs)" * (self.separator == ";")
        elif is_grouped(text):
            problem += "; save numbers without thousands separators"
        owner = f" of {row.cells[0]}" if column and self.as_number(row.cells[0]) is None else ""
        raise self.error(f"{self.column_name(column)}{owner} {problem}", row)

    def rectangular(self, width: int | None = None) -> "Table":
        """The table, once every row is known to have `width` cells; by default, as many as most have."""
        width = width or self.width
        for row in self.rows:
            if not row.extent <= width <= len(row.cells):
                raise self.error(f"this row has {max(row.extent, min(width, len(row.cells)))} cells, not {width}", row)
        return replace(self, rows=[Row(row.line, row.cells[:width]) for row in self.rows])

    def continued(self, lines: Iterable[str], first_line: int) -> "Table":
        """Later lines of the file, under the same header."""
        rows = list(_rows(self.path, lines, self.separator, first_line))
        if stray := next((row for row in rows if any(row.cells[: self.margin])), None):
            raise self.error("this row starts to the left of the header", stray)
        commas = _commas(rows, self.separator) if self.commas is Commas.ABSENT else self.commas
        return replace(self, rows=[Row(row.line, row.cells[self.margin :]) for row in rows], commas=commas)

    def under_header(self, what_rows_are: str) -> "Table":
        """The table, once it is known to have rows, each with a cell for every named column."""
        if not self.rows:
            raise self.error(f"there are no {what_rows_are} below this header", self.head)
        return self.rectangular(self.head.extent)

    def with_header(self, is_header: Callable[[Row], bool] | None = None) -> "Table":
        """Set aside the row that names the columns, and drop any titles above it. A reader may know it by a name."""
        start = next((index for index, row in enumerate(self.rows) if not self._may_be_title(row)), 0)
        # A header can look like a title: R writes no name above row names, and people type spaces for tabs.
        if start and self._is_odd_header(self.rows[start - 1], self.rows[start]):
            start -= 1
        if is_header and not is_header(self.rows[start]) and not all(self.rows[start].cells):  # a title over groups
            start = next((index for index, row in enumerate(self.rows[:_TITLE_ROWS]) if is_header(row)), start)
        header, body = self.rows[start], replace(self, rows=self.rows[start + 1 :])
        if len(header.cells) == body.width - 1:
            body._refuse_split_names(header)
            header = Row(header.line, ["", *header.cells])
        return replace(body, header=header)

    def _refuse_split_names(self, header: Row) -> None:
        """Under a header that is one short, the genus of `Ursus arctos` would pass for one of R's row names."""
        if self.separator == " " and NAME_COLUMN.fullmatch(header.cells[0]):
            for row in self.rows:
                if row.extent > 1 and row.cells[0] != row.cells[1] and not any(map(looks_like_number, row.cells[:2])):
                    advice = "if it is one name, separate the columns by tabs or commas, or put names in quotes"
                    raise self.error(f"'{row.cells[0]} {row.cells[1]}' takes two columns; {advice}", row)

    def without_titles(self) -> "Table":
        """With no header to go by, a title is a comment or has a blank line after it."""
        start = 0
        for index, (row, following) in enumerate(zip(self.rows, self.rows[1:])):
            if not self._may_be_title(row):
                break
            if following.line > row.line + 1 or row.cells[0].startswith(("#", "sep=")):
                start = index + 1
        return replace(self, rows=self.rows[start:])

    def _may_be_title(self, row: Row) -> bool:
        if row.cells[0] == "#" or row.cells[0].startswith("# "):
            return True
        is_out_of_shape = row.extent == 1 < self.width or len(row.cells) != self.width
        return is_out_of_shape and not row.has_numbers

    def _is_odd_header(self, row: Row, following: Row) -> bool:
        if row.extent > 1:
            is_one_short = len(row.cells) == self.width - 1 and following.line == row.line + 1
            return following.has_numbers or (is_one_short and self.separator == " " and self.width > 3)
        return following.has_numbers and len(row.cells[0].split()) in (self.width - 1, self.width)


def _commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def read_table(path: str, separator: str = "") -> Table:
    """Without a separator, the file's own is found. A space stands for any run of spaces and tabs."""
    return parse_table(path, read_text(path), separator)


def parse_table(path: str, text: str, separator: str) -> Table:
    separator = _one_character(separator) if separator else _find_separator(text)
    rows = list(_rows(path, io.StringIO(text), separator))
    if not rows:
        raise RevError(f"{path}: the file is empty")
    first = min(next(index for index, cell in enumerate(row.cells) if cell) for row in rows)
    last = max(row.extent for row in rows)
    return Table(
        path, separator, [Row(row.line, row.cells[first:last]) for row in rows], first, _commas(rows, separator)
    )


def _one_character(separator: str) -> str:
    separator = separator.strip(" ") or " "
    if len(separator) != 1 or separator in '"\r\n':
        raise RevError(f"a delimiter must be one character, and no quote or line end, but got {separator!r}")
    return separator


def _find_separator(text: str) -> str:
    filled = (match[0] for match in re.finditer(r"^.*[^\s,;].*$", text, re.MULTILINE))
    lines = [_QUOTED.sub("x", line) for line in islice(filled, _SAMPLE_LINES)]
    words = [line.split() for line in lines]
    if lines and lines[0].strip().lower() == "taxon" and not re.search(r"[\t;,]", "".join(lines)):
        return "\t"  # a list of names, which may have spaces
    if all(len(line) > 1 and all("," not in w or _COMMA_NUMBER.fullmatch(w) for w in set(line)) for line in words):
        candidates = "\t;"  # every comma is inside a number
    else:
        candidates = "\t;,"
    separator = next((s for s in candidates if 2 * sum(s in line for line in lines) >= len(lines)), " ")
    is_padded = len({line.count("\t") for line in lines}) > 1 and len({len(line) for line in words}) == 1
    return " " if separator == "\t" and is_padded else separator


def _rows(path: str, lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)  # a cell of a trace can hold a whole tree
    if separator == " ":
        lines = (_TAB_OR_QUOTED.sub(lambda found: found[1] or " ", line).strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(trimmed := list(map(str.strip, cells))):
                yield Row(line, trimmed)
            line = reader.line_num + first_line
    except csv.Error:
        raise RevError(f"{path}, line {line}: a quote is not closed where its cell ends") from None


def as_cell(text: str, separator: str) -> str:
    """Quoted only if it would otherwise spill into the next column or row."""
    return '"' + text.replace('"', '""') + '"' if separator in text or "\n" in text else text


def write_table(path: str, rows: Iterable[Sequence[str]], separator: str) -> None:
    separator = _one_character(separator)
    with open_for_writing(path) as file:
        plain = csv.writer(file, delimiter=separator, lineterminator="\n")
        quoting = csv.writer(file, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for row in rows:  # another kind of separator in a name could be taken for the file's own
            (quoting if re.search("[\t;,]", row[0]) else plain).writerow(row)
