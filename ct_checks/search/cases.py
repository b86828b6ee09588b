"""The inputs of a check: several public ones, and for each a series of secrets."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import replace

from ...harness.inputs.draws import draw, within_slices
from ...harness.inputs.source import InputSource
from ...harness.running.runs import Inputs, RandomBytes
from ...harness.subjects.calls import RANDOM, Argument

_FIRST_SECRET_DRAW = 1000  # draws below this number make the public inputs
_FIRST_EXPLORED_DRAW = 1_000_000
_PATTERNS = ("lowest", "highest", "same as public", "one", "sparse")


def _pattern(source: InputSource, base: Inputs, argument: Argument, name: str, index: int) -> bytes:
    """A value that random draws would seldom hit."""
    value = _plain_pattern(source, base, argument, name, index)
    return within_slices(source.operation.domain(argument), value, base.values[argument.name])


def _plain_pattern(
    source: InputSource, base: Inputs, argument: Argument, name: str, index: int
) -> bytes:
    operation = source.operation
    domain = operation.domain(argument)
    element, count = domain.element, argument.size // domain.element.size
    seed = source.seed_for(argument.name, name, index)
    random = draw(domain, argument.size, seed)
    if domain.weight is not None:
        return random
    if name in ("lowest", "highest"):
        return element.encode(domain.low if name == "lowest" else domain.high) * count
    if argument.name in operation.domains:
        return (
            element.encode(min(max(0, domain.low), domain.high)) * count
            if name == "one"
            else random
        )
    if name == "one":
        return b"\1".ljust(argument.size, b"\0")
    if name == "sparse":
        keep = hashlib.shake_128(seed).digest(argument.size)
        return bytes(value >> bits % 16 for value, bits in zip(random, keep, strict=True))
    others = [a for a in operation.inputs if a.role == "public" and not a.flips]
    twin = min(others, key=lambda other: abs(other.size - argument.size), default=None)
    return (base.values[twin.name] + random)[: argument.size] if twin else random


def _forgeries(source: InputSource, base: Inputs, name: str, meaning: str) -> dict[str, Inputs]:
    valid = base.values[name]
    values = {
        f"valid {meaning}": valid,
        f"tampered {meaning}": bytes([valid[0] ^ 1]) + valid[1:],
        f"random {meaning}": hashlib.shake_256(source.seed_for(name)).digest(len(valid)),
    }
    return {
        case: replace(base, values={**base.values, name: value}) for case, value in values.items()
    }


def _flipped(source: InputSource, base: Inputs) -> dict[str, Inputs]:
    """What set-up made public, with its first or its last bit flipped."""
    cases = {}
    for argument in source.operation.flips:
        rest = bytes(argument.size - 1)
        for place, flips in (("first", b"\x01" + rest), ("last", rest + b"\x80")):
            if argument.flips and argument.name not in source.given:
                changed = replace(base, values={**base.values, argument.name: flips})
                cases[f"{place} bit of {argument.flips[0]} flipped"] = changed
    return cases


def public_cases(source: InputSource, count: int) -> dict[str, Inputs]:
    """Up to `count` inputs, by name, that differ in what is public. A KEM's dec gets three, and
    what set-up made public two more for each buffer."""
    operation = source.operation
    free = [a for a in operation.inputs if a.role == "public" and a.name not in source.given]
    free = [argument for argument in free if not argument.flips]
    (first,) = source.draws([0])
    if source.tampered and source.tampered[0] not in source.given:
        return _forgeries(source, first, *source.tampered) | source.examples
    if not free and not operation.public and not operation.hold:
        count = 1
    cases = {
        f"draw {i}": inputs for i, inputs in enumerate([first, *source.draws(range(1, count))])
    }
    if free and count > 3 and not source.made:
        for name, index in (("lowest", count - 2), ("highest", count - 1)):
            base = cases.pop(f"draw {index}")
            extreme = {a.name: _pattern(source, base, a, name, 0) for a in free}
            cases[f"{name} public values"] = replace(base, values={**base.values, **extreme})
    return cases | _flipped(source, first) | source.examples


def _filled(source: InputSource, argument: Argument, value: int) -> bytes:
    domain = source.operation.domain(argument)
    wrapped = domain.low + (value - domain.low) % (domain.high - domain.low + 1)
    return domain.element.encode(wrapped) * (argument.size // domain.element.size)


def explored_cases(source: InputSource, count: int) -> list[Inputs]:
    """Random inputs; but in every other one of the first 512, all public scalars and bytes hold the
    next of the values 0 to 255, which is where modes and tags lie."""
    free = [
        argument
        for argument in source.operation.inputs
        if argument.role == "public" and argument.name not in source.given
        if source.operation.domain(argument).weight is None and not argument.flips
    ]
    cases = source.draws(range(_FIRST_EXPLORED_DRAW, _FIRST_EXPLORED_DRAW + count))
    for value, base in enumerate(cases[:512:2]):
        filled = {
            a.name: within_slices(
                source.operation.domain(a), _filled(source, a, value), base.values[a.name]
            )
            for a in free
        }
        cases[2 * value] = replace(base, values={**base.values, **filled})
    return cases


def secret_cases(source: InputSource, base: Inputs, random_used: int) -> Iterator[Inputs]:
    """Endless variations of `base` in its secrets alone: two random, then patterned, then mostly
    random. A secret that the user gave is in `base`, and varies here like any other."""
    secrets = [a for a in source.operation.inputs if a.role == "secret"]
    varying = source.without(RANDOM, *(argument.name for argument in secrets))
    for index in itertools.count():
        (other,) = varying.draws([_FIRST_SECRET_DRAW + index], only_secrets=True)
        patterned = 2 <= index < 2 + len(_PATTERNS)
        if patterned or index % 4 == 3:
            name = _PATTERNS[index - 2] if patterned else "sparse"
            if not source.made:  # a KEM promises nothing for a malformed secret key
                values = {a.name: _pattern(source, base, a, name, index) for a in secrets}
                other = replace(other, values={**other.values, **values})
            if name in ("lowest", "highest"):
                fill = b"\0" if name == "lowest" else b"\xff"
                other = replace(other, random=RandomBytes(fill * random_used, other.random.seed))
        yield source.with_secrets_of(base, other, random_used)


def patterned_cases(source: InputSource, base: Inputs, random_used: int) -> Iterator[Inputs]:
    """The patterned ones of secret_cases(), in which what the user gave stays as it is."""
    for case in itertools.islice(secret_cases(source, base, random_used), 2, 2 + len(_PATTERNS)):
        values = {name: source.given.get(name, value) for name, value in case.values.items()}
        yield replace(
            case, values=values, random=base.random if RANDOM in source.given else case.random
        )


def identity(inputs: Inputs, random_used: int) -> tuple[bytes, ...]:
    """Equal for two runs that received the same bytes."""
    return (*inputs.values.values(), inputs.random.take(random_used))
