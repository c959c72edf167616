"""Numbers with their units, read whole and compared by value."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.numeric.arrays import Array
from atomlink.text.writing import UNITS

_UNIT_OF: dict[str, str] = {
    short + spelling: prefix + unit
    for short, prefix in UNITS["prefixes"].items()
    for unit, spellings in UNITS["prefixed"].items()
    for spelling in spellings
} | {spelling: unit for unit, spellings in UNITS["plain"].items() for spelling in spellings}

THOUSANDS = r"[1-9]\d{0,2}(?:,\d{3}){1,5}(?:\.\d{1,15})?"
_NUMBER = rf"(?:{THOUSANDS}(?!\d)|\d{{1,15}}(?:[.,·]\d{{1,15}})?|[.·]\d{{1,15}})"
_WORD = r"(?:%|[^\W\d_]+(?![^\W_]))"
_LOCANT = r"\d+[A-Z][-,)]"  # as in 1H-indole and (2S,3R)
_AMOUNT = re.compile(rf"(?<![^\W_])(?<![^\W_][.·])(?<!\d[,^\u2044])(?!{_LOCANT})({_NUMBER})[ -]?({_WORD})")
_PER = re.compile(rf"(?: ?/ ?| per )(?:({_NUMBER}) ?)?({_WORD})", re.IGNORECASE)
# In much of Europe, 2.500 is two and a half thousand.
AMBIGUOUS = re.compile(r"[1-9]\d{0,2}\.\d\d0")
# Each may be one number, or several: 12 500, 1/2.
_SPACED = re.compile(r"\d{1,3}(?:[ ']\d{3})+$")
_FRACTION = re.compile(r"(?:(\d+)[ -])?(\d+)/([1-9]\d*)$")
_LONGEST_NUMBER = 20
_ROUNDING = Fraction(3, 100)
_BARE_RATIO = re.compile(rf"(?<![\w/])(?<!\d )({_WORD}|#)/\d*({_WORD})")
_DIGIT = re.compile(r"\d")
_CONCENTRATION = ("[mass]^1", "[length]^3")


class Quantity(NamedTuple):
    text: str
    start: int
    end: int
    number: Fraction
    units: tuple[str, ...]  # the first is divided by the others
    divisors: tuple[Fraction | None, ...]  # the number written before each of those others
    other_number: Fraction | None  # what it is if the digits before it belong to it


class _Value(NamedTuple):
    size: Fraction
    dimensions: tuple[str, ...]  # of each unit, as mg/g is not mL/L


@lru_cache(1 << 10)
def quantities_in(text: str) -> tuple[Quantity, ...]:
    found, at = [], 0
    while _DIGIT.search(text, at) and (amount := _AMOUNT.search(text, at)):
        at = amount.end()
        if not (unit := _unit(amount[2])) or AMBIGUOUS.fullmatch(amount[1]):
            continue
        units, whole = unit.split("/"), Fraction(1)
        divisors: list[Fraction | None] = [None] * unit.count("/")
        while (per := _PER.match(text, at)) and (unit := _unit(per[2])) and _number(per[1] or "1"):
            # The two strengths of a combination, as in 5 mg/20 mg, are no ratio.
            if per[1] and unit.endswith("gram") and units[0].endswith("gram"):
                break
            whole, at = whole * _number(per[1] or "1"), per.end()
            units += unit.split("/")
            divisors += [_number(per[1]) if per[1] else None] + [None] * unit.count("/")
        start, number = amount.start(), _number(amount[1]) / whole
        other = _longer_number(text[max(0, amount.end(1) - _LONGEST_NUMBER) : amount.end(1)])
        found.append(
            Quantity(
                text[start:at], start, at, number, tuple(units), tuple(divisors), other and other / whole
            )
        )
    return tuple(found)


def may_have_amounts(texts: pa.Array) -> Array:
    """A quick look, which spares most texts the reading."""
    return np.asarray(pc.match_substring_regex(texts, r"\d[ -]?[\pL%]"))


def are_equal(one: Quantity, other: Quantity) -> bool:
    ours, theirs = _values(one, other)
    return ours == theirs and _have_one_basis(one, other)


def surely_differ(one: Quantity, other: Quantity) -> bool:
    """Whether both measure the same kind of thing, and no way to read or round them makes them equal."""
    if one.text.lower() == other.text.lower():  # Capitals may have hidden a prefix.
        return False
    rounding = _ROUNDING if any(one.divisors + other.divisors) else 0
    for readings in product(_readings(one), _readings(other)):
        ours, theirs = _values(*readings)
        if ours.dimensions != theirs.dimensions or abs(ours.size - theirs.size) <= rounding * ours.size:
            return False
    return True


def is_dose(quantity: Quantity) -> bool:
    return quantity.units[0] not in UNITS["lengths"] + UNITS["times"]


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


def with_measures(text: str) -> str:
    """With what a ratio of units measures in its place, if no number is before it: mg/dL is mass/volume."""

    def measures(ratio: re.Match[str]) -> str:
        found = [_measure(ratio[1]), _measure(ratio[2])]
        return f"{found[0] or ratio[1]}/{found[1]}" if found[1] else ratio[0]

    return _BARE_RATIO.sub(measures, text) if "/" in text else text


@lru_cache(1 << 16)
def amounts_in(text: str) -> frozenset[tuple[str, tuple[str, ...]]]:
    """Each quantity in base units and to three digits, with what follows from it.

    250 mg/5 mL is 50 mg/mL, and holds 250 mg. So does 5 mL of 50 mg/mL.
    """
    values = []
    for quantity in quantities_in(text):
        values.append(value := _value(_as_concentration(quantity)))
        if quantity.divisors and (divisor := quantity.divisors[0]):
            values.append(_Value(value.size * divisor * _in_base_units(quantity.units[1]).size, value[1][:1]))
    values += [
        _Value(ratio.size * whole.size, ratio.dimensions[:1])
        for ratio, whole in product(values, values)
        if ratio.dimensions[1:] == whole.dimensions
    ]
    return frozenset((f"{float(size):.3g}", dimensions) for size, dimensions in values)


def _measure(spelling: str) -> str:
    unit = _unit(spelling) or ""
    return next((measure for base, measure in UNITS["measures"].items() if unit.endswith(base)), "")


def _unit(spelling: str) -> str | None:
    return UNITS["cased"].get(spelling) or _UNIT_OF.get(spelling.lower())


def _number(text: str) -> Fraction:
    """A comma before three digits groups thousands, and any other starts the decimals."""
    if re.fullmatch(THOUSANDS, text):
        return Fraction(text.replace(",", ""))
    return Fraction(re.sub("[,·]", ".", text))


def _longer_number(text: str) -> Fraction | None:
    """The number in several parts that the text may end with."""
    if spaced := _SPACED.search(text):
        return Fraction(re.sub("[ ']", "", spaced[0]))
    if fraction := _FRACTION.search(text):
        return int(fraction[1] or 0) + Fraction(int(fraction[2]), int(fraction[3]))
    return None


def _readings(quantity: Quantity) -> list[Quantity]:
    other = quantity.other_number
    return [quantity, quantity._replace(number=other)] if other else [quantity]


def _have_one_basis(one: Quantity, other: Quantity) -> bool:
    """A weekly dose is no daily one, and two syringes of one strength may hold different amounts."""
    for unit, other_unit, ours, theirs in zip(
        one.units[1:], other.units[1:], one.divisors, other.divisors, strict=False
    ):
        if unit in UNITS["times"] or (ours and theirs):
            scale = 1 if unit == other_unit else _in_base_units(unit).size / _in_base_units(other_unit).size
            if (ours or 1) * scale != (theirs or 1):
                return False
    return True


def _values(one: Quantity, other: Quantity) -> tuple[_Value, _Value]:
    if one.units == other.units:
        return _Value(one.number, ()), _Value(other.number, ())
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
