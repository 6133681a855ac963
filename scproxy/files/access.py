"""The rules that every input and output file follows."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, TypeVar

from scproxy.errors import DiskError, InputError

T = TypeVar("T")

MAX_FILE_BYTES = 512 * 1024**2
GZIP_MAGIC = b"\x1f\x8b"
YAML_SUFFIXES = (".yaml", ".yml")
# So much of a name, at four bytes a character, leaves room for the rest of a draft's name within 255 bytes.
_DRAFT_NAME_LENGTH = 50


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
        if not path.is_file():
            raise InputError(f"cannot read {path}: it is not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def check_output(path: Path, *, inputs: Iterable[Path] = (), force: bool = False) -> None:
    """Refuse an output that would destroy something, or that cannot be made. Call it before the work starts."""
    exists = os.path.exists  # Unlike Path.exists, it never raises.
    for source in filter(exists, inputs):
        is_source = exists(path) and path.samefile(source)
        # A folder is read as one source, made of all its tables.
        joins_source = path.suffix.lower() == ".csv" and source.resolve() == path.resolve().parent
        if is_source or joins_source:
            raise InputError(f"{path} is an input of this command, or would become one; choose another place")
    if not exists(path):
        folder = next(filter(exists, path.absolute().parents))
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise DiskError(f"cannot write {path}: {folder} is not a folder that you can write to")
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file for the output")
    if not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to overwrite it")


@contextmanager
def atomic_output(path: Path) -> Iterator[IO[bytes]]:
    """A file, open to write and to read back, that appears at `path` whole or not at all."""
    try:
        is_device = path.exists() and not path.is_file()
        with _copied_to_device(path) if is_device else _renamed_to(path.resolve()) as file:
            yield file
    except OSError as error:
        raise DiskError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _copied_to_device(path: Path) -> Iterator[IO[bytes]]:
    """A device or a pipe is written to, never replaced."""
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        with path.open("wb") as device:
            shutil.copyfileobj(file, device)


@contextmanager
def _renamed_to(target: Path) -> Iterator[IO[bytes]]:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:_DRAFT_NAME_LENGTH]}.{os.urandom(6).hex()}.part")
    try:
        with draft.open("x+b") as file:
            yield file
            file.flush()
            flush_to_drive(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def claim_fresh(wanted: Path, create: Callable[[Path], T]) -> tuple[Path, T]:
    """Make `wanted`, or else the first free name with -2, -3... `create` must refuse a name that exists."""
    for number in count(1):
        path = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
        with suppress(FileExistsError):
            return path, create(path)
    raise AssertionError("count has no end")


def flush_to_drive(descriptor: int) -> None:
    if sys.platform == "darwin":  # There fsync stops at the drive's cache.
        import fcntl

        with suppress(OSError):  # Not every file system has it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
