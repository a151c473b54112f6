"""Rows of numbers as text, letter for letter as printf writes them. On a cheap model, Python's % outlasts the chain."""

import math
from collections.abc import Sequence

import numpy as np

from revpy.kernels.memory import call_compiled
from revpy.kernels.types import Ints, Matrix, Shorts, Vector

DECIMAL = "decimal"  # a style: that of the function
_WHOLE, _DECIMAL = 0, 99  # in place of a number of significant digits
_DIGITS = {"%d": _WHOLE, "%.0f": _WHOLE, "%.16g": _WHOLE, DECIMAL: _DECIMAL}
_DIGITS |= {f"%.{digits}g": digits for digits in range(1, 13)}
LONGEST = 20
_NUMBERS_BEFORE_COMPILING = 20_000
_UNITY = 300  # the index of 1 in the table of powers
_ZERO, _POINT, _MINUS, _PLUS, _E = (ord(letter) for letter in "0.-+e")


def decimal(number: float) -> str:
    """Six decimals, or six digits for a number so small that the decimals would lose it."""
    return f"{number:.6g}" if 0 < abs(number) < 0.01 else f"{number:.6f}"


class Template:
    """Fixed pieces of text, with a printf style between each two."""

    def __init__(self, pieces: Sequence[str], styles: Sequence[str]) -> None:
        fields = ["%s" if style == DECIMAL else style for style in styles]
        self._line = "".join(piece.replace("%", "%%") + field for piece, field in zip(pieces, [*fields, ""]))
        encoded = [piece.encode("utf-16-le") for piece in pieces]
        self._letters = np.frombuffer(b"".join(encoded), np.uint16)
        self._ends = np.cumsum([len(piece) // 2 for piece in encoded])
        self._digits, self._count = np.array([_DIGITS.get(style, -1) for style in styles], np.int64), 0

    def fill(self, rows: Matrix) -> str:
        self._count += rows.size
        if self._count > _NUMBERS_BEFORE_COMPILING and (self._digits >= 0).all():
            out = np.empty(len(rows) * self._letters.size + rows.size * LONGEST, np.uint16)
            size = call_compiled(_write_rows, (out, rows, self._digits, self._letters, self._ends, POWERS))
            if size >= 0:
                return str(out[:size].data, "utf-16-le")
        cells, decimals = rows.astype(object), self._digits == _DECIMAL
        with np.errstate(invalid="ignore"):  # a comparison with NaN
            cells[:, decimals] = np.frompyfunc(decimal, 1, 1)(cells[:, decimals])
        return "".join([self._line % tuple(row) for row in cells.tolist()])


POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_UNITY, _UNITY + 1)])


def write_digits(out: Shorts, at: int, number: int, count: int, point: int) -> int:
    """The last `count` digits, with a decimal point after the first `point` of them unless that is all."""
    end = at + count + (point < count)
    place, rest, ten = end, np.uint64(number), np.uint64(10)  # signed division would have to round downwards
    for left in range(count, 0, -1):
        if left == point < count:
            place -= 1
            out[np.uint64(place)] = _POINT
        place -= 1
        out[np.uint64(place)] = np.uint64(_ZERO) + rest % ten
        rest //= ten
    return end


def write_number(out: Shorts, at: int, x: float, digits: int, powers: Vector) -> int:
    """Returns where it ends, or -1 if one rounded product cannot settle the digits."""
    if math.copysign(1.0, x) < 0:
        out[at], at, x = _MINUS, at + 1, -x
    if x == 0:
        return write_digits(out, at, 0, 1, 1)
    if not 1e-280 < x < 1e280 or (digits == _WHOLE and not (x < 1e15 and x == int(x))):
        return -1
    exponent = math.floor(((int(np.float64(x).view(np.int64)) >> 52) - 1023) * 0.30102999566398120)
    exponent += x >= powers[_UNITY + exponent + 1]
    if digits == _WHOLE:
        return write_digits(out, at, int(x), exponent + 1, exponent + 1)
    scaled = x * powers[_UNITY + digits - 1 - exponent]
    if abs(scaled - int(scaled) - 0.5) < 1e-15 * scaled:
        return -1
    number = int(scaled + 0.5)
    if number >= powers[_UNITY + digits]:
        number, exponent = number // 10, exponent + 1
    is_plain = -4 <= exponent < digits
    point = exponent + 1 if is_plain and exponent > 0 else 1
    while digits > point and number % 10 == 0:
        number, digits = number // 10, digits - 1
    at = write_digits(out, at, number, digits - exponent if is_plain and exponent < 0 else digits, point)
    if is_plain:
        return at
    out[at], out[at + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return write_digits(out, at + 2, abs(exponent), 2 + (abs(exponent) > 99), 3)


def _write_six_decimals(out: Shorts, at: int, x: float, powers: Vector) -> int:
    """Returns what `write_number` would."""
    if math.copysign(1.0, x) < 0:
        out[at], at, x = _MINUS, at + 1, -x
    if not x < 1e11:
        return -1
    millionths = (x - int(x)) * 1e6
    if abs(millionths - int(millionths) - 0.5) < 1e-9:
        return -1
    number, count = int(x) * 1_000_000 + int(millionths + 0.5), 7
    while number // 10 >= powers[_UNITY + count - 1]:
        count += 1
    return write_digits(out, at, number, count, count - 6)


def _write_rows(out: Shorts, rows: Matrix, digits: Ints, letters: Shorts, ends: Ints, powers: Vector) -> int:
    at = 0
    for row in range(rows.shape[0]):
        letter = 0
        for piece in range(ends.size):
            while letter < ends[piece]:
                out[at] = letters[letter]
                at, letter = at + 1, letter + 1
            if piece < digits.size:
                x, wanted = rows[row, piece], digits[piece]
                if wanted == _DECIMAL and not 0 < abs(x) < 0.01:
                    at = _write_six_decimals(out, at, x, powers)
                else:
                    at = write_number(out, at, x, 6 if wanted == _DECIMAL else wanted, powers)
                if at < 0:
                    return -1
    return at
