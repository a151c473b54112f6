"""Character matrices as other programs write them."""

from pathlib import Path

import numpy as np
import pytest
from rev import error, value

ROWS = {"ant": "ACGTACGTAC-T", "bee": "ACGTACGCACGT", "cow": "ACCTRCGTA?GT"}
HEAD = "#NEXUS\nbegin data;\ndimensions ntax=3 nchar=12;\nformat datatype=dna missing=? gap=-{};\nmatrix\n"
BODY = "".join(f"{name} {row}\n" for name, row in ROWS.items())
END = ";\nend;\n"


def read(text, reader="readCharacterData"):
    Path("data.txt").write_bytes(text.encode())
    return value(f'{reader}("data.txt")')


def refusal(text):
    Path("data.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return error('readCharacterData("data.txt")')


def rows(data):
    return {name: data.row_text(row) for name, row in zip(data.names, data.included_cells())}


def page(start, stop, named=True):
    return "".join(f"{name if named else '':10}{row[start:stop]}\n" for name, row in ROWS.items()) + "\n"


FORMS = {
    "nexus": HEAD.format("") + BODY + END,
    "nexus with a stray remark": HEAD.format("").replace("\n", "\n# my fishes\n", 1) + BODY + END,
    "nexus in capitals": HEAD.format("").upper() + BODY + END.upper(),
    "nexus in lower case": (HEAD.format("") + BODY + END).lower(),
    "nexus on one line": (HEAD.format("") + BODY + END).replace("\n", " "),
    "nexus from ape": "#NEXUS\n[Data written by write.nexus.data.R]\nBEGIN DATA;\n  DIMENSIONS NTAX=3 NCHAR=12;\n"
    "  FORMAT DATATYPE=DNA MISSING=? GAP=- INTERLEAVE=YES;\n  MATRIX\n" + page(0, 8) + page(8, 12) + "  ;\nEND;\n",
    "nexus for MrBayes": HEAD.format(" interleave")
    + "[1  [nested] 5]\n"
    + page(0, 5)
    + page(5, 12)
    + END
    + "begin mrbayes;\ncharset a = 1-12\\3;\nlset nst=6;\nend;\n",
    "nexus with matchchar": HEAD.format(" matchchar=.")
    + "ant ACGTACGTAC-T\nbee .......C..G.\ncow ..C.R....?G.\n"
    + END,
    "nexus with its own symbols": HEAD.format("").replace("=?", "=*") + BODY.replace("?", "*") + END,
    "nexus with wrapped rows": HEAD.format("") + "".join(f"{n}\n{r[:7]}\n{r[7:]}\n" for n, r in ROWS.items()) + END,
    "nexus with a taxa block": "#NEXUS\nbegin taxa; dimensions ntax=3; taxlabels ant 'bee' cow; end;\n"
    "begin characters; dimensions nchar=12; format datatype=dna; matrix\n"
    + "".join(f"{name} {ROWS[name]}\n" for name in ("cow", "ant", "bee"))
    + END,
    "fasta": "".join(f">{name}\n{row}\n" for name, row in ROWS.items()),
    "fasta wrapped": "".join(f"> {name} \n{row[:5].lower()}\n{row[5:]}\n\n" for name, row in ROWS.items()),
    "phylip": "3 12\n" + BODY,
    "phylip interleaved": " 3  12\n" + page(0, 6) + page(6, 12, named=False),
    "phylip interleaved with names": "3 12 I\n" + page(0, 6) + page(6, 12),
    "phylip wrapped": "3 12\n" + "".join(f"{n}  {r[:4]} {r[4:8]}\n{r[8:]}\n" for n, r in ROWS.items()),
}
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(form):
    for saved in SAVED.values():
        data = read(saved(FORMS[form]))
        assert (data.kind, list(rows(data).items())) == ("DNA", list(ROWS.items()))


def test_strict_phylip_names_touch_the_sequence():
    assert rows(read("2 4\nHomo sapieACGT\nPan       ACGA\n")) == {"Homo sapie": "ACGT", "Pan": "ACGA"}


def test_polymorphism_and_uncertainty_stay_apart():
    data = read(
        "#NEXUS\nBEGIN TAXA; DIMENSIONS NTAX=2; TAXLABELS 'a''s b' c; END;\nBEGIN CHARACTERS; TITLE 'x; y';\n"
        'DIMENSIONS NCHAR=4; FORMAT DATATYPE = STANDARD GAP = - MISSING = ? SYMBOLS = "  0 1 2";\n'
        "CHARSTATELABELS 1 'size (mm)' / small large, 2 tail;\nMATRIX\n'a''s b' (0 1){12}(0,2)(1-)\nc 012?\n;\nEND;"
    )
    assert rows(data) == {"a's b": "(01){12}(02)?", "c": "012?"}
    assert [data.alphabet.is_polymorphic(code) for code in data.cells[0]] == [True, False, True, False]


def test_mixed_types_give_one_matrix_each():
    text = "#NEXUS\nbegin data; dimensions ntax=2 nchar=4; format datatype=mixed(DNA:1-2,Standard:3-4); matrix\n"
    parts = read(text + "a AC01\nb GT12\n" + END)
    assert [rows(part) for part in parts] == [{"a": "AC", "b": "GT"}, {"a": "01", "b": "12"}]


def test_stray_text_between_blocks_hides_none():
    assert len(read(FORMS["nexus"] + "[a note]] let's begin the next\n" + FORMS["nexus"][7:])) == 2


def test_the_exset_in_force_excludes_characters():
    sets = "begin sets; charset third = 3-.\\3; charset both = third 1; end; begin assumptions; exset * x = both; end;"
    assert read(FORMS["nexus"] + sets).included_characters.tolist() == [1, 3, 4, 6, 7, 9, 10]


def test_sets_that_name_each_other_are_read_once():
    sets = "charset s0 = 2 s60;" + "".join(f"charset s{n + 1} = s{n} s{n};" for n in range(60))
    data = read(FORMS["nexus"] + f"begin sets; {sets} exset * x = s60; end;")
    assert np.flatnonzero(~data.character_mask).tolist() == [1]


def test_continuous_cells():
    text = (
        "#NEXUS\nbegin data; dimensions ntax=2 nchar=3; format datatype=continuous; matrix\na 1e+05 ? -.5\nb NA 2 3\n"
    )
    np.testing.assert_array_equal(read(text + END).cells, [[1e5, np.nan, -0.5], [np.nan, 2, 3]])


@pytest.mark.parametrize(
    ("letters", "kind"), [("ACGTACGTXN", "DNA"), ("ACGUACGU", "RNA"), ("MKIVE?PQW*", "Protein"), ("0120", "Standard")]
)
def test_the_type_of_fasta_comes_from_its_letters(letters, kind):
    assert read(f">gb|1|a b\n{letters}\n").kind == kind


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (FORMS["nexus"].replace("CACGT", "CACG"), "line 7: bee has 11 characters, but NCHAR declares 12"),
        (FORMS["nexus"].replace("bee", "ant"), "lines 6 and 7: two taxa are called ant"),
        (FORMS["nexus"].replace("R", "J"), "line 8: character 5 of cow is 'J'"),
        (FORMS["nexus"][:-12], "cut short"),
        (FORMS["nexus"].replace("nchar=12", "nchar=99999999999999"), "NCHAR declares 99999999999999"),
        (FORMS["nexus"].replace("ntax=3", "ntax=99999999999999"), "has 3 taxa, but NTAX declares"),
        (FORMS["nexus"].replace("ntax=3", "ntax=" + "9" * 5000), "NTAX must be a whole number"),
        ("99999999999 99999999999\n" + BODY, "the first line declares"),
        (FORMS["fasta"] + ">dog\nACG\n", "line 7: dog has 3 characters, but the sequences must be aligned"),
        (">ant\nAC\n>abeille_dor\xe9e\nAC\n".encode("latin-1"), "line 3: the file is not UTF-8"),
        (FORMS["fasta"].encode("utf-16"), "not UTF-8"),
        ("taxon,x\nant,1\n", "readDelimitedCharacterData"),
    ],
    ids=lambda item: str(item)[-30:],
)
def test_a_fault_is_named(text, named):
    message = refusal(text)
    assert message.startswith("data.txt")
    assert named in message


def test_a_folder_gives_its_matrices_in_order():
    Path("genes").mkdir()
    for name, text in {"b.fa": ">x\nAC\n", "a.fa": ">x\nACG\n", "notes.txt": "hello"}.items():
        Path("genes", name).write_text(text)
    assert [data.filename for data in value('readDiscreteCharacterData("genes")')] == ["a.fa", "b.fa"]
