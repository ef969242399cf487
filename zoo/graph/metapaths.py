"""Meta-paths: derived from a schema, or read from strings such as ``movie-actor-movie``."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from zoo.errors import InputError, require_choice
from zoo.graph.schema import Relation, Schema

PATHS_PER_TYPE = 6
"""Most round trips derived for a type, unless it has more neighbouring types than this."""


class Step(NamedTuple):
    """A move between two types, along links of either direction."""

    source: str
    target: str
    relation: str | None = None
    """The name of the one relation to follow; by default, all that join the two types."""

    def follows(self, relation: Relation) -> bool:
        joins = {relation.source, relation.target} == {self.source, self.target}
        return joins and self.relation in (None, relation.name)

    @property
    def back(self) -> "Step":
        return Step(self.target, self.source, self.relation)


@dataclass(frozen=True)
class MetaPath:
    """Steps that lead from the type that receives a message to the type that sends it."""

    start: str
    steps: tuple[Step, ...] = ()

    @property
    def types(self) -> tuple[str, ...]:
        return (self.start, *(step.target for step in self.steps))

    @property
    def end(self) -> str:
        return self.types[-1]

    def then(self, *steps: Step) -> "MetaPath":
        return MetaPath(self.start, self.steps + steps)

    def __str__(self) -> str:
        return self.start + "".join(
            f"-{target}" if relation is None else f"-[{relation}]-{target}"
            for _, target, relation in self.steps
        )


def derive_metapaths(schema: Schema) -> tuple[MetaPath, ...]:
    """Each type's shortest round trips, and a way to features for a type that those leave out."""
    paths = []
    for name in schema.node_types:
        trips = _round_trips(schema, name)
        paths += trips
        if not any(schema.widths[visited] for trip in trips for visited in trip.types):
            paths += _way_to_features(schema, name)
    return tuple(paths)


def parse_metapaths(schema: Schema, texts: Sequence[str]) -> tuple[MetaPath, ...]:
    """Read paths such as ``author-paper-author`` or, naming a relation, ``author-[edits]-book``."""
    paths = tuple(dict.fromkeys(_parse(schema, text) for text in texts))
    if all(path.start != schema.target for path in paths):
        raise InputError(
            f"No meta-path starts at {schema.target!r}, the type to classify. "
            "Add one that does, or leave metapaths unset to derive them from the graph."
        )
    return paths


def _steps_from(schema: Schema, source: str, *, pooled: bool = False) -> list[Step]:
    """One step per relation of a type or, if pooled, one per neighbouring type."""
    steps = []
    for target in schema.node_types:
        names = _relation_names(schema, Step(source, target))
        if len(names) > 1 and not pooled:
            steps += [Step(source, target, name) for name in names]
        elif names:
            steps.append(Step(source, target))
    return steps


def _relation_names(schema: Schema, step: Step) -> list[str]:
    return list(dict.fromkeys(r.name for r in schema.relations if step.follows(r)))


def _round_trips(schema: Schema, start: str) -> list[MetaPath]:
    """Paths that go at most two types out and return the same way, the shortest first."""
    firsts = _steps_from(schema, start)
    if len(firsts) > PATHS_PER_TYPE:
        firsts = _steps_from(schema, start, pooled=True)
    home = MetaPath(start)
    direct, longer = [], []
    for first in firsts:
        if first.target == start:
            direct.append(home.then(first))
            longer.append(home.then(first, first))
            continue
        direct.append(home.then(first, first.back))
        for second in _steps_from(schema, first.target, pooled=True):
            if second.target == first.target:
                longer.append(home.then(first, second, first.back))
            elif second.target != start:
                longer.append(home.then(first, second, second.back, first.back))
    longer.sort(key=lambda path: len(path.steps))
    return direct + longer[: max(0, PATHS_PER_TYPE - len(direct))]


def _way_to_features(schema: Schema, start: str) -> list[MetaPath]:
    """The shortest path to another type that has features, if there is one."""
    queue, seen = [MetaPath(start)], {start}
    for path in queue:
        for step in _steps_from(schema, path.end, pooled=True):
            if step.target not in seen:
                if schema.widths[step.target]:
                    return [path.then(step)]
                seen.add(step.target)
                queue.append(path.then(step))
    return []


def _parse(schema: Schema, text: str) -> MetaPath:
    # Known names are tried first, the longest before its prefixes, since they may hold hyphens.
    known = "|".join(map(re.escape, sorted(schema.node_types, key=len, reverse=True)))
    parts = re.findall(rf"(?:\[(.*?)\]-)?({known}|[^-]*)-", f"{text}-")
    for _, name in parts:
        require_choice(f"node type in the meta-path {text!r}:", name, schema.node_types)
    if len(parts) < 2 or parts[0][0]:
        raise InputError(
            f"{text!r} is not a meta-path. Join two or more node types with hyphens, as in "
            "movie-actor-movie, or movie-[stars]-actor to follow one relation alone."
        )
    path = MetaPath(parts[0][1])
    for (_, source), (relation, target) in pairwise(parts):
        names = _relation_names(schema, Step(source, target))
        if not names:
            choices = ", ".join(step.target for step in _steps_from(schema, source, pooled=True))
            raise InputError(
                f"The meta-path {text!r} goes from {source!r} to {target!r}, but no relation "
                f"joins them. From {source!r}, go to: {choices or 'nowhere, as it has no links'}."
            )
        if relation:
            require_choice(f"relation between {source!r} and {target!r}:", relation, names)
        path = path.then(Step(source, target, relation if relation and len(names) > 1 else None))
    return path
