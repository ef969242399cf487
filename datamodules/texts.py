"""Raw text from a file of its own, joined to a graph's nodes by id."""

import gzip
import re
import tarfile
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from io import TextIOWrapper
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from zoo.errors import InputError
from zoo.graph import Graph
from zoo.graph.wording import counted, examples, quoted

MIN_COVERAGE = 0.01
"""Fewer matches are chance, as when a file counts its rows where it should give ids."""
FORM = "Give a paper on each line: its MAG id, title and abstract, separated by tabs."

_ID = re.compile(r'\s*"?[\d.]+"? *\t')
# Quotes count only around a whole cell, as a spreadsheet sets them. In OGB's file they are text.
_CELL = re.compile(r' *"((?:[^"]++|"")*+)" *(?:\t|$)|([^\t]*)\t?')


def with_texts(graph: Graph, path: Path) -> Graph:
    """Give the target nodes their texts, and note how many got one.

    The file is streamed, so it may cover far more than the graph. Its lines may be in any order.
    """
    nodes = graph.nodes[graph.target]
    positions = dict(zip(nodes.ids, range(len(nodes)), strict=True))
    texts, first = [""] * len(nodes), ""
    covered = strangers = repeats = 0
    for record in filter(str.strip, _records(_lines(path))):
        first = first or record.strip()
        key, _, rest = record.partition("\t")
        # pandas writes ids as floats once one of them is missing.
        if (row := positions.get(key.strip(' "').removesuffix(".0"))) is None:
            strangers += 1
            continue
        cells = _cells(rest)
        # Judged by the first paper alone, since a later abstract may hold a stray tab.
        if not covered and len(cells) > 2:
            raise InputError(
                f"{path.name} has {len(cells) + 1} columns, and one such as the venue would give "
                f"the label away. {FORM}"
            )
        text = "\n".join(cells)
        if texts[row]:
            repeats += text not in ("", texts[row])
        elif text:
            texts[row], covered = text, covered + 1

    coverage = f"{path.name} gives text to {covered:,} of {len(nodes):,} {graph.target} nodes"
    if covered < MIN_COVERAGE * len(nodes):
        raise InputError(
            f"{coverage}, which is too few. It starts with {quoted(first)}, and their ids are such "
            f"as {examples(nodes.ids[:3])}. {FORM}"
        )
    finding = f"{coverage} ({1000 * covered // len(nodes) / 10}%)."
    if strangers:
        finding += f" Left out: {counted(strangers, 'line')} with no such node's id."
    if repeats:
        finding += f" Left out: {counted(repeats, 'later text')} for an id that had one."
    return replace(
        graph,
        nodes=graph.nodes | {graph.target: replace(nodes, text=texts)},
        findings=(*graph.findings, finding),
        why_no_text="",
    )


def _cells(record: str) -> list[str]:
    """The cells that are not blank."""
    cells = (inner.replace('""', '"') or plain for inner, plain in _CELL.findall(record))
    return list(filter(None, map(str.strip, cells)))


def _records(lines: Iterator[str]) -> Iterator[str]:
    """Join the lines of a quoted cell. An id starts a record even so, as a quote may never end."""
    held: list[str] = []
    within_quotes = False
    for line in lines:
        if not within_quotes or _ID.match(line):
            yield "".join(held)
            held, within_quotes = [], False
        held.append(line)
        within_quotes ^= line.count('"') % 2 == 1
    yield "".join(held)


def _lines(path: Path) -> Iterator[str]:
    """Unpack by content and not by name, since OGB's ``.tsv.gz`` is a tar archive."""
    try:
        with ExitStack() as opened:
            file: Any = opened.enter_context(path.open("rb"))
            if _begins(file, b"PK\x03\x04"):
                zipped = opened.enter_context(ZipFile(file))
                names = [m.filename for m in zipped.infolist() if not m.is_dir()]
                file = opened.enter_context(zipped.open(_only(names, path)))
            if _begins(file, b"\x1f\x8b"):
                file = opened.enter_context(gzip.open(file))
            if _begins(file, b"ustar\0", b"ustar  \0", at=257):
                tar = opened.enter_context(tarfile.open(fileobj=file, mode="r:"))
                file = tar.extractfile(_only([m.name for m in tar if m.isfile()], path))
            wide = _begins(file, BOM_UTF16_LE, BOM_UTF16_BE)
            yield from TextIOWrapper(file, "utf-16" if wide else "utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8. {FORM}") from error
    except (OSError, EOFError, RuntimeError, BadZipFile, tarfile.TarError, zlib.error) as error:
        raise InputError(f"Cannot read {path} ({error}). Copy or download it again.") from error


def _begins(file: Any, *marks: bytes, at: int = 0) -> bool:
    head = file.read(512)
    file.seek(0)
    return head.startswith(marks, at)


def _only(names: list[str], path: Path) -> str:
    # macOS packs a hidden companion with each file.
    shown = [name for name in names if not name.rpartition("/")[2].startswith(".")]
    if len(shown) != 1:
        raise InputError(f"{path} holds {len(shown)} files. Unpack it, and give one. {FORM}")
    return shown[0]
