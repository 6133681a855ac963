"""Unpacks zip and gzip files, within limits that no real trace comes near."""

import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from scproxy.errors import InputError
from scproxy.files.access import GZIP_MAGIC

MAX_RATIO = 200
MAX_MEMBERS = 10_000
# An export of several files may be this many times as large as one file may.
_FILES_AT_THE_LIMIT = 2
# Below this size any ratio is harmless.
_SMALL_BYTES = 4 * 1024 * 1024

# A zip file opens with its first member or, if it is empty, with the end of its directory.
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_DIRECTORY_ENTRY = b"PK\x01\x02"

# The content of each file by name, unpacked only when it is wanted.
Members = dict[str, Callable[[], bytes]]


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Damage surfaces from zipfile, gzip and zlib as a dozen unrelated types.
        raise InputError(f"the archive is damaged or encrypted: {error}") from None


@_naming_damage()
def unpack(name: str, data: bytes, limit: int) -> Members:
    """The files in an archive, each of `limit` bytes at most. Anything else is its own only member."""
    if data.startswith(GZIP_MAGIC):
        return _unpack_gzip(name, data, limit)
    if data.startswith(_ZIP_MAGIC):
        return _unpack_zip(data, limit)
    return {name: lambda: data}


def _unpack_gzip(name: str, data: bytes, limit: int) -> Members:
    packed = io.BytesIO(data)
    unpacked = io.BytesIO()
    with gzip.GzipFile(fileobj=packed) as stream:
        while piece := stream.read(_SMALL_BYTES):
            unpacked.write(piece)
            _check_size(unpacked.tell(), packed.tell(), limit)
    return {name.removesuffix(".gz"): unpacked.getvalue}


def _unpack_zip(data: bytes, limit: int) -> Members:
    import zipfile

    if data.count(_ZIP_DIRECTORY_ENTRY) > MAX_MEMBERS:  # Counted before they cost memory.
        raise InputError(f"it holds more than the limit of {MAX_MEMBERS:,} files")
    archive = zipfile.ZipFile(io.BytesIO(data))
    files = [info for info in archive.infolist() if not info.filename.endswith("/")]
    if any(info.filename == "[Content_Types].xml" for info in files):
        raise InputError("this is a spreadsheet workbook; save the sheet as CSV")
    _check_size(sum(info.file_size for info in files), len(data), _FILES_AT_THE_LIMIT * limit)
    if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in files):
        raise InputError("it uses a compression method other than deflate; unpack it yourself")

    def read(info: zipfile.ZipInfo) -> bytes:
        _check_size(info.file_size, len(data), limit)
        with _naming_damage(), archive.open(info) as member:
            return member.read(info.file_size + 1)  # With a size, so that a false header cannot cost memory.

    return {info.filename: partial(read, info) for info in files}


def _check_size(unpacked: int, packed: int, limit: int) -> None:
    if unpacked > max(_SMALL_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"it unpacks to more than the limit of {MAX_RATIO} times its own size; if you trust it, unpack it yourself"
        )
    if unpacked > limit:
        raise InputError(f"it unpacks to more than the limit of {limit:,} bytes")
