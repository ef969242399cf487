"""Making features with a worker for each device.

Every process fits the whole pipeline. The costly results come from the cache, whose claims divide
the missing texts among all who ask at once.
"""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recipes.core.features import uses_embedder, uses_llm
from zoo.errors import InputError
from zoo.features import FeatureSettings
from zoo.graph import Graph
from zoo.storage import cache_folder
from zoo.training import Team


def require_same_job(team: Team, settings: Any, graph: Graph) -> None:
    """Refuse a machine that has other settings or data. Its files may lie elsewhere."""
    if team.place.size > 1:
        anywhere = replace(settings, data="", text_file=None, out=None)
        team.require_same(anywhere, "settings", "Start the same command on every machine.")
        content = graph.fingerprint()
        team.require_same(content, "data", "Give every machine the same files.")


def enlist(team: Team, features: FeatureSettings | None = None) -> FeatureSettings:
    """Give all the leader's features, with the models that it chose, if they can share the work."""
    chosen: FeatureSettings = team.share(features)
    cached = uses_llm(chosen) or uses_embedder(chosen) or "encoder" in chosen.parts
    if team.place.num_nodes > 1 and cached:
        _require_one_cache(team)
    return chosen


def _require_one_cache(team: Team) -> None:
    """Claims need locks that hold across machines, so all must find the leader's probe locked."""
    probe = cache_folder() / team.share(f"probe-{secrets.token_hex(8)}.lock")
    with ExitStack() as held:
        with team.leader_first():
            if team.leads:
                held.enter_context(_locked(probe))
        sharing = team.gather(_is_locked(probe))
    if team.leads and not all(sharing):
        raise InputError(
            f"Machine {sharing.index(False) // team.place.devices} does not share the cache "
            f"{probe.parent}, so it would do every text again and might get other features. Set "
            "TAGZOO_CACHE on all machines to one shared folder whose file locks work."
        )
    team.share()  # No follower starts on the texts before that verdict.


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path).acquire()
    except OSError as error:
        raise InputError(
            f"Cannot use the cache {path.parent}: {error.strerror}. Mend its permissions, or set "
            "TAGZOO_CACHE to another folder."
        ) from error
    try:
        with lock:
            yield
    finally:
        path.unlink(missing_ok=True)


def _is_locked(path: Path) -> bool:
    try:
        if path.exists():
            FileLock(path).acquire(blocking=False).lock.release()
    except Timeout:
        return True
    return False
