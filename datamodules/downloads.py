"""Checksummed, atomic downloads into the data folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import pooch
import requests

from datamodules.catalogue import RemoteFile
from zoo.errors import InputError


def data_folder() -> Path:
    """Give ``$TAGZOO_DATA``, or else a folder in the user's cache."""
    default = platformdirs.user_cache_path("tagzoo") / "data"
    return Path(os.environ.get("TAGZOO_DATA") or default).expanduser()


def fetch(file: RemoteFile) -> Path:
    """Give the path of a verified copy, downloading one only if there is none."""
    path = data_folder() / file.path
    # pooch would overwrite a file whose checksum differs, but that file may be the user's own.
    if not path.exists():
        if file.unpacked and (path.parent / file.unpacked).is_dir():
            return path.parent
        _download(file, path)
    elif file.sha256 and pooch.file_hash(str(path)) != file.sha256:
        raise InputError(
            f"{path} is damaged or another version: its SHA-256 should be {file.sha256}. "
            f"Delete it to have it downloaded again, or replace it with {file.url}"
        )
    return path


def _download(file: RemoteFile, path: Path) -> None:
    by_hand = f"download it yourself and put it in the folder {path.parent} as {path.name}"
    try:
        with _made_if_filled(path.parent):
            pooch.retrieve(file.url, file.sha256, path.name, path.parent)
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else error.response.reason
        raise InputError(
            f"Could not download {file.url} ({cause}). Check the network, or {by_hand}."
        ) from error
    except OSError as error:
        raise InputError(
            f"Could not save {file.url} in {path.parent} ({error.strerror}). "
            "Set TAGZOO_DATA to a folder that you can write to."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download of {file.url} has the wrong checksum and was discarded. "
            f"Try again, or {by_hand}."
        ) from error


@contextmanager
def _made_if_filled(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and afterwards remove those of them that stayed empty."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        with suppress(OSError):
            for each in new:
                each.rmdir()
