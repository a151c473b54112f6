"""Logs that end in a vector of changing length, with a field for each element under the one heading `name[]`."""

import re
from collections.abc import Callable, Iterable

from revpy.formats.tables import as_cell

OPEN_END = "[]"
_LAST_HEADING = re.compile(rf'(?:^|([^\w."]))"?[\w.]+(?:\[\d+\])*{re.escape(OPEN_END)}"?(?:\1|\s)*$')


def folding(lines: Iterable[str]) -> Callable[[list[str]], list[str]]:
    """For the log that starts with these lines, what turns such a vector into one field, `[1.5,2.5]`, under `name`."""
    header = next((line for line in lines if line.strip()), "")
    if not ((last := _LAST_HEADING.search(header)) and (separator := last[1])):
        return lambda lines: lines
    mark, count = re.escape(separator), header.count(separator, 0, last.end(1))
    # An editor may have trimmed the separator before an empty vector.
    fixed_part = re.compile(rf'(?:(?:"(?:[^"]|"")*+"|[^{mark}\n]*+)(?:{mark}|$)){{{count}}}')

    def fold(line: str) -> str:
        if line == header:
            return "".join(line.rsplit(OPEN_END, 1))
        if not line.strip(f"{separator} \n") or line.count(separator) < count - 1:
            return line
        if not (found := fixed_part.match(line)):
            return line
        fixed, rest = found[0].removesuffix(separator), line[found.end() :].rstrip(f"{separator} \n")
        is_whole = line.endswith("\n")  # else there is no telling how many elements were cut off
        vector = f"[{rest.replace(separator, ',')}{']' * is_whole}"
        return fixed + separator + as_cell(vector, separator) + "\n" * is_whole

    return lambda lines: list(map(fold, lines))
