import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import datamodules
from zoo import InputError

FILES = {"citeseer_texts.txt": b"a\nOne\nML\nb\nTwo\nDB", "citeseer.cites": b"a\tb\n"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requested.append(name)
        if name not in self.server.files:
            self.send_error(404)
            return
        body = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + self.server.bytes_withheld))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(repin, data_folder, monkeypatch):
    """A server on loopback, from which citeseer downloads."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requested, server.bytes_withheld = dict(FILES), [], 0
        server.origin = f"http://127.0.0.1:{server.server_port}"
        repin("citeseer", FILES, server.origin)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def saved(folder):
    return {path.name: path.read_bytes() for path in (folder / "citeseer").iterdir()}


def test_files_are_downloaded_once(server, data_folder):
    for _ in range(2):
        assert datamodules.load("citeseer").nodes["paper"].ids == ["a", "b"]

    assert saved(data_folder) == FILES
    assert server.requested == list(FILES)


def test_a_corrupt_download_leaves_nothing_behind(server, data_folder):
    server.files["citeseer_texts.txt"] = b"<html>Sign in</html>"

    with pytest.raises(InputError, match="wrong checksum"):
        datamodules.load("citeseer")
    assert not data_folder.exists()


def test_an_interrupted_download_leaves_nothing_behind_and_can_be_repeated(server, data_folder):
    server.bytes_withheld = 100
    with pytest.raises(InputError, match="Could not download"):
        datamodules.load("citeseer")
    assert not data_folder.exists()

    server.bytes_withheld = 0
    datamodules.load("citeseer")
    assert saved(data_folder) == FILES


def test_a_wrong_file_that_is_already_there_is_reported_and_kept(server, data_folder):
    path = data_folder / "citeseer" / "citeseer_texts.txt"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"my own edits")

    with pytest.raises(InputError, match="Delete it") as error:
        datamodules.load("citeseer")

    assert str(path) in str(error.value)
    assert path.read_bytes() == b"my own edits"
    assert server.requested == []


def test_without_a_network_the_error_names_the_url_and_the_folder(server, data_folder):
    server.shutdown()
    server.server_close()

    with pytest.raises(InputError) as error:
        datamodules.load("citeseer")

    assert f"{server.origin}/citeseer_texts.txt" in str(error.value)
    assert str(data_folder / "citeseer") in str(error.value)


def test_a_file_gone_from_the_server_is_reported(server):
    del server.files["citeseer.cites"]

    with pytest.raises(InputError, match=r"citeseer.cites \(Not Found\)"):
        datamodules.load("citeseer")


def test_a_failed_download_keeps_a_folder_that_was_there(server, data_folder):
    data_folder.mkdir()
    server.files.clear()

    with pytest.raises(InputError, match="Not Found"):
        datamodules.load("citeseer")
    assert list(data_folder.iterdir()) == []


def test_ogbs_archive_and_text_are_downloaded_once_and_not_unpacked(server, data_folder, ogb):
    server.files = {"arxiv.zip": ogb.archive("arxiv"), "titleabs.tsv.gz": ogb.tarred(ogb.texts)}
    ogb.serve_from(server.origin)

    for _ in range(2):
        assert all(datamodules.load("ogbn-arxiv").nodes["paper"].text)

    assert server.requested == list(server.files)
    assert {path.name for path in (data_folder / "ogbn-arxiv").iterdir()} == set(server.files)


def test_a_folder_that_cannot_be_made_is_reported(server, data_folder):
    data_folder.write_text("a file, not a folder")

    with pytest.raises(InputError, match="Set TAGZOO_DATA"):
        datamodules.load("citeseer")
