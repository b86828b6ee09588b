"""`leaklab list`: the built-in subjects, their kernels, and the targets."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..harness.chips.target import chips, cores, load_target
from ..harness.subjects.catalogue import builtin_names, load_subject
from ..results import Results, Row


@dataclass(frozen=True)
class ListRow(Row):
    command = "list"

    kind: str  # subject or target
    name: str
    description: str
    operations: tuple[str, ...] = ()
    kernels: dict[str, list[str]] = field(default_factory=dict)  # per core, as --kernel takes them
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    cycles_kind: str | None = None
    settings: dict[str, int] = field(default_factory=dict)


def _subject_row(name: str) -> ListRow:
    subject = load_subject(name)
    kernels: dict[str, list[str]] = {}
    for kernel in subject.kernels:
        for core in kernel.cores or ("any",):
            kernels.setdefault(core, []).append(f"{kernel.op}={kernel.variant}")
    return ListRow("subject", name, subject.description, tuple(subject.operations), kernels)


def _target_row(core: str, chip: str) -> ListRow:
    target = load_target(core if chip == load_target(core).chip else f"{core}:{chip}")
    return ListRow(
        "target",
        target.name,
        target.description,
        flash_bytes=target.flash.size if target.flash else None,
        ram_bytes=target.ram.size if target.ram else None,
        cycles_kind="unmodelled" if target.simulated and not target.model else target.cycles,
        settings=dict(target.settings),
    )


def list_all() -> Results[ListRow]:
    """A row for each built-in subject, with its operations and kernels, and for each target.

    Example:
        >>> "ml-kem-768" in [row.name for row in leaklab.list_all()]
        True
    """
    targets = [_target_row(core, chip) for core in cores() for chip in chips(core)]
    return Results(
        [*map(_subject_row, builtin_names()), *sorted(targets, key=lambda row: row.name)]
    )
