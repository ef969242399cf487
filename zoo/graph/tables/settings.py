"""What a user says about a table's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from zoo.errors import InputError, require_choice

NO_SEPARATOR = "none"


@dataclass(frozen=True)
class TableSettings:
    """How a table becomes a graph."""

    id: str | None = None
    """The column that names each row. Default: a column called id, or else the row's number."""
    text: tuple[str, ...] = ()
    """The columns that make up a row's text. Default: a column called text."""
    label: str | None = None
    """The column to predict; rows where it is empty are unlabelled. COLUMN[0] takes the first
    element of a list. Default: a column called label."""
    links: tuple[str, ...] = ()
    """Columns of links, as COLUMN[:TYPE]. COLUMN:self holds ids of other rows. Otherwise the
    values, such as authors, become nodes, which columns of the same TYPE share."""
    numeric: tuple[str, ...] = ()
    """Columns of numbers to use as features. Cells may be empty."""
    source: str | None = None
    """For a table of edges, the column where each starts, as COLUMN[:TYPE]."""
    target: str | None = None
    """For a table of edges, the column where each ends, as COLUMN[:TYPE]."""
    sep: tuple[str, ...] = ()
    """What separates the values in a column's cells, as COLUMN=, or COLUMN=none. Default: ; or |,
    whichever the column uses. For a numeric column, its decimal mark."""
    multilabel: bool = False
    """Read each label cell as a list of labels."""
    duplicates: Literal["stop", "first"] = "stop"
    """What to do when rows that differ have one id: stop, or keep the first."""
    group: str | None = None
    """Keep rows with the same value in this column in the same part of the split."""
    split_by: str | None = None
    """Train on the earliest rows by this column of numbers or ISO dates, and test on the latest."""
    split_column: str | None = None
    """The column that says train, val or test. Default: a column called split."""
    label_map: tuple[str, ...] = ()
    """Labels to rename or merge, as OLD=NEW. OLD= makes those rows unlabelled."""
    columns: tuple[str, ...] = ()
    """Names for the columns of a file that has no header."""
    predict_type: str | None = None
    """The node type or relation to classify, where several have labels."""
    encoding: str | None = None
    """The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default == ():
                several = isinstance(value, list | tuple)
                values = value if several else () if value is None else (value,)
                object.__setattr__(self, field.name, tuple(map(str, values)))
            elif not isinstance(value, bool if field.default is False else str | None):
                kind = "true or false" if field.default is False else "one name, as a string"
                raise InputError(f"The setting {field.name} is {value!r}. Give {kind}.")
        require_choice("way to treat duplicates", self.duplicates, ("stop", "first"))
        if bool(self.source) != bool(self.target):
            raise InputError("A table of edges needs both --source and --target. Give the other.")
        if self.split_column and (self.split_by or self.group):
            raise InputError(
                "--split-column gives the whole split, so --split-by and --group would do nothing. "
                "Leave out one or the other."
            )
        for entry in self.sep:
            if not entry.partition("=")[2]:
                raise InputError(f"--sep {entry!r} lacks a separator. Write it as COLUMN=,")
        for entry in self.label_map:
            if "=" not in entry:
                raise InputError(f"--label-map {entry!r} lacks a new name. Write it as OLD=NEW.")

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        """Build the settings from plain values, refusing unknown names."""
        for name in values:
            require_choice("table setting", str(name), [field.name for field in fields(cls)])
        return cls(**values)

    @property
    def given(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}
