"""Patterns that look alike below a node share one message there (Kobert, Stamatakis and Flouri 2017).

Such patterns are a *class* of the node. A tip's classes are its codes, and another node's are the distinct pairs of
its children's classes. They depend only on which tips the node has, so a move that keeps those keeps its classes.
"""

from revpy.kernels.types import Shorts

MOST_PAIRS = 1 << 17


def classify(classes: Shorts, firsts: Shorts, of_left: Shorts, of_right: Shorts, stride: int, table: Shorts) -> int:
    """Set each pattern's class, and each class's first pattern. Returns the number of classes.

    `stride` is the right child's number of classes; 0 gives each pattern its own class. `table` starts and ends empty.
    """
    if not stride:
        for pattern in range(classes.size):
            classes[pattern] = firsts[pattern] = pattern
        return classes.size
    count = 0
    for pattern in range(classes.size):
        # Without a branch, which could not be predicted.
        key = (int(of_left[pattern]) * stride + int(of_right[pattern])) & (MOST_PAIRS - 1)
        known, firsts[count] = int(table[key]), pattern
        is_new = 0 if known else 1
        count += is_new
        known |= count & -is_new
        table[key], classes[pattern] = known, known - 1
    for number in range(count):
        first = firsts[number]
        table[(int(of_left[first]) * stride + int(of_right[first])) & (MOST_PAIRS - 1)] = 0
    return count
