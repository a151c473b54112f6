"""Methods of strings. Positions count from 1."""

from revpy.builtins.core.vectors import element
from revpy.builtins.registry import function
from revpy.errors import RevError


@function("String.size() -> Natural")
def size(text: str) -> int:
    """The number of characters.

    > name <- "Homo_sapiens"
    > name.size()
    """
    return len(text)


@function("String.charAt(index: Natural) -> String")
def character_at(text: str, index: int) -> str:
    """The character at a position.

    > name <- "Homo_sapiens"
    > name.charAt(6)
    """
    return str(element(text, index))


@function("String.find|indexOf(substr: String) -> Natural")
def find(text: str, part: str) -> int:
    """Where a text first occurs in this one, or 0 if it does not.

    > name <- "Homo_sapiens"
    > name.find("_")
    """
    return text.find(part) + 1


@function("String.substr(begin: Natural, end: Natural) -> String")
def substring(text: str, begin: int, end: int) -> str:
    """The characters from begin to end, both included.

    > name <- "Homo_sapiens"
    > name.substr(1, 4)
    """
    if not 1 <= begin <= end + 1 or end > len(text):
        raise RevError(f"a text of {len(text)} characters has none from {begin} to {end}")
    return text[begin - 1 : end]
