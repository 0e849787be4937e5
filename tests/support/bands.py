"""The rules of docs/disclosure.md, as plain loops over exact fractions."""

import math
from collections import defaultdict
from fractions import Fraction


def exactly(number):
    return number if isinstance(number, Fraction) else Fraction(str(number))


def count(n, width=10):
    return math.ceil(Fraction(n) / width) * width - Fraction(width, 2) if n > width else None


def middle(pairs, width=10):
    """`pairs` has a person and a value for each row."""
    median = sorted(value for _, value in pairs)[(len(pairs) - 1) // 2]
    is_shared = len({person for person, value in pairs if value == median}) > width
    return exactly(median if is_shared else f"{float(median):.2g}")


def total(pairs, width=10):
    parts = defaultdict(Fraction)
    for person, value in pairs:
        parts[person] += exactly(value)
    sizes = [(person, abs(part)) for person, part in parts.items() if part]
    if len(sizes) <= width:
        return None
    step, largest = width * middle(sizes, width), max(size for _, size in sizes)
    if largest > step:
        step = Fraction(2) ** (math.floor(math.log2(largest)) + 1)
    if sum(size for _, size in sizes) <= step:
        return None
    whole = sum(parts.values())
    size = (max(1, math.ceil(abs(whole) / step)) - Fraction(1, 2)) * step
    return -size if whole < 0 else size


def moments(pairs, width=10):
    """The published n, mean and standard deviation."""
    pairs = [(person, exactly(value)) for person, value in pairs if value is not None]
    if not (n := total([(person, 1) for person, _ in pairs], width)):
        return None, None, None
    centre = middle(pairs, width)
    first, second = (total([(p, (v - centre) ** k) for p, v in pairs], width) for k in (1, 2))
    if first is None:
        return n, None, None
    is_clear = second and second - first**2 / n > 2 * width * (first / n) ** 2
    return n, centre + first / n, math.sqrt((second - first**2 / n) / (n - 1)) if is_clear else None


def numbers(row, *names):
    return [float(row[name]) if row[name] else None for name in names]
