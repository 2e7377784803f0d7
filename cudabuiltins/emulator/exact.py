"""The directed rounding of `.f64` products, quotients and roots. It is rare, so it uses exact fractions."""

import math

from cudabuiltins.emulator.operations import Function, Rounding


def rounded_exactly(function: int, rounding: int, nearest: float, a: float, b: float, c: float) -> float:
    """The result under another rounding, given the one that is rounded to nearest."""
    from fractions import Fraction

    is_infinite = function == Function.DIVIDE and b == 0
    if is_infinite or math.isnan(nearest) or not all(map(math.isfinite, (a, b, c))):
        return nearest
    if function == Function.ROOT:
        exact, found = Fraction(a), Fraction(nearest) ** 2
        is_above, is_below = exact > found, exact < found
    else:
        exact = Fraction(a) / Fraction(b) if function == Function.DIVIDE else Fraction(a) * Fraction(b)
        exact += Fraction(c)
        is_above, is_below = exact > nearest, exact < nearest
    if exact == 0 and function == Function.FUSED and rounding == Rounding.DOWN:
        return -(-a * b - c) if c == 0 else -0.0
    if rounding == Rounding.TO_ZERO:
        rounding = Rounding.DOWN if exact > 0 else Rounding.UP
    if rounding == Rounding.UP and is_above:
        return math.nextafter(nearest, math.inf)
    if rounding == Rounding.DOWN and is_below:
        return math.nextafter(nearest, -math.inf)
    return nearest
