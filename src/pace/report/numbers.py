"""Numbers as a reader wants them."""

import math


def plain(value: float) -> str:
    """Three or four significant digits, and no exponent for the sizes that joints have."""
    size = abs(value)
    return f"{value:.{4 if size < 0.1 else 3 if size < 10 else 1}f}" if size > 1e-3 or not size else f"{value:.5f}"


def with_interval(value: float, low: float, high: float) -> tuple[str, str]:
    """The value and its interval, to the digit that the interval's width supports."""
    if high <= low:
        return f"{value:g}", "fixed"
    digits = min(6, max(0, 1 - math.floor(math.log10(high - low))))
    return f"{value:.{digits}f}", f"{low:.{digits}f} to {high:.{digits}f}"
