import re
import subprocess
import sys
from pathlib import Path

import pytest

import datamodules
from zoo import InputError


def test_listing_the_sets_imports_nothing_heavy():
    script = (
        "import sys, datamodules\n"
        "assert all(entry.description for entry in datamodules.DATASETS.values())\n"
        "print(*sys.modules)"
    )
    root = Path(datamodules.__file__).parents[1]

    modules = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split()

    assert not {"torch", "lightning", "pandas", "scipy", "sklearn", "numpy"} & set(modules)


@pytest.mark.parametrize("name", [n for n in datamodules.DATASETS if not n.startswith("ogbn-")])
def test_every_file_is_pinned_to_a_commit_and_a_checksum(name):
    entry = datamodules.DATASETS[name]
    for source in filter(None, (entry.graph, entry.published_split)):
        for file in source.files:
            assert re.match(r"https://.*/[0-9a-f]{40}/", file.url)
            assert re.fullmatch("[0-9a-f]{64}", file.sha256)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'flickr'"):
        datamodules.load("flicker")


def test_a_missing_published_split_is_reported_before_any_download(install):
    install("citeseer", {})

    with pytest.raises(InputError, match="citeseer has no published split"):
        datamodules.NodeDataModule("citeseer", split="published")
