"""The stated limits on input, which ``docs/tables.md`` lists."""

from zoo.errors import InputError

LIMITS = {
    "bytes": 2 * 2**30,
    "rows": 20_000_000,
    "columns": 20_000,
    "cells": 500_000_000,
    "classes": 10_000,
    "label flags (rows times classes)": 500_000_000,
    "types or relations": 200,
}


def require_at_most(unit: str, count: int, where: str, remedy: str = "Use a part of it.") -> None:
    """Refuse a count beyond the limit for its unit."""
    if count > LIMITS[unit]:
        raise InputError(f"{where} has more than the limit of {LIMITS[unit]:,} {unit}. {remedy}")


def require_table_size(rows: int, columns: int, where: str) -> None:
    """Refuse a table that is too long, too wide, or both together."""
    for unit, count in (("rows", rows), ("columns", columns), ("cells", rows * columns)):
        require_at_most(unit, count, where)
