"""The container of a saved model: an uncompressed zip of a JSON header and ``.npy`` arrays.

Each array starts on a multiple of 64 bytes, so that C code can read it in a mapped file. The zip's
own checksums cover its members, and its comment is a checksum of all the bytes between them.
"""

import errno
import io
import json
import math
import mmap
import os
import secrets
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from fastkd._input.arrays import Array

#: The kinds of dtype whose values are their bytes.
PLAIN_KINDS = "biufcmMSU"

_HEADER = "header.json"
_ALIGNMENT = 64
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra fields
_ZIP64_FIELD_BYTES = 20
_PADDING_FIELD = struct.Struct("<HHH")  # Android's, which zip tools know: tag, length, alignment
_PADDING_TAG = 0xD935
_CHECKSUM_DIGITS = 8
_LONGEST_NPY_HEADER = 4096
_BYTES_AT_ONCE = 1 << 20  # they stay in the cache for the checksum, and Ctrl-C need not wait


def write(path: str, header: Any, arrays: Sequence[Array]) -> None:
    """Replace the file at ``path`` in one step, once the new one is wholly on the disk."""
    with _replacing(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = bytes(_CHECKSUM_DIGITS)
            text = json.dumps(header, allow_nan=False, separators=(",", ":"))
            archive.writestr(zipfile.ZipInfo(_HEADER), text)
            for number, array in enumerate(arrays):
                entry = _aligned_entry(f"{number}.npy", file.tell())
                with archive.open(entry, "w", force_zip64=True) as member:
                    npy.write_array(member, array, (1, 0), allow_pickle=False)
        checksum = Reader(file, mapped=False).frame_checksum()
        file.seek(-_CHECKSUM_DIGITS, os.SEEK_END)
        file.write(checksum)


class Reader:
    """The members of an open archive. Damage raises, though not always a ``ValueError``.

    If the file is ``mapped``, arrays are read-only views of it, and are not verified.
    """

    def __init__(self, file: BinaryIO, mapped: bool) -> None:
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
        self._members: dict[str, tuple[int, zipfile.ZipInfo]] = {}
        end = 0
        for entry in entries:
            file.seek(entry.header_offset)
            lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            start = file.tell() + sum(lengths)
            # So the members, and whatever is allocated for them, are no larger than the file.
            if not end <= start <= start + entry.file_size <= self._size or entry.compress_type:
                raise ValueError(
                    f"its member {entry.filename} is compressed, or does not fit in it"
                )
            self._members[entry.filename], end = (start, entry), start + entry.file_size
        self._unread, self.n_arrays = set(self._members), len(self._members) - 1
        self._map = _map(file.fileno()) if mapped else None

    def header(self) -> Any:
        """What the header's JSON holds."""
        return json.loads(self._read(_HEADER).tobytes())

    def array(self, number: int) -> Array:
        """One of the arrays."""
        name = f"{number}.npy"
        start, entry = self._members[name]
        if self._map is None:
            raw = self._read(name)
        else:
            raw = np.frombuffer(self._map, np.uint8, entry.file_size, start)
        npy.read_magic(stream := io.BytesIO(raw[:_LONGEST_NPY_HEADER].tobytes()))
        shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
        values = raw[stream.tell() :]
        if dtype.kind not in PLAIN_KINDS or is_fortran or (start + stream.tell()) % _ALIGNMENT:
            raise ValueError(f"its member {name} is not a plain and aligned array")
        if math.prod(shape) * dtype.itemsize != len(values):
            raise ValueError(f"its member {name} claims shape {shape}, but has {len(values)} bytes")
        return values.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)

    def verify(self) -> None:
        """Check the bytes that have not been checked by reading them, but for mapped arrays."""
        for name in list(self._unread) if self._map is None else ():
            self._read(name)
        checksum = self.frame_checksum()
        if self._file.read() != checksum:
            raise ValueError("the checksum of its directory is wrong")

    def frame_checksum(self) -> bytes:
        """What the comment must be. This leaves the file's position at the comment."""
        spans = [(start, start + entry.file_size) for start, entry in self._members.values()]
        checksum, end = 0, 0
        for start, stop in [*spans, (self._size - _CHECKSUM_DIGITS, 0)]:
            self._file.seek(end)
            checksum, end = zlib.crc32(self._file.read(start - end), checksum), stop
        return b"%08x" % checksum

    def _read(self, name: str) -> Array:
        start, entry = self._members[name]
        room = np.empty(entry.file_size + _ALIGNMENT, np.uint8)
        raw: Any = room[-room.ctypes.data % _ALIGNMENT :][: entry.file_size]
        file: Any = self._file
        file.seek(start)
        checksum = 0
        for offset in range(0, len(raw), _BYTES_AT_ONCE):
            piece = raw[offset : offset + _BYTES_AT_ONCE]
            checksum = zlib.crc32(piece[: file.readinto(piece)], checksum)
        if checksum != entry.CRC:
            raise ValueError(f"the checksum of its member {name} is wrong")
        self._unread.discard(name)
        return np.asarray(raw)


def _map(descriptor: int) -> mmap.mmap:
    """Map a whole file. On Windows that rewinds it, which its buffered reader would not know."""
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    mapped = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    os.lseek(descriptor, position, os.SEEK_SET)
    return mapped


def _aligned_entry(name: str, offset: int) -> zipfile.ZipInfo:
    """An entry to write at ``offset``, padded so that its data is aligned."""
    entry = zipfile.ZipInfo(name)
    data = offset + _LOCAL_HEADER.size + len(name) + _PADDING_FIELD.size + _ZIP64_FIELD_BYTES
    padding = -data % _ALIGNMENT
    entry.extra = _PADDING_FIELD.pack(_PADDING_TAG, 2 + padding, _ALIGNMENT) + bytes(padding)
    return entry


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    """A new file, which takes the place and the permissions of ``path`` unless an error is raised.

    Processes that have the old file open or mapped keep it.
    """
    target = os.path.realpath(path)
    mode = os.stat(target).st_mode if os.path.exists(target) else None
    if mode is not None and not stat.S_ISREG(mode):
        code = errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL
        raise OSError(code, "A model can replace only a regular file", path)
    temporary = os.path.join(os.path.dirname(target), f".fastkd-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "x+b") as file:
            if mode is not None:
                os.chmod(temporary, stat.S_IMODE(mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.chmod(temporary, stat.S_IWRITE)  # Windows removes no read-only file
        with suppress(OSError):
            os.remove(temporary)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, path) from error
        raise
