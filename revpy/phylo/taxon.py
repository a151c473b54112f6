"""The things that sit at the tips of trees."""

import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Taxon:
    """`age` is where the taxon sits in a tree; a fossil's true age lies between `min_age` and `max_age`."""

    name: str
    species: str = ""  # the name, if none is given
    age: float = 0.0
    min_age: float = 0.0
    max_age: float = 0.0
    extinct: bool | None = None  # if a table gave its status
    occurrences: tuple[tuple[float, float, int], ...] = ()  # each a youngest age, oldest age and count, if several

    def __post_init__(self) -> None:
        if not self.species:
            object.__setattr__(self, "species", self.name)

    @property
    def oldest_age(self) -> float:
        return max(self.max_age, self.age)

    def __str__(self) -> str:
        return self.name


def name_key(name: str) -> str:
    """What names are matched by. In Newick and NEXUS an underscore stands for a space."""
    return unicodedata.normalize("NFC", name).replace(" ", "_").replace("\xa0", "_")
