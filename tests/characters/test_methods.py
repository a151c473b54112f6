"""Recoding and statistics, against slow versions of their definitions."""

import math
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
import pytest
from rev import error, value

from revpy.phylo.alphabets import DNA, standard
from revpy.phylo.characters import ContinuousData, DiscreteData


def matrix(*rows, alphabet=DNA):
    codes = [[alphabet.symbols.index(letter) for letter in row] for row in rows]
    return DiscreteData.from_codes([f"t{row + 1}" for row in range(len(rows))], codes, alphabet)


def rows(data):
    return [data.row_text(row) for row in data.included_cells()]


def random_rows(letters):
    rng = np.random.default_rng(5)
    base = rng.choice(list("ACGT"), 60)
    return ["".join(np.where(rng.random(60) < 0.15, rng.choice(list(letters), 60), base)) for _ in range(7)]


@pytest.mark.parametrize("skip", [False, True])
def test_statistics_of_sites_and_taxa(skip):
    texts = random_rows("ACGT-?R")

    def of(method, arguments=""):
        return value(f"d.{method}({arguments}{str(skip).upper()})", d=matrix(*texts))

    def counted(letters):
        return [letter for letter in letters if letter in "ACGT" or not skip]

    def gc(letters):
        return np.mean([letter in "GC" for letter in counted(letters)])

    invariant = [len(set(counted(site))) < 2 for site in zip(*texts)]
    blocks = [(kind, len(list(block))) for kind, block in groupby(invariant)]
    assert of("getInvariantSiteIndices") == [site + 1 for site, kind in enumerate(invariant) if kind]
    assert of("numInvariableBlocks") == sum(kind for kind, _ in blocks)
    assert of("maxInvariableBlockLength") == max(length for kind, length in blocks if kind)
    assert of("maxVariableBlockLength") == max(length for kind, length in blocks if not kind)
    assert of("maxGcContent") == pytest.approx(max(map(gc, texts)))
    assert of("varGcContentByCodonPosition", "2, ") == pytest.approx(np.var([gc(row[1::3]) for row in texts], ddof=1))
    sites = [site for site in zip(*texts) if not skip or set(site) <= set("ACGT")]
    pairs = combinations(zip(*sites), 2)
    differences = [sum(a != b and {a, b} <= set("ACGT") for a, b in zip(*pair)) for pair in pairs]
    assert (of("minPairwiseDifference"), of("maxPairwiseDifference")) == (min(differences), max(differences))


def test_statistics_go_by_the_included_cells():
    data = matrix("GGAA", "GCAT", "AAAA")
    setup = 'd.excludeTaxa("t3"); d.excludeCharacter(4)'
    assert value("d.getInvariantSiteIndices()", setup, d=data) == [1, 3]
    assert value("d.getEmpiricalBaseFrequencies()", setup, d=data) == pytest.approx([2 / 6, 1 / 6, 3 / 6, 0])


def test_population_statistics():
    data = matrix("AAAAA", "AACAA", "ACCAA", "CCCAA")  # 3 segregating sites; 10 differences in 6 pairs
    assert value("fnSegregatingSites(d)", d=data) == 3
    assert value("fnTajimasPi(d)", d=data) == pytest.approx(10 / 6 / 5)
    assert value("fnWattersonsTheta(d, perSite=FALSE)", d=data) == pytest.approx(18 / 11)


def test_tajimas_d_agrees_with_dendropy():
    import dendropy
    from dendropy.calculate import popgenstat

    texts = random_rows("ACGT")
    theirs = dendropy.DnaCharacterMatrix.from_dict({str(row): text for row, text in enumerate(texts)})
    assert value("fnTajimasD(d)", d=matrix(*texts)) == pytest.approx(popgenstat.tajimas_d(theirs))


def test_a_missing_sequence_adds_no_variation():
    texts = random_rows("ACGT")
    script = "[fnSegregatingSites(d), fnTajimasPi(d), fnWattersonsTheta(d)]"
    assert value(script, d=matrix(*texts, "?" * 60)) == pytest.approx(value(script, d=matrix(*texts)))


def test_frequencies_and_pattern_likelihood():
    data = matrix("AAR-", "CCCC")
    np.testing.assert_allclose(value("d.computeStateFrequencies()", d=data), [[5 / 6, 0, 1 / 6, 0], [0, 1, 0, 0]])
    assert value("d.computeMultinomialProfileLikelihood()", d=data) == pytest.approx(math.log(0.5**2 * 0.25**2))


def test_statistics_of_measurements_pass_over_missing_values():
    values = [1.5, -2.0, 7.0, 3.25, 0.5]
    data = ContinuousData.from_values(list("abcdef"), [[x] for x in [*values, math.nan]])
    gaps = [abs(a - b) for a, b in combinations(values, 2)]
    found = value("[d.meanValue(1), d.var(1), d.minDifference(1), d.meanDifference(1), d.varDifference(1)]", d=data)
    assert found == pytest.approx([np.mean(values), np.var(values, ddof=1), 1, np.mean(gaps), np.var(gaps, ddof=1)])
    setup = 'd.setTaxonObject("a", taxon("a", "s")); d.setTaxonObject("c", taxon("c", "s"))'
    assert value("[d.maxSpeciesDifference(1), d.withinSpeciesVar(1, 1)]", setup, d=data) == [6.25, 15.125]


def test_ranges():
    data = matrix("100", "011", "111", "1?0", "???", alphabet=standard("01"))
    dec = value("formatDiscreteCharacterData(d)", d=data)
    assert rows(dec) == ["1", "6", "7", "{1 4}", "?"]
    descriptions = ["000", "100", "010", "001", "110", "101", "011", "111"]
    assert value("d.getStateDescriptions()", d=dec) == descriptions
    assert rows(value('formatDiscreteCharacterData(d, "GeoSSE")', d=data))[:3] == ["0", "5", "6"]
    assert "the range of t3, 111, is not among the 7" in error('formatDiscreteCharacterData(d, "DEC", 7)', d=data)
    wide = matrix("1" + "0" * 59, alphabet=standard("01"))
    assert "too many ranges" in error("formatDiscreteCharacterData(d)", d=wide)
    assert len(value('formatDiscreteCharacterData(d, "DEC", 70)', d=wide).alphabet.states) == 70


def test_hidden_and_joint_states():
    a, b = matrix("0", "1", "?", alphabet=standard("01")), matrix("2", "1", "0", alphabet=standard("012"))
    assert rows(value("a.expandCharacters(2)", a=a)) == ["{0 2}", "{1 3}", "?"]
    assert rows(value("combineCharacter(a, b)", a=a, b=b)) == ["2", "4", "{0 3}"]


def test_translation():
    data = matrix("ATGTGGGCNTAA---")
    assert rows(value('d.translateCharacters("AA")', d=data)) == ["MWA?-"]
    assert rows(value('d.translateCharacters("Codon")', d=data)) == ["ATG TGG {GCA GCC GCG GCT} ? -"]


def test_concatenation_matches_taxa_by_name():
    Path("a.fa").write_text(">x y\nAC\n>z\nGT\n")
    Path("b.fa").write_text(">w\nT\n>x_y\nG\n")
    setup = 'a = readCharacterData("a.fa"); b = readCharacterData("b.fa")'
    assert rows(value('concatenate(a, b, merge="union")', setup)) == ["ACG", "GT?", "??T"]
    assert rows(value('concatenate(a, b, merge="intersection")', setup)) == ["ACG"]
    assert "z, w" in error(f"{setup}; concatenate(a, b)")


def test_partitions_by_number_of_states():
    data = matrix("0020", "1001", alphabet=standard("012"))
    parts = value("d.getNumStatesVector()", "d.excludeCharacter(4)", d=data)
    assert [part.included_characters.tolist() for part in parts] == [[1], [0], [2]]


def test_a_partition_keeps_earlier_exclusions():
    for call, kept in {"setCodonPartition(1)": [4], "setNumStatesPartition(2)": [3, 4]}.items():
        data = matrix("1011", "0000", alphabet=standard("01"))
        assert value("d.getIncludedCharacterIndices()", f"d.excludeCharacter(1); d.{call}", d=data) == kept


def test_only_sites_without_any_state_count_as_missing():
    assert rows(value("d", "d.excludeMissingSites()", d=matrix("A?-C", "??NC"))) == ["AC", "?C"]


def test_names_serve_as_taxa():
    data = matrix("A", "C")
    assert value("d.names()[2].getName()", d=data) == "t2"
    assert value("d.taxonIndex(d.names()[2])", d=data) == 2


def test_making_cells_missing():
    assert rows(value("d", "d.applyMissingSitesMask(r)", d=matrix("ACGT"), r=matrix("A-?A"))) == ["A-?T"]
    script = "d.replaceRandomSitesByMissingData(0.3)"
    assert value('d.percentageMissing("t1")', script, d=matrix("A" * 4000)) == pytest.approx(0.3, abs=0.03)
