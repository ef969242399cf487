import hashlib
import zipfile
from dataclasses import replace
from io import BytesIO

import pytest

import datamodules


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    folder = tmp_path / "data"
    monkeypatch.setenv("TAGZOO_DATA", str(folder))
    return folder


@pytest.fixture
def repin(monkeypatch):
    """Make a built-in set expect invented files, by file name, instead of the published ones."""

    def repin(name, contents, origin):
        def pinned(source):
            if source is None:
                return None
            files = []
            for file in source.files:
                file_name = file.path.rpartition("/")[2]
                digest = hashlib.sha256(contents.get(file_name, b"")).hexdigest()
                files.append(replace(file, url=f"{origin}/{file_name}", sha256=digest))
            return replace(source, files=tuple(files))

        entry = datamodules.DATASETS[name]
        entry = replace(
            entry, graph=pinned(entry.graph), published_split=pinned(entry.published_split)
        )
        monkeypatch.setitem(datamodules.DATASETS, name, entry)
        return entry.graph.files + (entry.published_split.files if entry.published_split else ())

    return repin


@pytest.fixture
def install(repin, data_folder):
    """Put invented files where a built-in set looks for its own."""

    def install(name, contents):
        for file in repin(name, contents, origin="unused://"):
            path = data_folder / file.path
            if path.name in contents:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(contents[path.name])

    return install


@pytest.fixture
def zipped():
    def zipped(members):
        buffer = BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        return buffer.getvalue()

    return zipped
