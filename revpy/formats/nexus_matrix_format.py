"""What the FORMAT command of a NEXUS block says about its matrix."""

import re
from collections import Counter
from collections.abc import Callable

from revpy.formats.matrix_cells import GROUP, Notation, digit_alphabet
from revpy.formats.nexus import Block, Command
from revpy.phylo.alphabets import DNA, PROTEIN, RNA, Alphabet, standard

_ALPHABETS = {"dna": DNA, "nucleotide": DNA, "rna": RNA, "protein": PROTEIN, "restriction": standard("01")}
_OPTION = re.compile(r"""(\w+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|((?:\([^)]*\)|mixed\s+|\S)+)))?""", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,18}|\.)(?:\s*-\s*(\d{1,18}|\.)(?:\s*\\\s*([1-9]\d{0,17}))?)?(?![^\s,])|[^\s,]+", re.ASCII)


class MatrixFormat:
    def __init__(self, block: Block) -> None:
        command = block.find("format")
        self._command = command or block.begin
        found = _OPTION.findall(command.body()) if command else []
        self._options = {key.lower(): "".join(value) for key, *value in found}
        self._datatype = self._options.get("datatype", "standard").lower()
        self.is_continuous = self._datatype == "continuous"
        self.is_interleaved = self._says("interleave") or self._says("interleaved")
        self.meanings = dict(re.findall(rf"(\S)\s*=\s*({GROUP}|\S)", self._options.get("equate", "")))
        for key, meaning in (("missing", "?"), ("gap", "-")):
            self.meanings[self._options.get(key, meaning)] = meaning
        self.is_transposed = self._says("transpose")
        self.has_labels = not self._says("nolabels") and ("labels" not in self._options or self._says("labels"))
        if self._says("tokens") and not self.is_continuous:
            raise self._command.error("revpy cannot read a matrix with TOKENS; save it without")
        if self.is_interleaved and not self.has_labels:
            raise self._command.error("revpy cannot read an interleaved matrix with NOLABELS; save it with labels")

    def _says(self, key: str) -> bool:
        return self._options.get(key, "no").lower() not in ("no", "false")

    def parts(self, length: int) -> list[tuple[str, slice | list[int]]]:
        """Each data type with its columns. MrBayes writes several as mixed(DNA:1-12,Standard:13-15)."""
        mixed = re.fullmatch(r"mixed\s*\((.*)\)", self._datatype, re.DOTALL)
        if not mixed:
            return [(self._datatype, slice(None))]
        listed = re.findall(r"([a-z]+)\s*:([^a-z]*)", mixed[1])
        parts = [(datatype, character_numbers(self._command, text, length, {})) for datatype, text in listed]
        covered = sorted(column for _, columns in parts for column in columns)
        if covered != list(range(length)) or not all(columns for _, columns in parts):
            raise self._command.error(f"the parts of {self._datatype} must hold each of the {length} characters once")
        return list(parts)

    def notation(self, datatype: str, count_letters: Callable[[], Counter[str]]) -> Notation:
        alphabet = self._standard(count_letters) if datatype == "standard" else _ALPHABETS.get(datatype)
        if alphabet is None:
            raise self._command.error(
                f"DATATYPE must be DNA, RNA, Protein, Standard, Restriction, Continuous or Mixed, not '{datatype}'"
            )
        respects_case = self._says("respectcase") and datatype == "standard"
        return Notation(alphabet, self.meanings, self._options.get("matchchar", ""), respects_case)

    def _standard(self, count_letters: Callable[[], Counter[str]]) -> Alphabet:
        listed = "".join(self._options.get("symbols", "").split())
        listed = re.sub(r"(\w)~(\w)", lambda ends: "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))), listed)
        symbols = [symbol for symbol in dict.fromkeys(listed) if self.meanings.get(symbol, symbol) not in "?-"]
        return standard(symbols) if symbols else digit_alphabet(count_letters())


def character_numbers(command: Command, text: str, length: int, named: dict[str, str]) -> list[int]:
    r"""The columns, from 0, of a list such as `1 4-9\3 20-. stems`. `named` has the lists of the named sets."""
    columns: set[int] = set()
    pending, seen = [text], set()
    while pending:
        for item in _RANGE.finditer(pending.pop()):
            if (name := item[0].lower()) in named:
                pending += [] if name in seen else [named[name]]
                seen.add(name)
                continue
            first, last = (length if end == "." else int(end or 0) for end in (item[1], item[2] or item[1]))
            if name == "all":
                first, last = 1, length
            if not 1 <= first <= last <= length:
                raise command.error(f"'{item[0]}' is not a character, or a range of them, between 1 and {length}")
            columns.update(range(first - 1, last, int(item[3] or 1)))
    return sorted(columns)
