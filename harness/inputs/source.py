"""An operation's inputs: those that the user gives, and seeded ones for the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..base.errors import LeaklabError
from ..running.runs import Inputs, RandomBytes
from ..running.streams import Streams
from ..subjects.api import Values
from ..subjects.calls import RANDOM, Argument
from ..subjects.subject import Operation
from .draws import draw, stack
from .given import InputValue, format_input, parse_input
from .holding import with_secrets_of
from .shares import exact_names, shared, unshared
from .validity import InputMaker

_ZEROS = bytes(1 << 22)


def _require_length(operation: Operation, argument: Argument, value: bytes) -> None:
    buffer = next(each for each in operation.declared if each.name == argument.measures)
    if (length := int.from_bytes(value, "little")) > buffer.size:
        raise LeaklabError(
            f"the input '{argument.name}' is the length of '{buffer.name}', so it is at most "
            f"{buffer.size:,}, not {length:,}"
        )


class InputSource:
    """Numbered draws of an operation's inputs. The same seed gives the same bytes everywhere.

    In an API family, draw n of each operation has what the earlier operations make from their own
    draw n, so that together they form one exchange.
    """

    def __init__(
        self,
        operation: Operation,
        given: Mapping[str, InputValue],
        seed: int,
        maker: InputMaker | None = None,
        *,
        masked: bool = True,
    ) -> None:
        """Unless `masked`, every mask is zero."""
        self.masked = masked
        self.operation = operation
        self.maker = maker
        self.examples: dict[str, Inputs] = {}  # by name: inputs that a check tries besides its own
        self._seed = seed
        for sharing in operation.shared_outputs:
            operation.size_of(sharing)  # which must be whole
        arguments = {argument.name: argument for argument in operation.values}
        self.chosen = {  # by the names of `operation.values`
            name: parse_input(name, value, arguments.get(name))
            for name, value in given.items()
            if name in arguments or name == RANDOM
        }
        for name, value in self.chosen.items():
            if name in arguments and arguments[name].measures:
                _require_length(operation, arguments[name], value)
        holders = {argument.name: argument for argument in operation.inputs}
        self._exact = {
            part: parse_input(name, given[name], holders[part])
            for name, part in exact_names(operation).items()
            if name in given
        }
        if 0 < len(self.chosen.get(RANDOM, b"")) < operation.coins:
            raise LeaklabError(
                f"the input '{RANDOM}' must have the {operation.coins:,} bytes of the coins"
            )
        self.given = self._as_inputs()  # by the names of `operation.inputs`
        # The inputs that the subject must make, and the name and meaning of the one to forge.
        self.made = maker.api.made_inputs(operation.name) if maker else ()
        self.tampered = maker.api.tampered_input(operation.name) if maker else None

    @property
    def fixed_public(self) -> list[str]:
        """The public inputs that were given, of which a check tries no other value."""
        inputs = self.operation.inputs
        return [each.name for each in inputs if each.role == "public" and each.name in self.given]

    def _as_inputs(self) -> dict[str, bytes]:
        """A value that is given gets the shares of the first draw."""
        found = dict(self.chosen)
        for sharing in self.operation.shared_inputs:
            exact = {part: self._exact[part] for part in sharing.parts if part in self._exact}
            if exact and len(exact) < sharing.count and len(sharing.parts) > 1:
                raise LeaklabError(f"give all the shares of '{sharing.name}', or only that value")
            if exact:
                value = unshared((sharing,), exact)[sharing.name]
                if self.chosen.setdefault(sharing.name, value) != value:
                    raise LeaklabError(f"the shares given for '{sharing.name}' make another value")
            found.pop(sharing.name, None)
        blank = {value.name: bytes(value.size) for value in self.operation.values}
        first = self._shared(blank | self.chosen, 0)
        sharings = (each for each in self.operation.shared_inputs if each.name in self.chosen)
        return found | {part: first[part] for each in sharings for part in each.parts}

    def _shared(self, values: dict[str, bytes], index: int) -> dict[str, bytes]:
        if not (self.operation.shared_inputs or self.operation.mask_inputs):
            return values
        arrays = {name: stack([data]) for name, data in values.items() if name != RANDOM}
        seed, rows = self.seed_for("shares"), range(index, index + 1)
        found = shared(self.operation, arrays, seed, rows, masked=self.masked)
        return {name: data.tobytes() for name, data in found.items()} | self._exact

    def without(self, *names: str) -> InputSource:
        """The same source, drawing these inputs even if they were given."""
        gone = {*names, *(s.name for s in self.operation.shared_inputs if {*s.parts} & {*names})}
        kept = {name: value for name, value in self.chosen.items() if name not in gone}
        return InputSource(self.operation, kept, self._seed, self.maker, masked=self.masked)

    def describe(self, inputs: Inputs, random_used: int) -> dict[str, str]:
        """The inputs of a run, as text that parse_input() reads."""
        values = unshared(self.operation.shared_inputs, inputs.values)
        text = {a.name: format_input(values[a.name], a) for a in self.operation.values}
        holders = {argument.name: argument for argument in self.operation.inputs}
        for name, part in exact_names(self.operation).items():
            text[name] = format_input(inputs.values[part], holders[part])
        return text | ({RANDOM: inputs.random.take(random_used).hex()} if random_used else {})

    def masks(self, rows: range, *labels: object) -> Streams:
        """What masked code draws, after its coins, in these runs."""
        if not self.masked:
            return Streams.same(RandomBytes(_ZEROS), len(rows))
        return Streams.numbered(self.seed_for(*labels, "masks") + b" ", rows)

    @property
    def draws_masks(self) -> bool:
        """False where the user gave more than the coins, as a witness does."""
        return self.operation.is_masked and len(self.given.get(RANDOM, b"")) <= self.operation.coins

    def seed_for(self, *labels: object) -> bytes:
        return " ".join(map(str, ("leaklab", self._seed, *labels))).encode()

    def coins(self, op: str, index: int) -> RandomBytes:
        """The random stream of an operation's draw."""
        return RandomBytes(seed=self.seed_for(op, RANDOM, index))

    def _made_values(self, indices: Sequence[int], only_secrets: bool) -> list[Values]:
        wanted = {
            argument.name
            for argument in self.operation.values
            if argument.name in self.made and argument.name not in self.chosen
            if argument.role == "secret" or not only_secrets
        }
        if not self.maker or not wanted or not indices:
            return [{} for _ in indices]
        return self.maker.make(wanted, lambda op: [self.coins(op, i) for i in indices], self.chosen)

    def _drawn(self, argument: Argument, index: int) -> bytes:
        domain = self.operation.value_domain(argument)
        if argument.flips:  # none, so that what set-up made is valid
            return bytes(argument.size)
        if index == 0 and domain.usual is not None:
            return domain.element.encode(domain.usual)
        return draw(domain, argument.size, self.seed_for(argument.name, index))

    def draws(self, indices: Sequence[int], *, only_secrets: bool = False) -> list[Inputs]:
        """With `only_secrets` the public inputs need not be valid, which saves making them."""
        operation, batch = self.operation, []
        for index, made in zip(indices, self._made_values(indices, only_secrets), strict=True):
            values = {
                argument.name: self.chosen.get(argument.name)
                or made.get(argument.name, b"")[: argument.size]  # a length may be narrower here
                or self._drawn(argument, index)
                for argument in operation.values
            }
            fixed = self.given.get(RANDOM)
            random = self.coins(operation.name, index) if fixed is None else RandomBytes(fixed)
            if self.draws_masks:
                masks = self.masks(range(index, index + 1))
                random = masks.after(Streams.same(random, 1), operation.coins)[0]
            batch.append(Inputs(self._shared(values, index), random))
        return batch

    def with_secrets_of(self, base: Inputs, other: Inputs, random_used: int) -> Inputs:
        return with_secrets_of(self.operation, base, other, random_used)
