"""Patterns that look alike below a node share one message there (Kobert, Stamatakis and Flouri 2017).

Such patterns are a *class* of the node. A tip's classes are its codes, and another node's are the distinct pairs of
its children's classes. They are numbered as they first appear, so a move that keeps a node's tips keeps its classes.
"""

from revpy.kernels.types import Shorts

MOST_PAIRS = 1 << 17


def classify(
    classes: Shorts, lefts: Shorts, rights: Shorts, of_left: Shorts, of_right: Shorts, stride: int, table: Shorts
) -> int:
    """Set each pattern's class, and each class's pair. Returns the number of classes.

    `stride` is the right child's number of classes; 0 gives each pattern its own class. `table` starts and ends empty.
    """
    if not stride:
        for pattern in range(classes.size):
            classes[pattern], lefts[pattern], rights[pattern] = pattern, of_left[pattern], of_right[pattern]
        return classes.size
    count = 0
    for pattern in range(classes.size):
        # Without a branch, which could not be predicted.
        left, right = of_left[pattern], of_right[pattern]
        lefts[count], rights[count] = left, right
        key = (int(left) * stride + int(right)) & (MOST_PAIRS - 1)
        known = int(table[key])
        is_new = 0 if known else 1
        count += is_new
        known |= count & -is_new
        table[key], classes[pattern] = known, known - 1
    for number in range(count):
        table[(int(lefts[number]) * stride + int(rights[number])) & (MOST_PAIRS - 1)] = 0
    return count


def differ(a: Shorts, b: Shorts) -> bool:
    found = False
    for i in range(a.size):
        found |= a[i] != b[i]
    return found
