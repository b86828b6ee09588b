"""Write a campaign to a Zarr group, so that a kill or a full disk loses no finished chunk.

Zarr makes the metadata. Chunks are plain bytes and a checksum, and are written here, each under its
final name only once it is whole. The attribute `complete` rises after them, so it never counts a
missing row.
"""

from __future__ import annotations

import fcntl
import json
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec

from ...harness.base.errors import LeaklabError
from ..checksums import CHECKSUM_BYTES, CODEC, checksum, is_intact
from ..run_lengths import RunLengths
from ..schema import FORMAT, MAPPED_FORMAT, SetAttributes, parse_attributes
from ..site_map import SiteMap
from .batches import TIMING_ARRAYS, Batch
from .campaign import Campaign
from .same_code import require_same_code

_METADATA = "zarr.json"
_PARTIAL = "traces/.partial"  # a kill leaves it, and Zarr warns of a stray file only in a group
_MAX_CHUNK_SAMPLES, _MIN_CHUNK_ROWS = 1 << 18, 256
_BLOCK = 4096  # the least that a file or a folder takes of a disk


def _replace(path: Path, content: bytes | memoryview, root: Path, ending: bytes = b"") -> None:
    partial = root / _PARTIAL
    try:
        partial.write_bytes(content)
        if ending:
            with partial.open("ab") as file:
                file.write(ending)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _read_metadata(folder: Path) -> dict[str, Any]:
    metadata: dict[str, Any] = json.loads((folder / _METADATA).read_bytes())
    return metadata


class _Array:
    """One array of the group. Its first axis is the traces."""

    def __init__(self, root: Path, name: str, dtype: str) -> None:
        self._root, self._folder, self._dtype = root, root / name, dtype
        self._metadata = _read_metadata(self._folder)
        self.shape: list[int] = self._metadata["shape"]
        self.chunk: list[int] = self._metadata["chunk_grid"]["configuration"]["chunk_shape"]
        # A set of version 1 has none, and stays so when it resumes.
        self._checksums = self._metadata["codecs"][-1]["name"] == CODEC

    def resize(self, axis: int, size: int) -> None:
        if self.shape[axis] != size:
            self.shape[axis] = size
            _replace(self._folder / _METADATA, json.dumps(self._metadata).encode(), self._root)

    def _path(self, *index: int) -> Path:
        return self._folder.joinpath("c", *map(str, index[: len(self.shape)]))

    def read(self, row: int, column: int = 0) -> NDArray[Any]:
        """The chunk of that index. Raises ValueError unless it is whole."""
        file, size = self._path(row, column), math.prod(self.chunk) * np.dtype(self._dtype).itemsize
        stored = size + CHECKSUM_BYTES if self._checksums else size
        if not file.is_file() or file.stat().st_size != stored:
            raise ValueError(f"the chunk {file} is missing or truncated")
        data = np.asarray(np.memmap(file, np.uint8, "r"))
        if self._checksums and not is_intact(data):
            raise ValueError(f"the chunk {file} fails its checksum")
        return data[:size].view(self._dtype).reshape(self.chunk)

    def require(self, row: int, columns: int) -> None:
        """Raises ValueError unless the chunks of that index that hold those columns are whole."""
        for column in range(-(-columns // self.chunk[-1])):
            self.read(row, column)

    def write(self, start: int, values: NDArray[Any]) -> None:
        """Rows that lie in one chunk. Its earlier rows are kept, and its later ones zeroed."""
        row, offset = divmod(start, self.chunk[0])
        width = self.chunk[-1]
        for column in range(-(-self.shape[1] // width) if values.ndim == 2 else 1):
            part = values[:, column * width :][:, :width] if values.ndim == 2 else values
            exists = self._path(row, column).exists()
            if not part.size and not exists:
                continue  # a missing chunk reads as zeros
            if part.shape != tuple(self.chunk):
                whole = np.zeros(self.chunk, self._dtype)
                if offset and exists:
                    try:
                        whole[:offset] = self.read(row, column)[:offset]
                    except ValueError as error:
                        raise LeaklabError(f"{error}, so the set is damaged") from None
                whole[offset:][tuple(map(slice, part.shape))] = part
                part = whole
            part = np.ascontiguousarray(part)
            ending = checksum(part) if self._checksums else b""
            _replace(self._path(row, column), part.data, self._root, ending)


def _size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 1000 or unit == "TB":
            break
        count /= 1000
    return f"{count:,.1f} {unit}"


def disk_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _chunk_rows(campaign: Campaign, count: int) -> int:
    """A small set stays small on disk, yet can be extended without a flood of files."""
    return min(campaign.batch_rows, max(1 << (count - 1).bit_length(), _MIN_CHUNK_ROWS))


def _require_room(path: Path, campaign: Campaign, count: int, freed: int = 0) -> None:
    rows = _chunk_rows(campaign, count)
    needed = -(-count // rows) * (rows * campaign.row_bytes + 2 * _BLOCK * len(campaign.layout))
    folder = next(each for each in (path, *path.parents) if each.exists())
    if needed > (free := shutil.disk_usage(folder).free + freed):
        raise LeaklabError(
            f"{count:,} traces of {campaign.survey.samples:,} samples need {_size(needed)}, and "
            f"the disk has {_size(free)} free: lower `n`, record a `window`, or use `tvla=True`"
        )


def store_map(group: zarr.Group, site_map: SiteMap) -> None:
    sites = [vars(site) for site in site_map.sites]
    mapped = group.create_group("map", attributes={"sites": sites}, overwrite=True)
    arrays: dict[str, NDArray[Any]] = {"site": site_map.indices}
    if site_map.twin:
        arrays["twin"] = np.frombuffer(site_map.twin, np.uint8)
    if site_map.cycles is not None:
        arrays["cycle"] = site_map.cycles
    for name, data in arrays.items():
        codecs = [ZstdCodec(), Crc32cCodec()]
        mapped.create_array(name, data=data, chunks=(_MAX_CHUNK_SAMPLES,), compressors=codecs)


def _create(path: Path, campaign: Campaign, count: int) -> None:
    """The group appears whole, or not at all."""
    survey = campaign.survey
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".leaklab-") as folder:
        attributes = campaign.attributes.to_dict()
        group = zarr.create_group(Path(folder, "set"), attributes=attributes, zarr_format=3)
        for name, (row, dtype) in campaign.layout.items():
            chunk = row
            if name == "traces":  # narrow chunks waste less where a later trace is longer
                columns = max(-(-row[0] // _MAX_CHUNK_SAMPLES), 4 if survey.lengths_vary else 1)
                chunk = (-(-row[0] // columns),)
                row = (1,)
            group.create_array(
                name,
                shape=(count, *row),
                chunks=(_chunk_rows(campaign, count), *chunk),
                dtype=dtype,
                compressors=Crc32cCodec(),
                fill_value=0,
                attributes={**campaign.array_attributes(name)},
            )
        if survey.site_map:
            store_map(group, replace(survey.site_map, twin=survey.twin()))
        Path(folder, "set").rename(path)


def _is_set(path: Path) -> bool:
    """Whether it says that it is a set of ours, sound or not."""
    try:
        return _read_metadata(path)["attributes"]["format"] in (FORMAT, MAPPED_FORMAT)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def _is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def check_destination(path: Path, *, resume: bool, force: bool) -> None:
    if resume and force:
        raise LeaklabError("`resume=True` keeps a set and `force=True` replaces it: give only one")
    if _is_vacant(path):
        return
    if not _is_set(path) and not (force and path.is_file()):
        raise LeaklabError(
            f"{path} exists and is not a trace set; choose another name for `output`"
        )
    if not (resume or force):
        raise LeaklabError(
            f"{path} exists: `resume=True` continues it, and `force=True` replaces it"
        )


def check_replaceable(path: Path, *, force: bool) -> None:
    """As check_destination(), for a set that cannot be resumed."""
    if _is_set(path) and not force:
        raise LeaklabError(f"{path} exists; `force=True` replaces it")
    if not _is_set(path):
        check_destination(path, resume=False, force=False)


def _flat(value: Any, name: str = "") -> dict[str, Any]:
    if not isinstance(value, Mapping):
        return {name: value}
    return {k: v for key, each in value.items() for k, v in _flat(each, f"{name}.{key}").items()}


def _identity(attributes: SetAttributes) -> dict[str, Any]:
    """What must be the same for a set to resume, by the names that a message gives it."""
    campaign = attributes.campaign.to_dict()
    del campaign["subject"]  # by default it is named after its folder, which may be renamed
    return {name[1:]: value for name, value in _flat(campaign).items()}


def _require_same_campaign(path: Path, stored: SetAttributes, wanted: SetAttributes) -> None:
    was, now = _identity(stored), _identity(wanted)
    changed = [name for name in was | now if was.get(name) != now.get(name)]
    if not changed:
        return
    name = changed[0]
    change = f"{name} was {was.get(name)} and is now {now.get(name)}"
    if name == "fixed_sha256":
        change = "its fixed inputs differ"
    if name == "rows_sha256":
        change = "its rows differ"
    raise LeaklabError(f"cannot resume {path}, which holds another campaign: {change}")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LeaklabError(f"another capture is writing {path}") from None
        yield
    finally:
        os.close(descriptor)


class Store:
    """An existing set, open for more traces."""

    def __init__(self, path: Path, campaign: Campaign) -> None:
        self._path, self._lengths = path, RunLengths()
        self._metadata = _read_metadata(path)
        if self._metadata["attributes"]["format"] == MAPPED_FORMAT:
            raise LeaklabError(f"cannot resume {path}, which holds imported traces")
        self.attributes = parse_attributes(self._metadata["attributes"], path)
        _require_same_campaign(path, self.attributes, campaign.attributes)
        stored = {f"probes/{each.parent.name}" for each in path.glob(f"probes/*/{_METADATA}")}
        if other := stored ^ {name for name in campaign.layout if name.startswith("probes/")}:
            raise LeaklabError(
                f"cannot resume {path}, which holds another campaign: only one has {min(other)}"
            )
        self._arrays = {name: _Array(path, name, t) for name, (_, t) in campaign.layout.items()}
        self.chunk_rows = self._arrays["traces"].chunk[0]
        for row, start in enumerate(range(0, self.complete, self.chunk_rows)):
            rows = range(start, min(start + self.chunk_rows, self.complete))
            timing = {name: self._arrays[name].read(row)[: len(rows)] for name in TIMING_ARRAYS}
            Batch(rows, timing).note_lengths(self._lengths)
            for name, array in self._arrays.items():
                array.require(row, int(timing["lengths"].max()) if name == "traces" else 1)
        self.attributes = require_same_code(path, self.attributes, campaign)

    @property
    def complete(self) -> int:
        return self.attributes.complete

    def plan(self, count: int) -> None:
        for array in self._arrays.values():
            array.resize(0, count)

    def append(self, batch: Batch) -> None:
        batch.note_lengths(self._lengths)
        timing = self._lengths.timing()
        self._arrays["traces"].resize(1, max(timing.max_samples, 1))
        for name, array in self._arrays.items():
            array.write(batch.rows.start, batch.arrays[name])
        attributes = self.attributes.advanced(batch.rows.stop, timing, batch.retries)
        metadata = json.dumps({**self._metadata, "attributes": attributes.to_dict()}, indent=1)
        _replace(self._path / _METADATA, metadata.encode(), self._path)
        self.attributes = attributes


def store_campaign(
    campaign: Campaign,
    path: Path,
    count: int,
    *,
    resume: bool = False,
    force: bool = False,
    progress: Callable[[int], None] = lambda done: None,
) -> SetAttributes:
    """Capture until the set at `path` has `count` traces, and return its attributes."""
    check_destination(path, resume=resume, force=force)
    store, name, path = None, path, path.resolve()
    try:
        if _is_vacant(path):
            _require_room(path, campaign, count)
            _create(path, campaign, count)
        elif force:
            _require_room(path, campaign, count, disk_bytes(path))
            with _locked(path), tempfile.TemporaryDirectory(dir=path.parent) as bin_:
                path.rename(Path(bin_, "old"))
            _create(path, campaign, count)
        with _locked(path):
            try:
                store = Store(path, campaign)
            except (FileNotFoundError, ValueError, LookupError) as error:
                raise LeaklabError(f"cannot resume {name}, which is damaged: {error}") from None
            if store.complete > count:
                raise LeaklabError(f"{name} already has {store.complete:,} traces, more than `n`")
            _require_room(path, campaign, count - store.complete)
            store.plan(count)
            for batch in campaign.batches(range(store.complete, count), step=store.chunk_rows):
                store.append(batch)
                progress(store.complete)
            return store.attributes
    except OSError as error:
        kept = (
            f"; its {store.complete:,} finished traces are kept for `resume=True`" if store else ""
        )
        raise LeaklabError(f"cannot write {name}: {error.strerror}{kept}") from None
