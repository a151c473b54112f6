import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from figures import FOUR, call, drawn, tree_from, write, write_log
from matplotlib import image, pyplot
from rev import command

from revpy.cli import main
from revpy.session import Session

PLOT = f'plotTree(readTrees(text="{FOUR}")[1]'


def svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_the_name_chooses_the_format_and_nothing_is_printed(capsys):
    Session().run(f'for (kind in ["PNG", "svg", "pdf"]) {PLOT}, "new/a." + kind, width=4, height=3)')
    assert image.imread("new/a.PNG").shape[:2] == (450, 600)
    assert "A" in svg_texts("new/a.svg")
    assert Path("new/a.pdf").read_bytes().startswith(b"%PDF")
    assert capsys.readouterr() == ("", "")


def test_names_stay_text():
    tree = tree_from("(('$a_b$':1,'x<y&z':1):1,'$\\frac$':2);")
    call("plotTree", tree, "a.svg", title="$5 or $6", colorBy=[0.001, 1, 1, 10])
    assert {"$a_b$", "x<y&z", "$\\frac$", "$5 or $6", "0.01"} <= set(svg_texts("a.svg"))
    figure = call("plotDensity", write_log("a.log", {"_hidden": np.arange(9) / 7, "$x^$": np.arange(9) / 5}))
    figure.savefig("b.svg")
    assert {"_hidden", "$x^$"} <= set(svg_texts("b.svg"))


def test_without_a_display_a_file_is_asked_for():
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name} | {"MPLBACKEND": "agg"}
    result = command("-e", PLOT + ")", env=headless)
    assert result.returncode == 1
    assert 'name a file, as with file="plot.png"' in result.stderr


def test_with_a_display_the_figure_is_shown_and_then_closed(monkeypatch):
    shown = []
    pyplot.switch_backend("agg")
    monkeypatch.setattr("matplotlib.backends.backend_agg.FigureCanvasAgg.required_interactive_framework", "tk")
    monkeypatch.setattr(pyplot, "show", lambda block: shown.append(pyplot.gcf()))
    Session().run(PLOT + ")")
    assert len(drawn(shown[0], "tip")) == 4
    assert not pyplot.get_fignums()


def test_a_notebook_shows_the_figure_inline():
    script = f"""
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
shell = InteractiveShell.instance()
shell.kernel = None
shell.run_cell("%load_ext revpy")
with capture_output() as captured:
    shell.run_cell('''%%rev\\n{PLOT})''')
    shell.run_cell("from revpy.rev import plotTree, pbtree\\ndisplay(plotTree(pbtree(n=3)))")
print(["image/png" in output.data for output in captured.outputs])
"""
    environment = os.environ | {"IPYTHONDIR": str(Path("ipython").absolute())}
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment, timeout=120
    )
    assert result.stdout == "[True, True]\n", result.stderr


def test_a_check_writes_no_figure_and_opens_no_window():
    assert main(["check", write("a.Rev", f'{PLOT}, "a.png")\n{PLOT})\n')]) == 0
    assert [path.name for path in Path().iterdir()] == ["a.Rev"]


def test_matplotlib_is_not_imported_with_the_builtins():
    script = "import sys, revpy.builtins; revpy.builtins.load_library(); print('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize(
    ("words", "texts"),
    [
        ("trace a.log b.log --vars rate[1:2] --burnin 10", {"rate[2]", "run 2"}),
        ("density a.log --vars rate --prior a.log --title 2024", {"rate[3]", "prior", "2024"}),
        ("correlations a.log --vars rate --names a b c", {"0.10*", "c"}),
        ("rates a.log --vars rate --times 5 10 --maxAge 40", {"rate", "40"}),
        ("matrix a.log --states on off", {"on", "7"}),
        ("estimates a.log --vars rate --truth -1 0.2 0.3", {"95% intervals hold 2 of the 3 true values"}),
        ("tree a.tre --tipStates x.csv x size --traitNames wet big --no-tipLabels", {"yes", "8", " big"}),
        ("phenogram a.tre --x x.csv size --ylab Size --no-intervals", {"Size", "D"}),
    ],
)
def test_the_command_draws_from_files(words, texts):
    rates = np.array([0.1, 0.2, 0.3]) + np.tile([[-0.01], [0.01]], (20, 1))
    write_log("a.log", {"rate": rates, "Q": np.tile([[-7, 7], [2, -2]], (40, 1, 1))})
    write_log("b.log", {"rate": rates[::-1], "Q": np.tile([[-7, 7], [2, -2]], (40, 1, 1))})
    write("a.tre", FOUR)
    write("x.csv", "taxon,x,size\nA,yes,1\nB,no,2\nC,no,4\nD,yes,8\n")
    assert main(["plot", *words.split(), "-o", "a.svg"]) == 0
    assert texts <= set(svg_texts("a.svg"))


def test_the_command_explains_a_bad_option(capsys):
    assert main(["plot", "tree", write("a.tre", FOUR), "--width", "wide", "-o", "a.png"]) == 1
    assert "--width needs a number, not 'wide'" in capsys.readouterr().err
