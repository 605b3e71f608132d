"""Parameter checks whose errors name the parameter, the value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}.")


def fraction(name: str, value: object, *, zero: bool = True, one: bool = True) -> float:
    """A number from 0 to 1; `zero` and `one` say whether each end is allowed."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < 1 or (zero and number == 0) or (one and number == 1):
            return number
    interval = f"{'[' if zero else '('}0, 1{']' if one else ')'}"
    raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def non_negative(name: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf:
        return float(value)
    raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}.")


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
