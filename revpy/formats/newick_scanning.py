"""Kernels that take a tree apart if it is written as samplers write them. They give up on anything else.

The text is an array of bytes that ends with 0. A function that returns an offset returns -1 to give up.
"""

import math
from typing import NamedTuple

from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector

_OPEN, _CLOSE, _COMMA, _COLON, _LEFT, _RIGHT, _QUOTE, _QUOTES = b"(),:[]'\""
_AND, _EQUALS, _BRACE, _END_BRACE, _SPACE, _ZERO, _NINE, _POINT, _PLUS, _MINUS, _E, _I = b"&={} 09.+-ei"
_LOWER_CASE = 32
_HASH_FACTOR = 0x5851F42D4C957F2D


class Scan(NamedTuple):
    """Nodes are numbered as NewickReader numbers them."""

    parents: Ints
    lengths: Vector
    depths: Vector
    spans: IntMatrix  # of each node: how many tips come before its first, and up to its last
    names: Ints  # a hash of the text of each tip, in order of appearance
    values: Matrix  # numeric annotations x nodes
    keys: IntMatrix  # of each annotation met so far: a hash, whether it is of branches, and its first start and end
    waiting: Ints  # the nodes that have no parent yet, and -1 for each open bracket


def _hashed(text: Ints, start: int, end: int) -> int:
    result = 1
    for offset in range(start, end):
        result = (result ^ (result >> 29) ^ text[offset]) * _HASH_FACTOR
    return result


def _is_mark(byte: int) -> bool:
    return byte <= _SPACE or byte in (_OPEN, _CLOSE, _COMMA, _COLON, _LEFT, _RIGHT, _QUOTE, _QUOTES)


def _name_end(text: Ints, offset: int) -> int:
    if text[offset] != _QUOTE:
        while not _is_mark(text[offset]):
            offset += 1
        return offset
    inside = False
    while text[offset] and (inside or text[offset] == _QUOTE):
        inside ^= text[offset] == _QUOTE
        offset += 1
    return offset


def _number(text: Ints, offset: int) -> tuple[float, int]:
    """NaN if there is none, and where it ends. Up to 15 digits are rounded as float() does, and more within 2 ulp."""
    sign = -1.0 if text[offset] == _MINUS else 1.0
    offset += text[offset] == _MINUS
    mantissa = digits = power = after_point = 0
    while _ZERO <= text[offset] <= _NINE or (text[offset] == _POINT and not after_point):
        if text[offset] == _POINT:
            after_point = 1
        elif mantissa < 10**17:
            mantissa, digits, power = 10 * mantissa + text[offset] - _ZERO, digits + 1, power - after_point
        else:
            power += 1 - after_point
        offset += 1
    if text[offset] | _LOWER_CASE == _E:
        direction = -1 if text[offset + 1] == _MINUS else 1
        offset += 2 if text[offset + 1] in (_PLUS, _MINUS) else 1
        start, exponent = offset, 0
        while _ZERO <= text[offset] <= _NINE and exponent < 1000:
            exponent = 10 * exponent + text[offset] - _ZERO
            offset += 1
        digits, power = digits * (offset - start), power + direction * exponent
    if not digits or abs(power) > 200:
        return math.nan, offset
    scale = math.pow(10.0, float(abs(power)))
    return sign * (mantissa / scale if power < 0 else mantissa * scale), offset


def _item_end(text: Ints, offset: int, stop: int) -> int:
    """The next comma or `stop` outside braces and quotes, or the end of the comment."""
    depth, inside = 0, False
    while inside or not (text[offset] == _RIGHT or (depth == 0 and text[offset] in (_COMMA, stop))):
        if text[offset] < _SPACE or (text[offset] == _LEFT and not inside):
            return -1
        inside ^= text[offset] == _QUOTES
        depth += 0 if inside else (text[offset] == _BRACE) - (text[offset] == _END_BRACE)
        if depth < 0 or (stop == _EQUALS and (depth or inside)):  # a key has neither
            return -1
        offset += 1
    return offset


def _row(keys: IntMatrix, text: Ints, start: int, end: int, of_branch: int) -> int:
    key = _hashed(text, start, end)
    for row in range(len(keys)):
        if keys[row, 3] == 0:
            keys[row, 0], keys[row, 1], keys[row, 2], keys[row, 3] = key, of_branch, start, end
        if keys[row, 0] == key and keys[row, 1] == of_branch:
            return row
    return -1


def _comment_end(scan: Scan, text: Ints, offset: int, node: int, of_branch: int) -> int:
    if text[offset + 1] != _AND or text[offset + 2] == _AND:
        return -1
    offset += 1
    while offset >= 0 and text[offset] != _RIGHT:
        start, offset = offset + 1, _item_end(text, offset + 1, _EQUALS)
        if offset >= 0 and text[offset] == _EQUALS:
            row, first = _row(scan.keys, text, start, offset, of_branch), text[offset + 1]
            number, end = _number(text, offset + 1)
            offset = _item_end(text, offset + 1, _COMMA)
            is_number = end == offset and not math.isnan(number)
            is_text = first == _QUOTES or (first > _NINE and first | _LOWER_CASE != _I)  # inf is a number
            if row < 0 or not (is_number or is_text):
                return -1
            scan.values[row, node] = number if is_number else math.nan
    return offset + 1 if offset >= 0 else -1


def _node_end(scan: Scan, text: Ints, offset: int, node: int) -> int:
    """Read what follows a name. Only the root may lack a length."""
    of_branch, length = 0, math.nan
    while offset >= 0:
        if text[offset] == _LEFT:
            offset = _comment_end(scan, text, offset, node, of_branch)
        elif text[offset] == _COLON and not of_branch:
            of_branch, offset = 1, offset + 1
        elif of_branch and math.isnan(length):
            length, offset = _number(text, offset)
            if not length >= 0:
                return -1
        else:
            scan.lengths[node] = length if of_branch else 0.0
            return offset if of_branch or not text[offset] else -1
    return -1


def scan_tree(scan: Scan, text: Ints) -> int:
    """The number of nodes, or -1. The tree must have a tip for each of `names`, and no node with one child."""
    tip_count, waiting, spans = len(scan.names), scan.waiting, scan.spans
    offset = top = tips = node = 0
    node_count, closes = tip_count, False
    while True:
        if closes:
            if top < 3 or waiting[top - 2] < 0:
                return -1
            node, node_count = node_count, node_count + 1
            while top and waiting[top - 1] >= 0:
                top -= 1
                scan.parents[waiting[top]], spans[node, 0] = node, spans[waiting[top], 0]
            top -= 1
        else:
            while text[offset] == _OPEN and top < len(waiting):
                waiting[top], top, offset = -1, top + 1, offset + 1
            node, tips = tip_count - 1 - tips, tips + 1
        if node < 0 or not 0 <= top < len(waiting):
            return -1
        end = _name_end(text, offset)
        if not closes:
            scan.names[tips - 1], spans[node, 0] = _hashed(text, offset, end), tips - 1
        waiting[top], top, spans[node, 1] = node, top + 1, tips
        offset = _node_end(scan, text, end, node)
        if offset < 0 or text[offset] not in (_COMMA, _CLOSE):
            break
        closes, offset = text[offset] == _CLOSE, offset + 1
    if offset < 0 or text[offset] or top != 1 or tips != tip_count:
        return -1
    scan.parents[node], scan.depths[node] = -1, 0.0
    for below in range(node - 1, -1, -1):
        scan.depths[below] = scan.lengths[below] + scan.depths[scan.parents[below]]
    return node_count
