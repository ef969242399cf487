"""Refusing columns of links that could mean two different graphs."""

import re
from collections.abc import Container, Mapping, Sequence
from difflib import get_close_matches

from zoo.errors import InputError
from zoo.graph.tables.layout import NODE
from zoo.graph.tables.sheet import Sheet
from zoo.graph.wording import counted, examples, quoted


def refuse_ids_as_entities(
    sheet: Sheet, column: str, values: list[str], ids: Container[str]
) -> None:
    """Stop at a column of links without a type, if it holds ids of its own table."""
    if shared := [value for value in values if value in ids]:
        raise InputError(
            f"{sheet.where}: {counted(len(shared), 'value')} of {quoted(column)} equal a row's "
            f"id, such as {examples(shared)}. If they mean those rows, write --links "
            f"{f'{column}:self'!r}; if they are things of their own, give them a type, as in "
            f"--links {_typed(column)}."
        )


def refuse_ids_as_new_type(
    sheet: Sheet,
    column: str,
    typed: str | None,
    values: list[str],
    ids: Mapping[str, Container[str]],
) -> None:
    """Stop at an end of edges that holds a table's ids, if its type is absent or misspelt."""
    for node_type in get_close_matches(typed, list(ids), cutoff=0.85) if typed else ids:
        if shared := [value for value in values if value in ids[node_type]]:
            raise InputError(
                f"{sheet.where}: {quoted(column)} holds ids of another type, such as "
                f"{examples(shared)}. Did you mean {quoted(node_type)}? Then write "
                f"{f'{column}:{node_type}'!r}; if not, give it a clearly different type."
            )


def refuse_shared_ends(
    sheet: Sheet, columns: Sequence[str], sources: list[str], targets: list[str]
) -> None:
    """Stop at two ends without types, if they have values in common."""
    if shared := set(sources) & set(targets):
        same = [repr(f"{column}:{NODE}") for column in columns]
        apart = list(map(_typed, columns))
        raise InputError(
            f"{sheet.where}: {examples(columns)} share {counted(len(shared), 'value')}, such as "
            f"{examples(sorted(shared))}. If those are the same things, write --source {same[0]} "
            f"--target {same[1]}; if not, --source {apart[0]} --target {apart[1]}."
        )


def _typed(column: str) -> str:
    name = re.sub(r"\W+", "_", column).strip("_").lower() or "value"
    return repr(f"{column}:{name}")
