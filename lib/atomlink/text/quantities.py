"""Numbers with their units, read whole and compared by value."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NamedTuple

from atomlink.text.writing import UNITS

_UNIT_OF: dict[str, str] = {
    short + spelling: prefix + unit
    for short, prefix in UNITS["prefixes"].items()
    for unit, spellings in UNITS["prefixed"].items()
    for spelling in spellings
} | {spelling: unit for unit, spellings in UNITS["plain"].items() for spelling in spellings}

THOUSANDS = r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"
_NUMBER = rf"(?:{THOUSANDS}(?!\d)|\d{{1,15}}(?:[.,·]\d{{1,15}})?|[.·]\d{{1,15}})"
_WORD = r"(?:%|[^\W\d_]+(?![^\W_]))"
_LOCANT = r"\d+[A-Z][-,)]"  # as in 1H-indole and (2S,3R)
_AMOUNT = re.compile(rf"(?<![^\W_])(?<!\d[.,·^\u2044])(?!{_LOCANT})({_NUMBER})[ -]?({_WORD})")
_PER = re.compile(rf"(?: ?/ ?| per )(?:({_NUMBER}) ?)?({_WORD})", re.IGNORECASE)
# In much of Europe, 25.000 is twenty-five thousand.
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}\.000")
_DIGIT = re.compile(r"\d")
_CONCENTRATION = ("[mass]^1", "[length]^3")


class Quantity(NamedTuple):
    text: str
    start: int
    end: int
    number: Fraction
    units: tuple[str, ...]  # the first is divided by the others


class _Value(NamedTuple):
    size: Fraction
    dimensions: tuple[str, ...]  # of each unit, as mg/g is not mL/L


@lru_cache(1 << 10)
def quantities_in(text: str) -> tuple[Quantity, ...]:
    found, at = [], 0
    while _DIGIT.search(text, at) and (amount := _AMOUNT.search(text, at)):
        at = amount.end()
        if not (unit := _unit(amount[2])) or _AMBIGUOUS.fullmatch(amount[1]):
            continue
        number, units = _number(amount[1]), unit.split("/")
        while (per := _PER.match(text, at)) and (unit := _unit(per[2])) and _number(per[1] or "1"):
            # The two strengths of a combination, as in 5 mg/20 mg, are no ratio.
            if per[1] and unit.endswith("gram") and units[0].endswith("gram"):
                break
            number, at = number / _number(per[1] or "1"), per.end()
            units += unit.split("/")
        found.append(Quantity(text[amount.start() : at], amount.start(), at, number, tuple(units)))
    return tuple(found)


def are_equal(one: Quantity, other: Quantity) -> bool:
    if one.units == other.units:
        return one.number == other.number
    ours, theirs = _values(one, other)
    return ours == theirs


def are_comparable(one: Quantity, other: Quantity) -> bool:
    """Whether both measure the same kind of thing, as 5 mg and 5 mL do not."""
    if one.units == other.units:
        return True
    ours, theirs = _values(one, other)
    return ours.dimensions == theirs.dimensions


def is_dose(quantity: Quantity) -> bool:
    return quantity.units[0] not in UNITS["measures"]


def rewritten(text: str, spelling: Callable[[Quantity], str]) -> str:
    """The text with each of its quantities spelt anew."""
    for quantity in reversed(quantities_in(text)):
        text = text[: quantity.start] + spelling(quantity) + text[quantity.end :]
    return text


def in_milligrams(quantity: Quantity) -> str:
    """A mass or a concentration as catalogs of drugs write it. Any other quantity stays as it is."""
    is_per_volume = len(quantity.units) == 2 and quantity.units[1].endswith("liter")
    if quantity.units == ("percent",):
        quantity = _as_concentration(quantity)
    elif not quantity.units[0].endswith("gram") or not (is_per_volume or len(quantity.units) == 1):
        return quantity.text
    if quantity.units == ("milligram",):
        return quantity.text
    units = ("milligram", "milliliter")[: len(quantity.units)]
    number = _value(quantity).size / _value(quantity._replace(number=Fraction(1), units=units)).size
    return f"{float(number):.6g} {'/'.join(('mg', 'ml')[: len(units)])}"


def _unit(spelling: str) -> str | None:
    return UNITS["cased"].get(spelling) or _UNIT_OF.get(spelling.lower())


def _number(text: str) -> Fraction:
    """A comma before three digits groups thousands, and any other starts the decimals."""
    if re.fullmatch(THOUSANDS, text):
        return Fraction(text.replace(",", ""))
    return Fraction(re.sub("[,·]", ".", text))


def _values(one: Quantity, other: Quantity) -> tuple[_Value, _Value]:
    if _value(other).dimensions == _CONCENTRATION:
        one = _as_concentration(one)
    if _value(one).dimensions == _CONCENTRATION:
        other = _as_concentration(other)
    return _value(one), _value(other)


def _as_concentration(quantity: Quantity) -> Quantity:
    """The percent of a solution is its grams in 100 mL."""
    return quantity._replace(units=("gram", "deciliter")) if quantity.units == ("percent",) else quantity


def _value(quantity: Quantity) -> _Value:
    (size, dimensions), *divisors = map(_in_base_units, quantity.units)
    for divisor in divisors:
        size, dimensions = size / divisor.size, dimensions + divisor.dimensions
    return _Value(size * quantity.number, dimensions)


@cache
def _in_base_units(unit: str) -> _Value:
    base = _registry().Quantity(Fraction(1), unit).to_base_units()
    dimension = " ".join(f"{name}^{power}" for name, power in sorted(base.dimensionality.items()))
    return _Value(Fraction(base.magnitude), (dimension,))


@cache
def _registry() -> Any:
    import pint  # It takes a third of a second, which only names with unlike units should pay.

    registry: Any = pint.UnitRegistry(non_int_type=Fraction)
    # What these weigh depends on the substance, so neither converts to anything else.
    registry.define("activity = [biological_activity]")
    registry.define("equivalent = [equivalents]")
    return registry
