"""The quick way from the text of a tree in a long log to its sample, without making the tree."""

from collections.abc import Sequence

import numpy as np

from revpy.formats.newick_scanning import Scan, scan_tree
from revpy.formats.tree_files import TreeText
from revpy.kernels.memory import Layout
from revpy.phylo.tree import Indices
from revpy.phylo.tree_edits import YOUNGEST_AGE, ages_and_lengths
from revpy.phylo.tree_trace import Catalogue, Field, Sample

MOST_TIPS = 20_000
_MOST_KEYS = 64


class _CladeNumbers(dict[bytes, int]):
    """By their tips as bits in bytes, which unlike integers can be made for a whole tree at once."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    def __missing__(self, tips: bytes) -> int:
        return self.setdefault(tips, self.catalogue.add_clade(int.from_bytes(tips, "little")))


class TreeScanner:
    """Takes the trees that are written like the catalogue's first, from which it learns what the names mean."""

    def __init__(self, catalogue: Catalogue, sources: Sequence[TreeText]) -> None:
        self.catalogue, self.first, self.clades = catalogue, sources[0], _CladeNumbers(catalogue)
        tips = np.arange(catalogue.first.tip_count)
        size = 2 * tips.size
        self.fields: list[Field] = []
        self.scan = Scan(
            parents=np.zeros(size, np.int64),
            lengths=np.zeros(size),
            depths=np.zeros(size),
            spans=np.zeros((size, 2), np.int64),
            names=np.zeros(tips.size, np.int64),
            values=np.full((_MOST_KEYS, size), np.nan),
            keys=np.zeros((_MOST_KEYS, 4), np.int64),
            waiting=np.zeros(size, np.int64),
        )
        # Laying out a call takes longer than a scan, so it is done once. A letter has at most four bytes.
        self.text, layout = np.zeros(4 * max(source.end - source.start for source in sources) + 1, np.int64), Layout()
        self.record = layout.record(scan_tree, (self.scan, self.text))
        self.memory = layout.instantiate()
        self.usable = np.array_equal(self._parents(self.first), catalogue.first.parents)
        self.root_degree = len(catalogue.first.children(catalogue.first.root))
        by_name = np.argsort(self.scan.names)
        self.names = self.scan.names[by_name]
        self.bits = np.zeros((tips.size, (tips.size + 63) // 64), "<u8")  # in the order of `names`
        self.bits[tips, tips[::-1][by_name] // 64] = np.uint64(1) << (tips[::-1][by_name] % 64).astype(np.uint64)

    def sample(self, source: TreeText) -> Sample | None:
        """None if the tree needs the full reader."""
        is_alike = (source.translate, source.declared_rooted) == (self.first.translate, self.first.declared_rooted)
        if not (self.usable and is_alike):
            return None
        parents, scan = self._parents(source), self.scan
        size, by_name = parents.size, np.argsort(scan.names)
        if np.count_nonzero(parents == size - 1) != self.root_degree or (scan.names[by_name] != self.names).any():
            return None
        # The tips of a node are neighbours in the text, so their bits are a difference of two running sums.
        sums = np.zeros((by_name.size + 1, self.bits.shape[1]), "<u8")
        sums[by_name + 1] = self.bits
        np.cumsum(sums, axis=0, out=sums)
        sets = sums.take(scan.spans[:size, 1], axis=0) - sums.take(scan.spans[:size, 0], axis=0)
        keys = sets.view(f"V{sets[0].nbytes}").ravel().tolist()
        clades = np.fromiter(map(self.clades.__getitem__, keys), np.int64, size)
        ages, lengths = None, scan.lengths[:size].copy()
        values = {
            field: row[:size].copy()
            for field, row in zip(self.fields, scan.values)
            if field.key != "index" and not np.isnan(row).all()
        }
        if self.catalogue.first.ages is not None:
            ages, lengths = ages_and_lengths(scan.depths[:size], lengths, by_name.size)
            if (end := Field(YOUNGEST_AGE, False)) in values:
                ages += values.pop(end)[-1]
                if not 0 <= ages.min() < np.inf:
                    return None
        return Sample(self.catalogue.add_topology(clades), clades, parents, lengths, ages, values)

    def _parents(self, source: TreeText) -> Indices:
        """Empty if the scan gives up."""
        text = source.document.text[source.start : source.end].encode() + b"\0"
        self.scan.values[: len(self.fields)] = np.nan
        self.text[: len(text)] = np.frombuffer(text, np.uint8)
        size = int(self.memory.call(self.record))
        for _, of_branch, start, end in self.scan.keys[len(self.fields) : np.count_nonzero(self.scan.keys[:, 3])]:
            self.fields.append(Field(text[start:end].decode().strip(), bool(of_branch)))
        is_read = size > 0 and len(set(self.fields)) == len(self.fields)  # one key may be spaced in two ways
        return self.scan.parents[: size if is_read else 0].copy()
