import gzip
import hashlib
import tarfile
import zipfile
from dataclasses import replace
from io import BytesIO

import numpy as np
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


class Ogb:
    """Miniatures in the layout of OGB's files: 60 papers on three topics, with unsorted ids."""

    def __init__(self, folder, monkeypatch, zipped):
        self.folder, self.monkeypatch, self.zipped = folder, monkeypatch, zipped
        rng, papers = np.random.default_rng(0), np.arange(60)
        self.ids = [str(number) for number in 2**31 + 1000 * rng.permutation(60)]
        self.labels = papers % 3
        self.x = (rng.normal(size=(60, 128)) + 0.2 * self.labels[:, None]).round(6)
        self.split = np.split(rng.permutation(60), [30, 42])
        self.edges = {
            "author___affiliated_with___institution": np.c_[np.arange(9), np.arange(9) % 2],
            "author___writes___paper": np.c_[papers % 9, papers],
            "paper___cites___paper": np.c_[papers[3:], papers[:-3]],
            "paper___has_topic___field_of_study": np.c_[papers, papers % 4],
        }
        topics = ("birds", "cars", "stars")
        self.titles = [f'"Naïve" {topics[n % 3]} {n}' for n in papers]
        lines = [f"{self.ids[n]}\t{self.titles[n]}\tOn {n}.\n" for n in rng.permutation(60)]
        self.texts = "".join(lines).encode()
        self.serve_from("unused://")

    def serve_from(self, origin):
        def moved(file):
            return file and replace(file, url=f"{origin}/{file.path.rpartition('/')[2]}")

        for name in ("ogbn-arxiv", "ogbn-mag"):
            entry = datamodules.DATASETS[name]
            graph = replace(entry.graph, files=tuple(map(moved, entry.graph.files)))
            entry = replace(entry, graph=graph, text_file=moved(entry.text_file))
            self.monkeypatch.setitem(datamodules.DATASETS, name, entry)

    def members(self, name):
        tables = self._arxiv() if name == "arxiv" else self._mag()
        members = {f"RELEASE_v{1 + (name == 'mag')}.txt": b"Release\n"}
        for member, rows in tables.items():
            lines = "".join(",".join(map(str, np.atleast_1d(row))) + "\n" for row in rows)
            members[f"{member}.csv.gz"] = gzip.compress(lines.encode())
        return members

    def archive(self, name, changes=()):
        members = self.members(name) | dict(changes)
        return self.zipped({f"{name}/{m}": data for m, data in members.items() if data is not None})

    def install(self, name, changes=()):
        folder = self.folder / f"ogbn-{name}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.zip").write_bytes(self.archive(name, changes))
        if name == "arxiv":
            (folder / "titleabs.tsv.gz").write_bytes(self.tarred(self.texts))

    @staticmethod
    def tarred(content):
        buffer, member = BytesIO(), tarfile.TarInfo("titleabs.tsv")
        member.size = len(content)
        with tarfile.open(fileobj=buffer, mode="w:gz", format=tarfile.GNU_FORMAT) as tar:
            tar.addfile(member, BytesIO(content))
        return buffer.getvalue()

    def _arxiv(self):
        cites = self.edges["paper___cites___paper"]
        return self._split("split/time") | {
            "mapping/nodeidx2paperid": ["node idx,paper id", *enumerate(self.ids)],
            "mapping/labelidx2arxivcategeory": [
                "label idx,arxiv category",
                *enumerate(["arxiv cs na", "arxiv cs mm", "arxiv cs lo"]),
            ],
            "raw/edge": cites,
            "raw/node-feat": self.x,
            "raw/node-label": self.labels,
            "raw/node_year": [2017] * 60,
            "raw/num-edge-list": [len(cites)],
            "raw/num-node-list": [60],
        }

    def _mag(self):
        names = {"author": range(700, 709), "field_of_study": range(4), "institution": (81, 80)}
        tables = self._split("split/time/paper") | {
            "mapping/labelidx2venuename": ["label idx,venue name", *enumerate([93, 91, 92])],
            "raw/num-node-dict": [[*names, "paper"], [9, 4, 2, 60]],
            "raw/nodetype-has-label": [[*names, "paper"], [False, False, False, True]],
            "raw/triplet-type-list": [relation.split("___") for relation in self.edges],
            "raw/node-feat/paper/node-feat": self.x,
            "raw/node-feat/paper/node_year": [2017] * 60,
            "raw/node-label/paper/node-label": self.labels,
            "split/time/nodetype-has-split": [[*names, "paper"], [False, False, False, True]],
        }
        for node_type, ids in (names | {"paper": self.ids}).items():
            tables[f"mapping/{node_type}_entidx2name"] = ["ent idx,ent name", *enumerate(ids)]
        for number, (relation, ends) in enumerate(self.edges.items()):
            tables[f"raw/relations/{relation}/edge"] = ends
            tables[f"raw/relations/{relation}/num-edge-list"] = [len(ends)]
            tables[f"raw/relations/{relation}/edge_reltype"] = [number] * len(ends)
        return tables

    def _split(self, folder):
        parts = zip(("train", "valid", "test"), self.split, strict=True)
        return {f"{folder}/{name}": rows for name, rows in parts}


@pytest.fixture
def ogb(data_folder, monkeypatch, zipped):
    """Also points both sets away from their real URLs."""
    return Ogb(data_folder, monkeypatch, zipped)
