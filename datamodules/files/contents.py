"""From a path to its unpacked bytes, and from bytes to text."""

import gzip
import re
import zlib
from io import BytesIO
from pathlib import Path, PurePath
from zipfile import BadZipFile, ZipFile

import charset_normalizer

from zoo.errors import InputError
from zoo.graph.tables.limits import require_at_most

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""Detection among more than these misreads accented names."""
CHUNK = 1 << 24
_UTF_8_LETTER = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]")


def read_bytes(path: Path) -> tuple[bytes, str]:
    """Unpack a file that is gzipped or alone in a zip, and give the suffix of what was inside."""
    try:
        require_at_most("bytes", path.stat().st_size, path.name)
        data, name = path.read_bytes(), path.name.lower().removesuffix(".gz")
        if data.startswith(b"\x1f\x8b"):
            data = _gunzip(data, path.name)
        if data.startswith(b"PK\x03\x04"):
            data, name = _unzip(data, path.name)
    except (gzip.BadGzipFile, BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        raise InputError(f"Cannot unpack {path.name} ({error}). Copy or save it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return data, PurePath(name).suffix.lower()


def decode(data: bytes, encoding: str | None, name: str) -> str:
    """Give the text, without a byte order mark."""
    remedy = "Save it as UTF-8, or name its encoding, as in --encoding gb18030."
    try:
        if encoding:
            return data.decode(encoding).removeprefix("\ufeff")
        match = charset_normalizer.from_bytes(
            data, cp_isolation=ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None:
            raise InputError(f"{name} is no text in UTF-8, UTF-16 or Windows-1252. {remedy}")
        if match.encoding == "cp1252" and (place := _UTF_8_LETTER.search(data)):
            line = data.count(b"\n", 0, place.start()) + 1
            raise InputError(
                f"{name} mixes encodings: line {line} is UTF-8, but other lines are not. Save all "
                "of it as UTF-8, or accept garbled letters with --encoding cp1252."
            )
        return str(match)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot decode {name}: {error}. {remedy}") from error


def _gunzip(data: bytes, name: str) -> bytes:
    unpacked = BytesIO()
    with gzip.GzipFile(fileobj=BytesIO(data)) as file:
        while chunk := file.read(CHUNK):
            unpacked.write(chunk)
            require_at_most("bytes", unpacked.tell(), f"{name}, unpacked,")
    return unpacked.getvalue()


def _unzip(data: bytes, name: str) -> tuple[bytes, str]:
    with ZipFile(BytesIO(data)) as archive:
        members = archive.infolist()
        require_at_most("bytes", sum(member.file_size for member in members), f"{name}, unpacked,")
        if "[Content_Types].xml" in archive.namelist():
            return data, "workbook.xlsx"
        files = [m for m in members if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
        if len(files) != 1:
            raise InputError(f"{name} holds {len(files)} files. Unpack it, and give one table.")
        return archive.read(files[0]), files[0].filename
