"""Mixes: several sources or counts, each with a weight.

    a: the 3, chat 1      weights 0.5, 1.5 are 1, 3       le    count 2, weighted 6
    b: le 2, chat 1                                       chat  count 2, weighted 4
                                                          the   count 3, weighted 3

Weights become the smallest whole numbers in their ratio, so all the arithmetic is exact. A mix is
ranked by `weighted`, and `count` stays the true count.
"""

import math
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from numbers import Real

import polars as pl

from vocabframe.counts.counts import Counts, NamedCounts, merge, with_internal
from vocabframe.errors import ConfigError
from vocabframe.settings import RunConfig
from vocabframe.settings.building import MixOptions
from vocabframe.settings.counted import Mix
from vocabframe.show.text import plural

_STEPS = 10_000  # a weight that we work out is a whole number of these parts of the lightest one


def is_mix(options: MixOptions) -> bool:
    return any(getattr(options, name) is not None for name in MixOptions.options)


def asked_weights(options: MixOptions, parts: int) -> list[Fraction]:
    """The weights or the shares, checked. A balance has none."""
    if parts < 2:
        raise ConfigError("A mix needs two or more parts. Name each as a SOURCE or counts file.")
    name, *others = (name for name in MixOptions.options if getattr(options, name) is not None)
    if others:
        raise ConfigError(f"{others[0]} chooses the weights itself. Give it or {name}, not both.")
    if name == "balance":
        return []
    exact = exact_weights(name, getattr(options, name), parts)
    if name == "shares" and not 99 <= 100 * sum(exact) <= 101:
        raise ConfigError(f"The shares come to {float(sum(exact)):g}. Give some that come to 1.")
    return exact


def exact_weights(name: str, given: object, parts: int) -> list[Fraction]:
    """One for each part, from a list or from text with commas."""
    listed = given.split(",") if isinstance(given, str) else given
    exact = [_exact(name, each) for each in (listed if isinstance(listed, Iterable) else [listed])]
    if len(exact) != parts or not parts:
        raise ConfigError(
            f"Got {plural(parts, 'part')} and {plural(len(exact), name[:-1])}. Give one for each "
            "SOURCE or counts file. A folder, or a glob in quotes, is one SOURCE."
        )
    return exact


def _exact(name: str, weight: object) -> Fraction:
    """The weight as it was written: 0.1 is a tenth, which its float is not."""
    text = str(weight).strip() if isinstance(weight, str | Real | Decimal) else ""
    try:
        # A float's range keeps an exponent of millions from being multiplied out.
        if all(0 < float(part) < math.inf for part in text.split("/")):
            return Fraction(text)
    except ValueError:
        pass
    raise ConfigError(f"{name} holds {weight!r}. Give numbers above 0, such as 0.5 or 1/3.")


def _whole(weights: Sequence[Fraction]) -> list[int]:
    scale = math.lcm(*(weight.denominator for weight in weights))
    scaled = [int(weight * scale) for weight in weights]
    return [weight // math.gcd(*scaled) for weight in scaled]


def _balanced(sizes: Sequence[int], power: float) -> list[int]:
    """Weights that make each share go as size ** power. Decimals are alike on every machine."""
    exact = Context(prec=30)
    exponent = exact.subtract(1, Decimal(str(power)))
    ratios = [exact.power(exact.divide(max(sizes), size), exponent) for size in sizes]
    return _rounded(list(map(Fraction, ratios)))


def _rounded(weights: Sequence[Fraction]) -> list[int]:
    return _whole([Fraction(round(weight / min(weights) * _STEPS)) for weight in weights])


def mix(parts: Sequence[NamedCounts], options: MixOptions, run: RunConfig) -> Counts:
    """The parts as one, under the options for mixing."""
    asked = asked_weights(options, len(parts))
    sizes = [_text_size(opened()) for _, opened in parts]
    if 0 in sizes:
        raise ConfigError(f"{parts[sizes.index(0)][0]} has no tokens to weigh. Leave it out.")
    if options.balance is not None:
        weights = _balanced(sizes, options.balance)
    elif options.shares is not None:
        weights = _rounded([share / size for share, size in zip(asked, sizes, strict=True)])
    else:
        weights = _whole(asked)
    if sum(size * weight for size, weight in zip(sizes, weights, strict=True)) >= 2**63:
        raise ConfigError(
            "As whole numbers, these weights take the counts past 2^63. Give weights with fewer "
            "digits, or as fractions such as 1/3."
        )
    described = tuple((name, size) for (name, _), size in zip(parts, sizes, strict=True))
    return with_internal(merge(parts, run, Mix(tuple(weights), options.balance)), parts=described)


def _text_size(counts: Counts) -> int:
    """The bytes of all its tokens, which unlike a file's size no format or compression changes."""
    size = pl.col("count").cast(pl.Int128) * pl.col("text").str.len_bytes()
    return sum(frame.select(size.sum()).item() for frame in counts.batches())
