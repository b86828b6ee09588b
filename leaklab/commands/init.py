"""`leaklab init`: write a manifest for a KEM, signature or AEAD, or draft one for other code."""

from __future__ import annotations

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..harness.base.errors import LeaklabError
from ..harness.base.paths import source_path, write_atomically
from ..harness.chips.target import Target, load_target
from ..harness.compiling.build import Build
from ..harness.compiling.discovery import FAMILIES, Folder, FoundApi, whole_image
from ..harness.compiling.drafting import draft_calls
from ..harness.elf.image import Image
from ..harness.inputs.validity import InputMaker
from ..harness.running.runs import Inputs, RandomBytes
from ..harness.subjects.catalogue import OBJECT_SUFFIXES, PathName, is_elf, load_subject
from ..harness.subjects.manifest import MANIFEST_NAME, read_manifest
from ..harness.subjects.subject import Code
from ..jobs import chosen_targets
from ..results import Results, Row


@dataclass(frozen=True)
class InitRow(Row):
    command = "init"

    manifest: str
    text: str
    notes: tuple[str, ...]


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # strings and their lists are the same in both


def _relative(paths: Iterable[Path], folder: Path) -> list[str]:
    return [Path(os.path.relpath(path, folder)).as_posix() for path in paths]


def _code_lines(code: Code, folder: Path, target: Target) -> list[str]:
    sources, own = _relative(code.sources, folder), glob.glob("*.c", root_dir=folder)
    if own and set(own) <= set(sources):
        sources = ["*.c", *(source for source in sources if source not in own)]
    lines = [f"sources = {_toml(sources)}", f"include = {_toml(_relative(code.include, folder))}"]
    if code.defines:
        lines.append(f"defines = {_toml(code.defines)}")
    if target.simulated:
        lines.append(f"target = {_toml(target.name)}")
    return lines


def _describe(api: FoundApi, folder: Path, target: Target) -> str:
    usual = FAMILIES[api.family][0]
    op, function = next(iter(api.functions.items()))
    prefix = function.removesuffix(usual[op])
    name = prefix.removesuffix(op).strip("_").lower() or folder.name
    lines = [f"name = {_toml(name)}", *_code_lines(api.code, folder, target), "", f"[{api.family}]"]
    if all(prefix + usual[op] == function for op, function in api.functions.items()):
        lines += [f"prefix = {_toml(prefix)}"]
    else:
        lines += [f"{op} = {_toml(function)}" for op, function in api.functions.items()]
    lines += [f"{key} = {size}" for key, size in api.sizes.items()]
    if api.takes_context:
        lines.append("context = true")
    return "\n".join(lines) + "\n"


def _public_parts(api: FoundApi, op: str, pk: bytes, sk: bytes) -> tuple[str, list[str]]:
    """What the keys show to be public in `op`, and notes for the user."""
    text, notes = "", []
    copies = {"pk": pk} if pk in sk else {"the start of pk": pk[:32]}
    for digest in (hashlib.sha3_256(pk).digest(), hashlib.shake_256(pk).digest(64)):
        if digest in sk:
            copies["its hash"] = digest
    found = {name: (sk.find(data), len(data)) for name, data in copies.items() if data in sk}
    if found:
        slices = [f"sk[{start}:{start + size}]" for start, size in found.values()]
        text += f"\n[ops.{op}]\npublic = {_toml(slices)} # {' and '.join(found)}\n"
    samplers = [name for name in api.symbols if name.endswith("gen_matrix")]
    if len(samplers) == 1 and len(pk) in (800, 1184, 1568):  # Kyber and ML-KEM
        text += '\n[ops.keypair]\nhold = ["random[0:32]"] # hashed into the seed of the matrix\n'
        text += f"\n[[declassify]]\nfunction = {_toml(samplers[0])}\nargument = 1\nbytes = 32\n"
        text += 'reason = "the seed of the matrix is sent in the public key"\n'
        notes.append(
            f"this looks like ML-KEM; make sure that argument 1 of {samplers[0]} is the seed"
        )
    else:
        notes.append(
            "if keypair branches on a value that ends up public, such as a matrix seed, "
            "declassify it as docs/manifest.md shows"
        )
    return text, notes


def _drafted(path: Path, lines: list[str], calls: dict[str, str], notes: list[str]) -> InitRow:
    lines = [
        *lines,
        "",
        "# Keep what you want judged. Each ? is secret or public, a size, or a name.",
        "# Write out[N] for a buffer that is only written, and size() for a fixed len().",
    ]
    for function, call in calls.items():
        lines += ["", f"# [ops.{function}]", f"# call = {_toml(call)}"]
    advice = (
        "this is a draft: uncomment the operations to judge, and replace each ?. A state[...] "
        "starts zeroed, so give the calls that prepare it as 'setup'; see docs/calls.md"
    )
    return InitRow(str(path), "\n".join(lines) + "\n", (advice, *notes))


def _draft_for_binary(path: Path, file: Path, target: str | None) -> InitRow:
    subject, name = load_subject(file), _relative([source_path(file)], path.parent)
    if subject.elf:
        image: Image | None = Image(subject.elf)
        lines = [f"elf = {_toml(name[0])}"]
    else:
        image = whole_image(Build(subject, chosen_targets({"target": target}, subject)[0]))
        lines = [f"sources = {_toml(name)}"]
    if not image or not (calls := draft_calls(image)):
        raise LeaklabError(f"{file} has no debug records of exported functions: build it with -g")
    return _drafted(path, lines + ([f"target = {_toml(target)}"] if target else []), calls, [])


def _public_calls(path: Path, image: Image | None) -> dict[str, str]:
    """Those of the functions that a header declares, or else of all."""
    calls = draft_calls(image) if image else {}
    headers = b" ".join(each.read_bytes() for each in path.parent.rglob("*.h") if each.is_file())
    declared = set(re.findall(rb"\w+", headers))
    return {name: call for name, call in calls.items() if name.encode() in declared} or calls


def _draft_for_project(path: Path, given: Code, target: str | None) -> InitRow:
    if len(given.sources) > 1 or given.include or given.defines:
        raise LeaklabError("a compile_commands.json gives the sources, folders and macros itself")
    lines = [f"compile_commands = {_toml(_relative(given.sources, path.parent)[0])}"]
    lines += [f"target = {_toml(target)}"] if target else []
    subject = read_manifest("\n".join(lines), path)
    build = Build(subject, chosen_targets({}, subject)[0])
    if not (calls := _public_calls(path, whole_image(build))):
        raise LeaklabError(f"{given.sources[0]} builds no function to call")
    return _drafted(path, lines, calls, [])


def _draft_for_library(path: Path, folder: Folder, target: Target) -> InitRow:
    code, image = folder.library()
    calls = _public_calls(path, image)
    # A scheme whose main file does not compile must not pass for some other library.
    mentions_api = any(b"crypto_" in each.read_bytes() for each in folder.failures)
    if not calls or mentions_api:
        failure = next((f"; {error}" for error in folder.failures.values()), "")
        raise LeaklabError(
            f"found no crypto_kem_keypair, crypto_sign or crypto_aead_encrypt in {path.parent}, "
            "and no other function to call" + "\n".join(failure.splitlines()[:4])
        )
    left_out = _relative(folder.failures, path.parent)
    notes = [f"these files do not compile, and are left out: {', '.join(left_out)}"]
    return _drafted(path, _code_lines(code, path.parent, target), calls, notes if left_out else [])


def _draft(path: Path, given: Code, target: Target) -> InitRow:
    folder = Folder(path.parent, given, target)
    api = folder.api()
    if api is None:
        return _draft_for_library(path, folder, target)
    text = _describe(api, path.parent, target)
    maker = InputMaker([Build(read_manifest(text, path), target)], budget=2_000_000_000)
    if not maker.api.keys:
        note = "if decrypt branches on whether the tag is valid, declassify that: docs/manifest.md"
        return InitRow(str(path), text, (note,))
    (pair,) = maker.outputs("keypair", [Inputs({}, RandomBytes(seed=b"init"))])
    public, notes = _public_parts(api, maker.api.secret_operation, pair["pk"], pair["sk"])
    return InitRow(str(path), text + public, tuple(notes))


def _draft_anywhere(path: Path, given: Code, target: str | None) -> InitRow:
    """On the target that is named, or else on the host, or else on m4."""
    if any(each.suffix.lower() == ".json" for each in given.sources):
        return _draft_for_project(path, given, target)
    try:
        return _draft(path, given, load_target(target or "host"))
    except LeaklabError:
        files = (*path.parent.iterdir(), *given.sources)
        if target or not any(each.suffix in (".s", ".S") for each in files):
            raise
    try:
        return _draft(path, given, load_target("m4"))
    except LeaklabError as on_m4:
        raise LeaklabError(
            f"{on_m4}\nThat was on m4, as the host cannot build it; `target` names another target"
        ) from None


def init(
    folder: PathName = ".",
    *,
    sources: Sequence[PathName] = (),
    include: Sequence[PathName] = (),
    defines: Sequence[str] = (),
    target: str | None = None,
    force: bool = False,
) -> Results[InitRow]:
    """Write `folder`/leaklab.toml for the KEM, signature or AEAD there, running its keypair once.

    For other code, draft a call for each function.

    Args:
        folder: The code's folder; or an ELF file or archive.
        sources, include: Files and header folders outside it. `sources` may instead be the
            project's compile_commands.json.
        defines: Macros, as for a compiler's -D.
        target: Where to try the code; by default the host, then m4.
        force: Replace an existing manifest.

    Example:
        >>> (row,) = leaklab.init("examples/api-styles/aead", force=True)
        >>> "[aead]" in row.text
        True
    """
    for name in (folder, *sources, *include):
        if not Path(name).exists():
            raise LeaklabError(f"{name} does not exist")
    place = Path(folder)
    is_binary = not place.is_dir()
    if is_binary and place.suffix not in OBJECT_SUFFIXES and not is_elf(place):
        raise LeaklabError(f"{folder} is not a folder or an ELF file, object file or archive")
    path = (place.parent if is_binary else place).resolve() / MANIFEST_NAME
    if path.exists() and not force:
        raise LeaklabError(f"{path} exists already; `force=True` replaces it")
    given = Code(
        tuple(source_path(Path(name)) for name in sources),
        tuple(Path(name).resolve() for name in include),
        tuple(defines),
    )
    row = (
        _draft_for_binary(path, place, target)
        if is_binary
        else _draft_anywhere(path, given, target)
    )
    write_atomically(path, row.text.encode())
    return Results([row])
