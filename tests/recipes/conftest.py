import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import recipes
from recipes.__main__ import commands


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=commands())
def recipe(request):
    return import_module(f"recipes.{request.param}").recipe


@pytest.fixture
def python():
    """Starts real processes that import this checkout, and ends any that a test leaves."""
    root = Path(recipes.__file__).parents[1]
    environment = os.environ | {"PYTHONPATH": str(root), "OMP_NUM_THREADS": "1"}
    started = []

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, *arguments]
        started.append(subprocess.Popen(command, env=environment, encoding="utf-8", **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
