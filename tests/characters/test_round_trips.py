"""What revpy writes, it and DendroPy read back."""

import dendropy
import numpy as np
import pytest
from rev import error, value

from revpy.phylo.alphabets import DNA, PROTEIN, RNA, natural_numbers, standard
from revpy.phylo.characters import ContinuousData, DiscreteData

AWKWARD = list("ab1'\",;:[](){}\t _-=#>*/\\é猫.?")
PLAIN_ALPHABETS = [DNA, RNA, PROTEIN]


def random_names(rng, count):
    """Distinct, and without a blank at either end."""
    names = ["".join(rng.choice(AWKWARD, rng.integers(0, 7))).lstrip() + f"{row}" for row in range(count)]
    return [
        (name + "".join(rng.choice(AWKWARD, rng.integers(0, 3)))).strip() + "x" * row for row, name in enumerate(names)
    ]


def random_data(rng, alphabet):
    taxa, length = rng.integers(2, 6), rng.integers(40, 60)
    if alphabet is None:
        values = rng.normal(size=(taxa, 3)) * 10.0 ** rng.integers(-30, 30, (taxa, 3))
        return ContinuousData.from_values(
            random_names(rng, taxa), np.where(rng.random((taxa, 3)) < 0.1, np.nan, values)
        )
    if not alphabet.sets:
        alphabet = alphabet.with_set([0, 1], polymorphic=True)[0].with_set([0, 2])[0]
    codes = rng.integers(0, alphabet.missing, (taxa, length))
    codes[:, :5] = rng.integers(0, alphabet.size, (taxa, 5))
    return DiscreteData.from_codes(random_names(rng, taxa), codes, alphabet)


def texts(data):
    return [data.texts(row) for row in data.included_cells()]


def through(write, read, data):
    return value(read, write, data=data)


@pytest.mark.parametrize("alphabet", [*PLAIN_ALPHABETS, standard("012"), standard("ABab"), None])
def test_nexus(alphabet):
    rng = np.random.default_rng(1)
    for _ in range(25):
        data = random_data(rng, alphabet)
        back = through('writeNexus("f", data)', 'readCharacterData("f")', data)
        assert (back.kind, back.names, texts(back)) == (data.kind, data.names, texts(data))


@pytest.mark.parametrize("alphabet", [*PLAIN_ALPHABETS, standard("012")])
@pytest.mark.parametrize("writer", ["writeFasta", "writePhylip"])
def test_fasta_and_phylip(writer, alphabet):
    rng = np.random.default_rng(2)
    for _ in range(25):
        data = random_data(rng, alphabet)
        back = through(f'{writer}("f", data)', 'readCharacterData("f")', data)
        names = [name.replace(" ", "_").replace("\t", "_") for name in data.names]
        assert back.names == (data.names if writer == "writeFasta" else tuple(names))
        assert (back.kind, texts(back)) == (data.kind, texts(data))


@pytest.mark.parametrize("separator", ["\\t", ",", ";", " "])
@pytest.mark.parametrize(
    ("alphabet", "arguments"),
    [
        (None, 'type="Continuous"'),
        (DNA, 'type="DNA"'),
        (natural_numbers(14), "stateLabels=14"),
        (standard(["deep sea", "reef", "river"]), 'type="Standard", stateLabels="deep sea,reef,river"'),
    ],
)
def test_tables(separator, alphabet, arguments):
    rng = np.random.default_rng(3)
    for _ in range(25):
        data = random_data(rng, alphabet)
        write = f'writeDelimitedCharacterData("f", data, "{separator}")'
        back = through(write, f'readDelimitedCharacterData("f", {arguments})', data)
        assert (back.names, texts(back)) == (data.names, texts(data))


@pytest.mark.parametrize(
    ("writer", "schema", "alphabet", "matrix"),
    [
        ("writeNexus", "nexus", DNA, dendropy.DnaCharacterMatrix),
        ("writeNexus", "nexus", PROTEIN, dendropy.ProteinCharacterMatrix),
        ("writeNexus", "nexus", standard("012"), dendropy.StandardCharacterMatrix),
        ("writeFasta", "fasta", RNA, dendropy.RnaCharacterMatrix),
        ("writePhylip", "phylip", DNA, dendropy.DnaCharacterMatrix),
    ],
)
def test_dendropy_reads_it(writer, schema, alphabet, matrix):
    rng = np.random.default_rng(4)
    for _ in range(15):
        data = random_data(rng, alphabet)
        if alphabet is PROTEIN:  # DendroPy has no J
            data = data.with_cells(np.where(data.cells == alphabet.symbols.index("J"), 0, data.cells))
        names = through(f'{writer}("f", data)', 'readCharacterData("f")', data).names
        with open("f", encoding="utf-8") as file:  # noqa: PTH123
            theirs = matrix.get(
                file=file, schema=schema, **({"preserve_underscores": True} if schema == "nexus" else {})
            )
        assert tuple(taxon.label for taxon in theirs) == names
        for cells, taxon in zip(data.cells, theirs):
            for code, cell in zip(cells, theirs[taxon], strict=True):
                if states := data.alphabet.states_of(code):
                    assert set(cell.fundamental_symbols) - {"*"} == {data.alphabet.states[state] for state in states}
                else:
                    assert cell.symbol == data.alphabet.symbols[code]


def test_only_included_cells_are_written():
    data = DiscreteData.from_codes(["a", "b"], [[0, 1, 2], [3, 3, 3]], DNA)
    back = through(
        'data.excludeTaxa("b"); data.excludeCharacter(2); writeFasta("f", data)', 'readCharacterData("f")', data
    )
    assert texts(back) == [["A", "G"]]


def test_a_format_that_would_change_the_states_is_refused():
    data = DiscreteData.from_codes(["a"], [[0, 1]], standard("AC"))
    assert "writeDelimitedCharacterData" in error('writeFasta("f", data)', data=data)
