"""Checks of simple arguments."""

from numbers import Integral, Real
from typing import Any


def check_number(argument: str, value: Any, low: float, high: float, *, whole: bool = False) -> None:
    """Refuse a value that is not a number from `low` to `high`."""
    wanted = f"`{argument}` must be a {'whole ' if whole else ''}number from {low:,} to {high:,}, not {value!r}."
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real):
        raise TypeError(wanted)
    if not low <= float(value) <= high:
        raise ValueError(wanted)
