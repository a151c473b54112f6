"""Turn the written cells of a discrete matrix into codes."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError
from revpy.formats.matrix_rows import MatrixRow
from revpy.formats.nexus import Document
from revpy.phylo.alphabets import DNA, PROTEIN, RNA, Alphabet, standard
from revpy.phylo.characters import DiscreteData

GROUP = r"\([^(){}]*\)|\{[^(){}]*\}"
_FIRST_STAND_IN = 0xF0000  # Unicode's private planes
_MOST_GROUPS = 5_000
_UNSEEN, _INVALID, _AS_FIRST_ROW = -1, -2, -3
_SYNONYMS = {"DNA": {"U": "T", "X": "N"}, "RNA": {"T": "U", "X": "N"}, "Protein": {"*": "?", "U": "X", "O": "X"}}


@dataclass
class Notation:
    """What the symbols of one file mean. The alphabet grows by each set of states that is met."""

    alphabet: Alphabet
    meanings: dict[str, str] = field(default_factory=dict)  # such as the file's own symbol for a gap
    match_symbol: str = ""  # stands for the first row's state
    respects_case: bool = False

    def __post_init__(self) -> None:
        self._codes = {symbol: code for code, symbol in enumerate(self.alphabet.symbols)}
        self.meanings = _SYNONYMS.get(self.alphabet.name, {}) | self.meanings

    def code(self, cell: str) -> int | None:
        """None if the cell is not a state, a set of states, a gap or missing."""
        for spelling in [cell] if self.respects_case else [cell, cell.upper(), cell.lower()]:
            meaning = self.meanings.get(spelling, spelling)
            if meaning in self._codes:
                return self._codes[meaning]
            if re.fullmatch(GROUP, meaning):
                return self.code_of_set(self._members(meaning[1:-1]), polymorphic=meaning[0] == "(")
        return None

    def _members(self, listed: str) -> list[str]:
        return re.findall(r"[^\s,/&+]" if self.alphabet.has_letters else r"[^\s,/&+]+", listed)

    def code_of_set(self, members: Sequence[str], polymorphic: bool) -> int | None:
        codes = [self.code(member) for member in members]
        parts = [self.alphabet.states_of(code) for code in codes if code is not None]
        if not parts or len(parts) < len(codes):
            return None
        # A gap among the states allows any state.
        self.alphabet, code = self.alphabet.with_set(sum(parts, ()) if all(parts) else (), polymorphic)
        return code

    def complaint(self, cell: str) -> str:
        states = self.alphabet.states
        listed = " ".join(states if len(states) <= 20 else [*states[:3], "...", states[-1]])
        return f"'{cell}', which is not a state of {self.alphabet.name} data ({listed})"


class Letters:
    """Gives each cell one letter, with a stand-in for a group such as (01), so that rows are handled as strings."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def split(self, text: str) -> str:
        if "(" in text or "{" in text:
            text = re.sub(GROUP, self._stand_in, text)
        if "/" in text:  # ape writes {01} as 0/1
            text = re.sub(r"\w(?:/\w)+", lambda states: self.split(f"{{{states[0]}}}"), text)
        return "".join(text.split())

    def _stand_in(self, group: re.Match[str]) -> str:
        if len(self._stand_ins) > _MOST_GROUPS:
            raise RevError(f"a matrix can have at most {_MOST_GROUPS:,} different sets of states")
        return self._stand_ins.setdefault(group[0], chr(_FIRST_STAND_IN + len(self._stand_ins)))

    def _cell(self, point: int) -> str:
        return next((group for group, letter in self._stand_ins.items() if ord(letter) == point), chr(point))

    def counts(self, rows: Sequence[MatrixRow], columns: slice | list[int] = slice(None)) -> Counter[str]:
        """How often each letter occurs, in upper case. Those in groups count too."""
        counts: Counter[str] = Counter()
        for row in rows:
            by_point = np.bincount(_code_points(row)[columns])
            for point in np.flatnonzero(by_point).tolist():
                counts.update(dict.fromkeys(self._cell(point).upper(), int(by_point[point])))
        return counts

    def decode(
        self,
        document: Document,
        rows: Sequence[MatrixRow],
        notation: Notation,
        columns: slice | list[int] = slice(None),
    ) -> DiscreteData:
        table = np.zeros(0, np.int32)
        decoded: list[NDArray[np.unsignedinteger]] = []
        for row in rows:
            points = _code_points(row)[columns]
            if (highest := int(points.max())) >= len(table):
                table = np.append(table, np.full(highest + 1 - len(table), _UNSEEN, np.int32))
            codes = table.take(points)
            if codes.min() < 0:
                for point in np.unique(points[codes == _UNSEEN]).tolist():
                    code = _AS_FIRST_ROW if chr(point) == notation.match_symbol else notation.code(self._cell(point))
                    table[point] = _INVALID if code is None else code
                codes = table.take(points)
                codes = np.where(codes == _AS_FIRST_ROW, decoded[0], codes) if decoded else codes
            if codes.min() < 0:
                place = int(np.argmax(codes < 0))
                column, complaint = np.arange(row.count)[columns][place], notation.complaint(self._cell(points[place]))
                raise document.error(f"character {column + 1} of {row.name} is {complaint}", row.offset_of(column))
            decoded.append(notation.alphabet.compact(codes))
        return DiscreteData.from_codes([row.name for row in rows], np.vstack(decoded), notation.alphabet)


def _code_points(row: MatrixRow) -> NDArray[np.uint32]:
    return np.frombuffer(row.letters().encode("utf-32-le"), "<u4")


def digit_alphabet(letters: Counter[str]) -> Alphabet:
    """For standard data that do not list their states: 0, 1 and on, up to the highest digit in use."""
    return standard(string.digits[: 1 + max([1, *map(string.digits.find, letters)])])


def guess_alphabet(letters: Counter[str]) -> Alphabet:
    """By the bulk of the letters, so that a stray one is reported and does not turn DNA into protein."""

    def total(chosen: str) -> int:
        return sum(letters[letter] for letter in chosen)

    if total(string.digits) > total(string.ascii_uppercase):
        return digit_alphabet(letters)
    bases, only_in_protein = total("ACGTU"), total("EFIJLOPQZ")
    informative = total(string.ascii_uppercase) - total("NX")
    if bases >= (0.9 if only_in_protein else 0.5) * informative:
        return RNA if letters["U"] > letters["T"] else DNA
    return PROTEIN
