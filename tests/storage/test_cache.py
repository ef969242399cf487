import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo.errors import InputError
from zoo.storage import Shelf, cache_folder

TEXTS = [f"text {'x' * number}" for number in range(60)]
RESULTS = {text: text.upper().encode() for text in TEXTS}


@pytest.fixture
def shelf(empty_cache):
    return Shelf("upper", {"model": "a"})


def upper(log):
    def work(todo):
        for text, _ in todo:
            log.append(text)
            yield {text: text.upper().encode()}

    return work


def change(shelf, statement):
    with closing(sqlite3.connect(shelf.path)) as database, database:
        database.execute(statement)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.text(st.characters() | st.sampled_from("\0\ud800\udfff")), st.binary()))
def test_any_text_gives_back_its_bytes(values):
    Shelf("any", {}).write(values)
    assert Shelf("any", {}).read([*values, "never stored"]) == values


def test_more_texts_than_a_query_takes(shelf):
    values = {str(number): b"%d" % number for number in range(2500)}
    assert (
        shelf.complete(values, lambda todo: [{t: t.encode() for t, _ in todo}], label="") == values
    )
    assert shelf.read(values) == values


def test_kind_and_identity_keep_results_apart(empty_cache):
    Shelf("a", {"x": 1, "y": 2}).write({"text": b"1"})
    assert Shelf("a", {"y": 2, "x": 1}).read(["text"]) == {"text": b"1"}
    assert Shelf("a", {"x": 1, "y": 3}).read(["text"]) == {}
    assert Shelf("b", {"x": 1, "y": 2}).read(["text"]) == {}
    assert cache_folder() == empty_cache
    assert len(list(empty_cache.rglob("*"))) == 2


def test_the_file_is_private_and_holds_no_text(shelf):
    shelf.write({"a secret": b"1"})
    assert shelf.path.stat().st_mode & 0o077 == 0
    assert b"secret" not in shelf.path.read_bytes()


def test_each_missing_text_is_done_once_and_longest_first(shelf):
    shelf.write({TEXTS[5]: RESULTS[TEXTS[5]]})
    log = []
    assert shelf.complete(TEXTS * 2, upper(log), label="") == RESULTS
    assert log == [text for text in reversed(TEXTS) if text != TEXTS[5]]
    before = shelf.path.read_bytes()
    assert shelf.complete(TEXTS, lambda todo: pytest.fail("work was called"), label="") == RESULTS
    assert shelf.path.read_bytes() == before


def test_what_is_not_enough_is_handed_to_the_work_and_kept(shelf):
    def grow(todo):
        return ({text: (stored or b"") + b"+"} for text, stored in todo)

    shelf.write({"a": b"+", "b": b"++"})
    results = shelf.complete("abc", grow, label="", done=lambda stored: len(stored) > 1)
    assert results == {"a": b"++", "b": b"++"}
    assert shelf.read("c") == {"c": b"+"}


def test_work_that_stops_drawing_is_a_bug_and_frees_its_claims(shelf):
    with pytest.raises(RuntimeError, match="drawn every text"):
        shelf.complete(TEXTS, lambda todo: iter(()), label="")
    assert shelf.complete(TEXTS, upper([]), label="") == RESULTS


@pytest.mark.parametrize("other_fails", [False, True])
def test_a_worker_does_the_rest_then_waits_for_what_another_holds(shelf, other_fails):
    holding, rest_done, log = threading.Event(), threading.Event(), []

    def slow(todo):
        for text, _ in todo:
            holding.set()
            assert rest_done.wait(60)
            if other_fails:
                raise ZeroDivisionError
            yield from upper(log)([(text, None)])

    def quick(todo):
        yield from upper(log)(todo)
        rest_done.set()

    with ThreadPoolExecutor() as pool:
        other = pool.submit(shelf.complete, TEXTS, slow, label="")
        assert holding.wait(60)
        assert shelf.complete(TEXTS, quick, label="") == RESULTS
    assert other.exception() if other_fails else other.result() == RESULTS
    assert sorted(log) == TEXTS
    assert log[0] != TEXTS[-1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
def test_a_full_disk_is_explained_and_loses_nothing(shelf):
    script = """
import resource
from zoo.storage import Shelf
def work(todo):
    for text, _ in todo:
        yield {text: bytes(3000)}
        print(text)
resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))
Shelf("upper", {"model": "a"}).complete(map(str, range(60)), work, label="")
"""
    full = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "InputError: Cannot use the cache" in full.stderr
    stored, log = full.stdout.split(), []
    results = shelf.complete(map(str, range(60)), upper(log), label="")
    assert stored
    assert all(results[text] == bytes(3000) for text in stored)
    assert len(stored) + len(log) == 60


def test_a_file_in_place_of_the_folder_is_explained(shelf):
    shelf.path.parent.write_text("mine")
    with pytest.raises(InputError, match="TAGZOO_CACHE"):
        shelf.complete(TEXTS, lambda todo: pytest.fail("work began"), label="")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs file modes to bind")
def test_a_read_only_cache_gives_what_it_has_and_refuses_more(shelf):
    shelf.write(RESULTS)
    shelf.path.chmod(0o400)
    shelf.path.parent.chmod(0o500)
    assert shelf.complete(TEXTS, upper([]), label="") == RESULTS
    with pytest.raises(InputError, match="permissions"):
        shelf.complete(["new"], lambda todo: pytest.fail("work began"), label="")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda shelf: shelf.path.write_bytes(b"no database " * 99), "damaged"),
        (lambda shelf: os.truncate(shelf.path, 5000), "damaged"),
        (lambda shelf: change(shelf, "UPDATE about SET identity = '{}'"), "other settings"),
        (lambda shelf: change(shelf, "PRAGMA user_version = 2"), "Upgrade tagzoo"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_and_left_alone(shelf, harm, message):
    shelf.write(RESULTS)
    harm(shelf)
    before = shelf.path.read_bytes()
    for use in (shelf.read, shelf.write):
        with pytest.raises(InputError, match=message):
            use(RESULTS)
    assert shelf.path.read_bytes() == before


def test_a_value_damaged_in_place_is_made_again(shelf):
    shelf.write({"graph": b"GRAPH", "tree": b"TREE"})
    shelf.path.write_bytes(shelf.path.read_bytes().replace(b"GRAPH", b"GRAPE"))
    log = []
    assert shelf.complete(["graph", "tree"], upper(log), label="")["graph"] == b"GRAPH"
    assert log == ["graph"]
