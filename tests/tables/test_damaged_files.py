"""Any file ends in a result or a Rev error that names the file."""

import random
import re
from pathlib import Path

import pytest
from rev import run

from revpy.errors import RevError

TABLE = 'taxon,min_age,max_age,status\nant,0,1.5,extant\n"b, c",2,3e1,extinct\ncow,1,2,extinct\n'
STATES = "species;x;y\nant;0;A+B\nbee;1/2;NA\ncow;2;B\n"
MATRIX = "readCharacterData(f)"
CASES = [
    (
        MATRIX,
        "#NEXUS\nbegin taxa; title t; dimensions ntax=2; taxlabels a 'b c'; end;\n"
        "begin characters; link taxa=t; dimensions nchar=4;\n"
        'format datatype=standard symbols="0~2" equate="x=(01)" matchchar=. interleave;\n'
        "matrix\na 0(12) [note]\n'b c' .x\n\na {01}-\n'b c' ?1\n;\neliminate 2;\nend;\n"
        "begin sets; charset s = 1-.\\2; exset * e = s; end;\n",
    ),
    (
        MATRIX,
        "#NEXUS\nbegin data; dimensions ntax=2 nchar=3;\n"
        "format datatype=mixed(dna:1-2,standard:3); matrix\na AC0\nb G\nT1\n; end;",
    ),
    (
        MATRIX,
        "#NEXUS\nbegin data; dimensions ntax=2 nchar=2; format datatype=continuous; matrix\na 1.5 ?\nb -2 1e3\n; end;",
    ),
    (MATRIX, ">a b\nACGT\nAC\n>c\nAC-TNN\n"),
    (MATRIX, "2 6\nant ACG\nbee A.T\n\nTTA\nT?A\n"),
    ("readTaxonData(f)", TABLE),
    ("readTable(f, header=TRUE, rownames=TRUE)", TABLE),
    ("readTable(f)", STATES),
    ('readTraits(f, "max_age")', TABLE),
    ('readTraits(f, "y")', STATES),
    ('readTraits(f, "x", states=0:2)', STATES),
    ("readDelimitedCharacterData(f)", "n,a,b\nant,0,(1 2)\nbee,3,?\n"),
    ('readDelimitedCharacterData(f, type="Standard")', "ant\t0\t1\nbee\t2\t0+1\n"),
    ('readDelimitedCharacterData(f, type="Continuous")', '"","taxon","x"\n"1","ant",1.5\n"2","bee",NA\n'),
    ("readMatrix(f)", "a b\n1 2,5\n3 4\n"),
    (
        "readTrace(f).summarize()",
        "# c\nIteration\tReplicate_ID\tx\n" + "".join(f"{i}\t{i % 2}\t{i * i}.5\n" for i in range(9)),
    ),
]
PIECES = [*"\n\n\t ,;\"'[](){}=-?.#>*+/\\019Aé²٣\0\x0c\u2028", "", "NA", "inf", "1e999", "9" * 30, "9" * 5000, "end;"]


def damaged(text, rng):
    for _ in range(rng.randint(1, 4)):
        parts = re.findall(rng.choice([r"(?s).", r"(?s)\w+|.", r".*\n|.+"]), text) or [""]
        place = rng.randrange(len(parts))
        stop = rng.choice([place, place + 1, place + 1, place + 3, *[len(parts)] * (rng.random() < 0.3)])
        parts[place:stop] = rng.choice([rng.choice(PIECES), rng.choice(parts), ""])
        text = "".join(parts)
    return text


def outcome(session, call, text):
    Path("f.txt").write_bytes(text.encode())
    try:
        session.run(f"x = {call}" if call.endswith("f)") else call)
    except RevError as error:
        return error.message
    return ""


@pytest.mark.parametrize(("call", "text"), CASES, ids=range(len(CASES)))
def test_damage_ends_in_a_result_or_a_message(call, text):
    rng, session = random.Random(1), run('f = "f.txt"')
    assert outcome(session, call, text) == ""
    for _ in range(150):
        broken = damaged(text, rng)
        message = outcome(session, call, broken)
        assert not message or "f.txt" in message or "no traces" in message, (broken, message)
