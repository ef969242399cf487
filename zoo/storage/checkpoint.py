"""A checkpoint's two files: JSON values, and the arrays that go with them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from zoo.errors import InputError, require_choice
from zoo.storage.atomic import write_atomically

T = TypeVar("T")

FORMAT = 1
MANIFEST = "checkpoint.json"
_ARRAYS = re.compile(r"weights-[0-9a-f]{16}\.safetensors")
_LEFTOVER = re.compile(rf"{_ARRAYS.pattern}|\.{_ARRAYS.pattern}\.partial")


def write_checkpoint(
    folder: Path, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write so that the folder holds the former checkpoint or this one, whenever the process dies.

    The arrays' file is named by its content, so replacing the manifest is the one step that counts.
    """
    packed = safetensors.numpy.save({name: np.array(a, order="C") for name, a in arrays.items()})
    manifest = {"format": FORMAT, **values, "weights_sha256": _sha256(packed)}
    try:
        text = json.dumps(manifest | {"sha256": _seal(manifest)}, indent=1, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A checkpoint holds plain JSON values only: {error}. Convert the values in its info."
        ) from error
    current = folder / _arrays_name(manifest)
    write_atomically(current, packed)
    write_atomically(folder / MANIFEST, f"{text}\n".encode())
    for path in folder.iterdir():
        if _LEFTOVER.fullmatch(path.name) and path != current:
            path.unlink()


def read_checkpoint(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the values and arrays, having checked that both are as they were written."""
    manifest = read_manifest(folder)
    name = _arrays_name(manifest)
    packed = _read(folder, name)
    if _sha256(packed) != manifest["weights_sha256"]:
        raise damaged(folder, f"{name} is truncated or was changed")
    try:
        arrays = safetensors.numpy.load(packed)
    except SafetensorError as error:
        raise damaged(folder, f"{name} is no safetensors file") from error
    del manifest["format"], manifest["weights_sha256"]
    return manifest, arrays


def find_checkpoint(folder: str | PathLike[str]) -> Path:
    """The folder itself, or the checkpoint in a run's folder."""
    for place in (Path(folder), Path(folder, "checkpoint")):
        if (place / MANIFEST).exists():
            return place
    raise InputError(
        f"There is no checkpoint in {folder}: it has no {MANIFEST} or checkpoint/{MANIFEST}. "
        "Give the folder of a finished run."
    )


def damaged(folder: Path, cause: str) -> InputError:
    """The refusal of a checkpoint that is not as it was written."""
    return InputError(
        f"The checkpoint in {folder} is damaged: {cause}. Copy the whole folder again from where "
        "it was made, or fit again."
    )


@contextmanager
def restoring(folder: Path) -> Iterator[None]:
    """Word whatever goes wrong while a model is built from a checkpoint's values and arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(
            f"The checkpoint in {folder} seems to come from a newer release, so upgrade "
            f"tagzoo. {error}"
        ) from error
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise damaged(folder, f"its parts do not fit together ({error!r})") from error


def from_stored(kind: type[T], stored: Mapping[str, Any], later: Mapping[str, Any]) -> T:
    """Make a dataclass of stored values. Only ``later`` fills a gap, never a default."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for name in stored:
        require_choice("setting", name, names)
    values = {name: stored[name] if name in stored else later[name] for name in names}
    return kind(**{name: tuple(v) if isinstance(v, list) else v for name, v in values.items()})


def read_manifest(folder: Path) -> dict[str, Any]:
    """The values alone, checked."""
    content = _read(folder, MANIFEST)
    try:
        manifest = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{MANIFEST} is truncated or is not JSON") from error
    number = manifest.get("format") if isinstance(manifest, dict) else None
    if not isinstance(number, int) or number < 1:
        raise damaged(folder, f"{MANIFEST} has no format number")
    if number > FORMAT:
        raise InputError(
            f"The checkpoint in {folder} has format {number}, which is newer than format {FORMAT}, "
            "the latest that this release reads. Upgrade tagzoo."
        )
    if manifest.pop("sha256", None) != _seal(manifest):
        raise damaged(folder, f"{MANIFEST} was changed after it was written")
    if not _ARRAYS.fullmatch(_arrays_name(manifest)):
        raise damaged(folder, f"{MANIFEST} names no weights")
    return manifest


def _read(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except FileNotFoundError as error:
        raise damaged(folder, f"{name} is missing") from error
    except OSError as error:
        raise InputError(f"Cannot read {folder / name}: {error.strerror}. Mend that.") from error


def _arrays_name(manifest: Mapping[str, Any]) -> str:
    return f"weights-{str(manifest.get('weights_sha256'))[:16]}.safetensors"


def _seal(manifest: Mapping[str, Any]) -> str:
    """Hash the values, not the file, so that other line endings or indents do no harm."""
    return _sha256(json.dumps(manifest).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
