"""Logs of vectors whose length changes."""

import json
from pathlib import Path

import numpy as np
import pytest
from rev import run

from revpy.errors import RevError
from revpy.formats.trace_summaries import summarize_files
from revpy.formats.traces import read_text_traces, read_traces

MODEL = """events ~ dnMultiValueEvent(dnPoisson(1), [dnUniform(0, 2), dnLognormal(0, 0.7)], ["time", "size"], [0, 1])
    count := events.getNumberOfEvents()
    sizes := events.getRealPosValues("size")
    times := events.getRealPosValues("time")
"""


def analysis(monitors, more=""):
    return f"{MODEL}chain = mcmc(model(events), [{monitors}], [mvMultiValueEventBirthDeath(events, weight=3)]{more})\n"


def rows_of(path, separator="\t"):
    return [line.split(separator) for line in Path(path).read_text().splitlines()]


def ignore(_):
    pass


@pytest.mark.parametrize("separator", ["\t", ",", " "])
def test_a_last_vector_has_a_field_for_each_element(separator):
    monitors = f"""mnFile(count, times, filename="times.log", separator="{separator}"),
        mnFile(sizes, times, filename="both.log"), mnModel(filename="model.log")"""
    run(analysis(monitors, ', nruns=2, combine="mixed"') + "chain.run(60)")
    (header, *rows), (names, *both) = rows_of("times.log", separator), rows_of("both.log")
    assert header == ["Iteration", "Replicate_ID", "Posterior", "Likelihood", "Prior", "count", "times[]"]
    assert names[-2:] == ["sizes", "times"] == rows_of("model.log")[0][-2:]
    for row, whole in zip(rows, both, strict=True):
        times = [float(cell) for cell in row[6:] if cell]
        assert times == json.loads(whole[-1]) and len(times) == int(row[5]) == len(json.loads(whole[-2])) - 1
    assert {"0", "1", "2"} <= {row[5] for row in rows}

    assert read_text_traces("times.log", "", ignore)[-1].samples.tolist() == [whole[-1] for whole in both]
    warnings = []
    *_, count, times = read_traces("times.log", "", 1, warnings.append)
    assert count.samples.tolist() == [int(row[5]) for row in rows]
    assert times.name == "times" and np.isnan(times.samples).all() and "holds vectors" in "".join(warnings)
    assert "from 2 runs" in summarize_files(["times_run_1.log", "times_run_2.log"], 0.1, ignore)


@pytest.mark.parametrize(
    "text",
    [
        "Iteration\tn\tx[]\n0\t2\t1.5\t2\n1\t0\t\n2\t1\t7\n",
        "Iteration\tn\tx[]\n0\t2\t1.5\t2\n1\t0\n2\t1\t7\n3\t2\t8",
        "# note\nIteration,n,x[],\r\n0,2,1.5,2\r\n1,0,,\r\n2,1,7,\r\n,,,\r\n",
        "Iteration\tn\tx\n0\t2\t[1.5,2]\n1\t0\t[]\n2\t1\t[7]\n",
    ],
    ids=["plain", "trimmed and cut short", "from a spreadsheet", "one field"],
)
def test_all_layouts_read_alike(text):
    Path("x.log").write_bytes(text.encode())
    assert read_traces("x.log", "", 1, ignore)[1].samples.tolist() == [2, 0, 1]
    assert read_text_traces("x.log", "", ignore)[2].samples.tolist() == ["[1.5,2]", "[]", "[7]"]


def test_a_row_that_lacks_a_fixed_column_is_still_refused():
    Path("x.log").write_text("Iteration\tm\tn\tx[]\n0\t1\t2\t1.5\t2\n1\t0\n2\t1\t1\t7\n")
    with pytest.raises(RevError, match="line 3: this row has"):
        read_traces("x.log", "", 1, ignore)


def test_a_resumed_log_is_as_if_unbroken():
    run(analysis('mnFile(times, filename="whole.log")') + "chain.run(40)")
    parts = analysis('mnFile(times, filename="parts.log")')
    run(parts + 'chain.run(20, checkpointFile="saved.state", checkpointInterval=20)')
    run(parts + 'chain.initializeFromCheckpoint("saved.state")\nchain.run(20)')
    assert Path("parts.log").read_text() == Path("whole.log").read_text()


def test_a_log_with_the_vector_in_one_field_goes_on_so():
    Path("old.log").write_text("Iteration\tPosterior\tLikelihood\tPrior\tsizes\n0\t-1\t0\t-1\t[1,2]\n")
    run(analysis('mnFile(sizes, filename="old.log", append=TRUE)') + "chain.run(20)")
    assert len({len(json.loads(sizes)) for _, _, _, _, sizes in rows_of("old.log")[1:]}) > 2
