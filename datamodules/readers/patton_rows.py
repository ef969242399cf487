"""Finding Patton's files in a folder, and reading their rows as text."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from tokenizers.decoders import WordPiece

from datamodules.files.contents import decode, read_bytes
from datamodules.files.formats import json_records
from zoo.errors import InputError

PARTS = ("train", "val", "test")
_SPECIAL = {"[PAD]", "[UNK]", "[CLS]", "[SEP]"}


class Side(NamedTuple):
    """A text, with its neighbours' texts."""

    text: str
    neighbours: list[str]


class Example(NamedTuple):
    """One row. Its kind says which of the last four fields it has."""

    kind: str
    query: Side
    key: Side | None = None
    label: str = ""
    positives: tuple[str, ...] = ()
    negatives: tuple[str, ...] = ()


def holds_patton_files(folder: Path) -> bool:
    """Whether it has a training file, and none of the tables that we would read otherwise."""
    ours = (any(folder.glob(name)) for name in ("nodes.*", "edges.*", "graph.yaml"))
    return any(folder.glob("train*.jsonl")) and not any(ours)


def read_examples(folder: Path) -> tuple[list[list[Example]], list[str]]:
    """The rows of each part, and the label names that documents.txt lists."""
    reader = _Reader(folder)
    return [list(reader.part(part)) for part in PARTS], list(reader.documents.values())


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def part(self, part: str) -> Iterator[Example]:
        path = self._file(part)
        for number, row in enumerate(json_records(self._text(path.name), path.name), start=1):
            try:
                yield self._example(row)
            except KeyError as error:
                raise InputError(
                    f"{path.name}, row {number} has no {error}. A row of Patton's has q_text and "
                    "q_n_text, with k_text and k_n_text, or label, or positives and negatives."
                ) from error
            except TypeError as error:
                raise InputError(
                    f"{path.name}, row {number}: {error}. Give a text as a string or a list of "
                    "token ids, and neighbours, positives and negatives as lists."
                ) from error

    @cached_property
    def documents(self) -> dict[str, str]:
        if not (self.folder / "documents.txt").exists():
            return {}
        rows = self._fields("documents.txt", "\t", 2, "an id, a tab and a name")
        if len(names := dict(rows)) < len({tuple(row) for row in rows}):
            raise InputError("documents.txt gives one id several names. Give each its own id.")
        return names

    @cached_property
    def _truth(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for query, _, label, grade in self._fields("test.truth.trec", None, 4, "query 0 label 1"):
            if label not in self.documents:
                raise InputError(
                    f"test.truth.trec names the label {label!r}. List it in documents.txt."
                )
            if grade != "0":
                names[query].append(self.documents[label])
        return names

    @cached_property
    def _vocabulary(self) -> dict[str, str]:
        if not (self.folder / "vocab.txt").exists():
            raise InputError(
                f"{self.folder} holds token ids, which mean nothing without their vocabulary. "
                "Copy the vocab.txt of the model that made them there, or give the files of text."
            )
        return {str(n): word for n, word in enumerate(self._lines("vocab.txt"))}

    def _file(self, part: str) -> Path:
        found = sorted(self.folder.glob(f"{part}*.jsonl"))
        twins = {path.name.replace(".text.", ".") for path in found if ".text." in path.name}
        found = [path for path in found if path.name not in twins]
        if len(found) != 1:
            raise InputError(
                f"{self.folder} is read as Patton's files, so it needs one {part}*.jsonl, and has "
                f"{', '.join(path.name for path in found) or 'none'}. Give a folder with one file "
                "for each of train, val and test; links to files will do."
            )
        return found[0]

    def _example(self, row: dict[str, Any]) -> Example:
        if "q_text" not in row and "n_text" in row:
            names = self._truth.get(str(row["id"]))
            if not names:
                raise InputError(f"test.truth.trec has no label for {row['id']!r}. Add its line.")
            return Example("retrieval", self._side(row, ""), positives=tuple(names))
        query = self._side(row, "q_")
        if "positives" in row:
            right, wrong = (
                tuple(self._words(each["k_text"]) for each in _listed(row, name))
                for name in ("positives", "negatives")
            )
            return Example("retrieval", query, positives=right, negatives=wrong)
        if "label" not in row:
            return Example("links", query, self._side(row, "k_"))
        if not isinstance(label := row["label"], str) or not label.strip():
            raise TypeError(f"the label {label!r} is no whole number or name")
        return Example("classification", query, label=label.strip())

    def _side(self, row: dict[str, Any], prefix: str) -> Side:
        """An empty neighbour is padding."""
        own = self._words(row[f"{prefix}text"])
        return Side(own, list(filter(None, map(self._words, _listed(row, f"{prefix}n_text")))))

    def _words(self, value: Any) -> str:
        if isinstance(value, str):
            return normalize("NFC", value).strip()  # Texts are matched by their spelling.
        if not isinstance(value, list):
            raise TypeError(f"{value!r} is no text")
        if unknown := [token for token in value if token not in self._vocabulary]:
            raise TypeError(f"{unknown[0]!r} is no token id of vocab.txt")
        pieces = [self._vocabulary[token] for token in value]
        return WordPiece(cleanup=False).decode([each for each in pieces if each not in _SPECIAL])

    def _fields(self, name: str, separator: str | None, count: int, form: str) -> list[list[str]]:
        rows = []
        for number, line in enumerate(self._lines(name), start=1):
            if line.strip():
                rows.append(list(map(self._words, line.split(separator, count - 1))))
                if len(rows[-1]) != count or not all(rows[-1]):
                    raise InputError(f"{name}, line {number} is incomplete. Write {form}.")
        return rows

    def _lines(self, name: str) -> list[str]:
        return self._text(name).replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def _text(self, name: str) -> str:
        return decode(read_bytes(self.folder / name)[0], None, name)


def _listed(row: dict[str, Any], name: str) -> list[Any]:
    if not isinstance(row[name], list):
        raise TypeError(f"{name} is no list")
    return row[name]
