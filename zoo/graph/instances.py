"""Meta-path instances, sampled under a cap without enumerating them.

A node shares its cap evenly among its neighbours, each of which shares its part among its own,
and what one cannot use passes to the others. So every instance is kept if they fit, and otherwise
a hub does not displace a node's rarer neighbours. All choices follow hashes of node ids.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from zoo.graph.sampling import scramble


@dataclass(frozen=True, eq=False)
class Hop:
    """Where one step can lead from each node, in CSR form, ordered by the neighbours' keys."""

    rowptr: np.ndarray
    neighbour: np.ndarray
    link: np.ndarray
    num_neighbours: int
    """The size of the type that the step leads to."""

    @classmethod
    def from_links(
        cls, ends: np.ndarray, link: np.ndarray, num_nodes: int, neighbour_keys: np.ndarray
    ) -> Self:
        """Group numbered links ``[2, n]``, each from a node to a neighbour."""
        node, neighbour = ends
        rank = neighbour_keys.argsort().argsort()
        order = np.argsort(node * len(rank) + rank[neighbour], kind="stable")
        return cls(
            _offsets(np.bincount(node, minlength=num_nodes)),
            neighbour[order],
            link[order],
            len(rank),
        )

    def keep(self, usable: np.ndarray) -> "Hop":
        if usable.all():
            return self
        kept = np.flatnonzero(usable)
        rowptr = kept.searchsorted(self.rowptr)
        return Hop(rowptr, self.neighbour[kept], self.link[kept], self.num_neighbours)


@dataclass(frozen=True, eq=False)
class Instances:
    """Walks along one meta-path, grouped by the node at which they start."""

    rowptr: np.ndarray
    nodes: np.ndarray
    """The nodes visited ``[steps + 1, instances]``, each numbered within its type."""
    links: np.ndarray
    """The links followed ``[steps, instances]``."""
    type_sizes: tuple[int, ...]
    """The number of nodes in the type at each position."""
    complete: bool
    """Whether the cap left nothing out."""

    @classmethod
    def grouped(cls, nodes: np.ndarray, links: np.ndarray, type_sizes: tuple[int, ...]) -> Self:
        """Group some of a path's instances, given in any order."""
        order = nodes[0].argsort(kind="stable")
        rowptr = _offsets(np.bincount(nodes[0], minlength=type_sizes[0]))
        return cls(rowptr, nodes.take(order, 1), links.take(order, 1), type_sizes, complete=False)

    def starting_at(self, starts: np.ndarray) -> "Instances":
        """Those of some starting nodes, with a group for each."""
        sizes = self.rowptr[starts + 1] - self.rowptr[starts]
        rowptr = _offsets(sizes)
        kept = np.arange(rowptr[-1]) + (self.rowptr[starts] - rowptr[:-1]).repeat(sizes)
        nodes, links = self.nodes.take(kept, 1), self.links.take(kept, 1)
        return Instances(rowptr, nodes, links, self.type_sizes, self.complete)

    def with_near_misses(self, others: "Instances", live: np.ndarray) -> "Instances":
        """Add those of ``others`` that lack exactly one live link.

        They weigh nothing, but they alone tell a dead link what it would be worth: the product of
        two zero weights has no gradient.
        """
        near = np.flatnonzero((~live[others.links]).sum(0) == 1)
        nodes = np.hstack([self.nodes, others.nodes.take(near, 1)])
        links = np.hstack([self.links, others.links.take(near, 1)])
        order = nodes[0].argsort(kind="stable")
        rowptr = self.rowptr + near.searchsorted(others.rowptr)
        complete = self.complete and others.complete
        return Instances(
            rowptr, nodes.take(order, 1), links.take(order, 1), self.type_sizes, complete
        )

    def distinct_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct pairs of first and last node as CSR arrays, and each instance's pair."""
        return _merge_repeats(self.rowptr, self.nodes[-1], self.type_sizes[-1])


class Routes:
    """The ways along one meta-path, from which any node's instances are drawn at once.

    Args:
        cap: The most instances that a node will be asked for.
        live: Which links may be followed; by default, all.
    """

    def __init__(
        self, hops: Sequence[Hop], num_starts: int, cap: int, live: np.ndarray | None = None
    ) -> None:
        self.type_sizes = (num_starts, *(hop.num_neighbours for hop in hops))
        # Count, from the far end, the ways to finish from each node. Past the cap, any will do.
        self.ways = np.ones(self.type_sizes[-1], np.int64)
        self.levels: list[tuple[Hop, np.ndarray]] = []
        for hop in reversed(hops):
            usable = self.ways[hop.neighbour] > 0
            pruned = hop.keep(usable if live is None else usable & live[hop.link])
            self.levels.insert(0, (pruned, self.ways))
            ways = np.diff(_offsets(self.ways[pruned.neighbour])[pruned.rowptr])
            self.ways = np.minimum(ways, cap + 1)

    def sample(self, starts: np.ndarray, keys: np.ndarray, cap: int) -> Instances:
        """Take ``cap`` distinct instances per start, or all where there are no more.

        The time is proportional to the size of the result.

        Args:
            keys: A 64-bit hash for each start, which alone decides its instances.
        """
        ways = self.ways[starts]
        budgets, seeds, frontier = np.minimum(ways, cap), keys.view(np.uint64), starts
        rowptr = _offsets(budgets)
        nodes = np.empty((len(self.levels) + 1, rowptr[-1]), np.int64)
        links = np.empty((len(self.levels), rowptr[-1]), np.int64)
        nodes[0] = frontier.repeat(budgets)
        for position, (hop, room) in enumerate(self.levels):
            entries, budgets, seeds = _branch(
                hop.rowptr, hop.neighbour, room, frontier, budgets, seeds
            )
            frontier = hop.neighbour[entries]
            nodes[position + 1] = frontier.repeat(budgets)
            links[position] = hop.link[entries].repeat(budgets)
        return Instances(rowptr, nodes, links, self.type_sizes, complete=bool((ways <= cap).all()))


def _offsets(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], sizes.cumsum()])


@njit(cache=True)
def _branch(
    rowptr: np.ndarray,
    neighbour: np.ndarray,
    room: np.ndarray,
    nodes: np.ndarray,
    budgets: np.ndarray,
    seeds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Deal each node's budget out over its entries, giving no neighbour more than its room.

    Returns the entries that got a share, their shares, and a seed for each.
    """
    entries = np.empty(budgets.sum(), np.int64)
    shares = np.ones_like(entries)
    next_seeds = np.empty(len(entries), np.uint64)
    unfilled = np.empty_like(entries)
    count = 0
    for walk, node in enumerate(nodes):
        degree = rowptr[node + 1] - rowptr[node]
        width = min(degree, budgets[walk])
        # Entries lie in hash order, so a run of them is a fair sample, found at once even in a hub.
        offset = int((seeds[walk] >> np.uint64(11)) * 2.0**-53 * degree)
        for turn in range(width):
            place = offset + turn
            entries[count] = rowptr[node] + (place if place < degree else place - degree)
            next_seeds[count] = scramble(seeds[walk] + np.uint64(turn))
            unfilled[turn] = count
            count += 1
        left = budgets[walk] - width
        while left:
            dealt = 0
            for branch in unfilled[:width]:
                if dealt < left and shares[branch] < room[neighbour[entries[branch]]]:
                    shares[branch] += 1
                    unfilled[dealt] = branch
                    dealt += 1
            width, left = dealt, left - dealt
    return entries[:count], shares[:count], next_seeds[:count]


@njit(cache=True)
def _merge_repeats(
    rowptr: np.ndarray, col: np.ndarray, num_cols: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep each row's first entry per column, and say where every entry went."""
    merged_rowptr, merged_col = np.zeros_like(rowptr), np.empty_like(col)
    merged_into, latest = np.empty_like(col), np.full(num_cols, -1)
    count = 0
    for row in range(len(rowptr) - 1):
        for entry in range(rowptr[row], rowptr[row + 1]):
            if latest[col[entry]] < merged_rowptr[row]:
                latest[col[entry]] = count
                merged_col[count] = col[entry]
                count += 1
            merged_into[entry] = latest[col[entry]]
        merged_rowptr[row + 1] = count
    return merged_rowptr, merged_col[:count], merged_into
