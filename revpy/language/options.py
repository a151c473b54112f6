"""Settings made with `-o key=value` or setOption()."""

from typing import Any

from revpy.errors import RevError, did_you_mean

DEFAULTS: dict[str, Any] = {
    "outputPrecision": 7,  # significant digits of printed and logged numbers
    "printNodeIndex": True,  # [&index=i] in printed trees
    "cores": 0,  # how many an analysis may use; 0 is all that the process may
    "autoMoves": False,  # add automatic moves to those that a script gives an analysis
    "keepPrevious": True,  # move the files of an earlier run to .previous/ instead of overwriting them
    "debugMCMC": 0,  # above 0, recompute the whole model after every proposal and compare
    "debug": False,  # let an internal error show its Python traceback
}
# RevBayes' settings for its own internals. Scripts set them, and no value of them changes a right result.
_WITHOUT_MEANING = ("useScaling", "scalingDensity", "lineWidth", "tolerance", "logMCMC", "outputColor")
_TRUTH = {"true": True, "false": False, "1": True, "0": False}


class Options(dict[str, Any]):
    def __init__(self) -> None:
        super().__init__(DEFAULTS)

    def check_key(self, key: str) -> None:
        if key not in self:
            raise RevError(f"there is no option '{key}' (there are {', '.join(self)}){did_you_mean(key, self)}")

    def set(self, key: str, text: str) -> str | None:
        """Returns a notice if the option means nothing here."""
        if key in _WITHOUT_MEANING:
            return f"The RevBayes option '{key}' has no counterpart in revpy, and changes nothing."
        self.check_key(key)
        if isinstance(DEFAULTS[key], bool):
            if text.lower() not in _TRUTH:
                raise RevError(f"the option '{key}' is true or false, not '{text}'")
            self[key] = _TRUTH[text.lower()]
        elif text.isdecimal() and len(text) <= (4 if key == "cores" else 2):
            self[key] = int(text)
        else:
            raise RevError(f"the option '{key}' is a small whole number, not '{text}'")
        return None
