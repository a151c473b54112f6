"""Summaries of ancestral states and character histories, on logs small enough to work by hand."""

from pathlib import Path

import pytest
from rev import error, run, value

# C is node 1, B 2, A 3, their ancestor 4 and the root 5.
SETUP = 'tree = readTrees(text="((A:1,B:1):1,C:2);")[1]; states = readAncestralStateTrace("s.log")\n'


def log(header, *rows):
    lines = [f"Iteration {header}", *(f"{10 * i} {row}" for i, row in enumerate(rows))]
    Path("s.log").write_text("\n".join(lines).replace(" ", "\t") + "\n")


def summary(options=""):
    return value(f"ancestralStateTree(tree, states, burnin=0{options})", SETUP).node_annotations


@pytest.fixture
def ends():
    log("end_4 end_5", "0,7 0,7", "0,7 0,7", "1,7 0,7", "1,7 1,7", "1,8 2,7")


@pytest.mark.usefixtures("ends")
def test_marginal_states():
    found = summary(", nStates=2")
    assert list(found[4].items()) == [
        ("posterior", "1.000000"),
        ("anc_state_1", "0"),
        ("anc_state_1_pp", "0.600000"),
        ("anc_state_2", "1"),
        ("anc_state_2_pp", "0.200000"),
        ("anc_state_other_pp", "0.200000"),
    ]
    assert (found[3]["anc_state_1"], found[0]["anc_state_1"]) == ("1", "NA")
    assert summary(", site=2")[3]["anc_state_1_pp"] == "0.800000"


@pytest.mark.usefixtures("ends")
def test_conditional_states_and_means():
    found = summary(', reconstruction="conditional"')[3]
    assert (found["anc_state_1"], found["anc_state_1_pp"]) == ("0", "0.666667")
    assert summary(', summary_statistic="mean"')[4]["mean"] == "0.600000"


@pytest.mark.usefixtures("ends")
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ancestralStateTree(tree, states, site=3)", "no site 3"),
        ("ancestralStateTree(tree, states, include_start_states=TRUE)", "no start states"),
        ("ancestralStateTree(simTree(4), states)", "has 7 nodes, but the states were drawn on one with 5"),
        ("ancestralStateTree(tree, states, treeTrace([tree]))", "1 trees for 5 samples"),
        ("characterMapTree(tree, states)", "is not a history"),
    ],
)
def test_mistakes(call, message):
    assert message in error(SETUP + call)


def test_start_states():
    log("start_4 end_4 start_5 end_5", "0 1 0 0", "2 1 0 0", "2 0 0 0", *["? ? ? ?"] * 3)
    found = summary(", include_start_states=TRUE")
    assert (found[3]["start_state_1"], found[3]["end_state_1"], found[4]["start_state_1"]) == ("2", "1", "NA")


def test_sampled_trees_are_matched_by_clade_and_by_logged_index():
    log("end_4 end_5", "a r", "r a", "x r")
    Path("t").write_text(
        "((A[&index=1],B[&index=2])[&index=4],C[&index=3])[&index=5];\n"
        "(C[&index=3],(A[&index=1],B[&index=2])[&index=5])[&index=4];\n"
        "((A[&index=1],C[&index=3])[&index=4],B[&index=2])[&index=5];\n"
    )
    found = summary(', tree_trace=readAncestralStateTreeTrace("t")')
    assert [found[3][key] for key in ("posterior", "anc_state_1", "anc_state_1_pp")] == ["0.666667", "a", "1.000000"]
    assert found[4]["anc_state_1_pp"] == "1.000000"


@pytest.fixture
def histories():
    rest = "{0,1} {0,1} {0,1} {0,0}"
    log("1 2 3 4 5", f"{{1,1.2:0,0.8}} {rest}", f"{{1,0.3:2,0.1:0,1.6}} {rest}", f"{{1,2}} {rest}")


@pytest.mark.usefixtures("histories")
def test_character_map():
    files = 'character_file="c", posterior_file="p", shift_prob_file="s"'
    run(f"{SETUP}characterMapTree(tree, states, {files}, burnin=0, num_time_slices=4)")
    c, p, s = (Path(name).read_text().replace(",0.500000", "") for name in "cps")
    assert c == "((A:{0:0},B:{0:0}):{0:0},C:{1:1:1:0});\n"
    assert p.endswith("C:{100:66:66:66});\n")
    assert s.endswith("C:{33:0:33:0});\n")
    tree = value('characterMapTree(tree, states, burnin=0, num_time_slices=4, reconstruction="conditional")', SETUP)
    assert tree.node_annotations[0]["map_character_history_posteriors"].endswith(":50,0.500000:66,0.500000}")


@pytest.mark.usefixtures("histories")
def test_histories_of_another_tree_are_refused():
    script = 'characterMapTree(readTrees(text="(C:2,(A:1,B:1):1);")[1], states)'
    assert "but the branch has length" in error(SETUP + script)


@pytest.mark.usefixtures("histories")
def test_event_table():
    run(f'{SETUP}summarizeCharacterMaps(states, tree, file="e", burnin=0)')
    rows = Path("e").read_text().replace("\t", " ").splitlines()
    assert rows[1:5] == [
        "0 1 2 0 0 1 1.2 anagenetic 5 NA NA",
        "10 1 2 0 0 2 0.4 anagenetic 5 NA NA",
        "10 1 2 0 2 1 0.3 anagenetic 5 NA NA",
        "20 1 2 0 1 1 NA no_change 5 NA NA",
    ]
    assert rows[-1] == "20 5 2 2 0 1 2 cladogenetic NA 4 1"


def hung_from_the_other_side():
    """The inner branch has state 0 for its 3 units next to A and B, and then state 1. The summary has C and D below."""
    tips = "(A[&index=1]:1,B[&index=2]:1)[&index=5]:4,C[&index=3]:1,D[&index=4]:1"
    Path("t.log").write_text(f"Iteration\tpsi\n0\t({tips})[&index=6];\n")
    return """
        tree = readTrees(text="(A:1,B:1,(C:1,D:1):4);", treetype="non-clock")[1]
        trees = readTreeTrace("t.log", treetype="non-clock", burnin=0); states = readAncestralStateTrace("s.log")
    """


def test_a_branch_of_an_unrooted_tree_is_mapped_whichever_way_it_hung():
    log("1 2 3 4 5 6", "{0,1} {0,1} {1,1} {1,1} {0,3:1,1} {1,0}")
    setup = hung_from_the_other_side()
    found = value("characterMapTree(tree, states, trees, burnin=0, num_time_slices=10)", setup).node_annotations
    assert [part[0] for part in found[4]["map_character_history"][1:].split(":")] == list("11100000")
    assert found[5]["map_character_history"].startswith("{0,")
    run(setup + 'summarizeCharacterMaps(tree, states, trees, file="e.tsv", burnin=0)')
    rows = [line.split("\t")[1:8] for line in Path("e.tsv").read_text().splitlines()]
    assert rows[5:] == [["5", "5", "1", "0", "1", "2", "anagenetic"], ["6", "1", "1", "0", "0", "NA", "no_change"]]


def test_a_branch_of_an_unrooted_tree_starts_at_the_parent_in_the_summary():
    log("start_5 end_5 start_6 end_6 end_1 end_2 end_3 end_4", "1 0 1 1 0 0 1 1")
    call = "ancestralStateTree(tree, states, trees, burnin=0, include_start_states=TRUE)"
    found = value(call, hung_from_the_other_side()).node_annotations
    assert (found[5]["end_state_1"], found[4]["start_state_1"], found[4]["end_state_1"]) == ("0", "0", "1")


def test_states_that_were_drawn_on_another_tree_are_noticed(capsys):
    header = "start_1 start_2 start_3 start_4 end_4 end_5"
    log(header, "G A A G A G")
    assert summary()[3]["anc_state_1"] == "A"
    log(header, "G A A G A G", "A G A G A G")  # A and C are sisters in the second
    assert "its tree_trace" in error(SETUP + "ancestralStateTree(tree, states, burnin=0)")
    log(header, "0 1 0 1 0 1")
    summary(", include_start_states=TRUE")
    assert "speciation" not in capsys.readouterr().err
    summary()
    assert "unless states change at speciation" in capsys.readouterr().err
