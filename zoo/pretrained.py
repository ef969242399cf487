"""Pinning a pretrained model's files, and what loading any such model needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import xxhash

from zoo.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_DECISIVE_SUFFIXES = (".bin", ".jinja", ".json", ".model", ".safetensors", ".txt")


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face Hub at one commit, or in a folder with one content."""

    name: str
    revision: str

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_dir()

    @property
    def identity(self) -> dict[str, str]:
        """What keys its outputs. A folder may move, so only its content counts."""
        return {"name": "" if self.is_folder else self.name, "revision": self.revision}

    @property
    def hub_revision(self) -> str | None:
        """The ``revision`` argument of ``from_pretrained``."""
        return None if self.is_folder else self.revision


def pin(name: str, revision: str | None = None) -> Pretrained:
    """Fix which files a name means. A downloaded model stays the same when the Hub's moves on."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        content = _hash_folder(folder)
        if revision not in (None, content):
            raise InputError(
                f"The model in {folder} is not the revision {revision}. Restore its files, or fit "
                "again without naming a revision."
            )
        return Pretrained(str(folder.resolve()), content)

    import huggingface_hub as hub

    try:
        config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str):
            config = hub.hf_hub_download(name, "config.json", revision=revision)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The model {name!r} is no folder, and the Hugging Face Hub did not give it. Check its "
            "name and the network; a gated model also needs HF_TOKEN. "
            f"({str(error).splitlines()[0]})"
        ) from error
    return Pretrained(name, Path(config).parent.name)


@contextmanager
def loading_quietly() -> Iterator[None]:
    """Leave torch's random state as a full cache would, and hide the bar for reading weights."""
    from transformers.utils import logging

    def hidden(bar: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
        return bar(*arguments, **options | {"disable": True})

    earlier = logging.set_tqdm_hook(hidden)
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            yield
    finally:
        logging.set_tqdm_hook(earlier)


def require_vocabulary(source: Pretrained, tokenizer: "PreTrainedTokenizerBase") -> None:
    """Without its files, transformers makes a tokenizer that reads every word as unknown."""
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise InputError(
            f"{source.name} has no vocabulary. Save its tokenizer's files beside its weights."
        )


def _hash_folder(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} holds no config.json. Give the folder of a saved model.")
    digest = xxhash.xxh3_128()
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder).as_posix()
        if path.suffix in _DECISIVE_SUFFIXES and path.is_file() and not relative.startswith("."):
            digest.update(relative.encode())
            with path.open("rb") as file:
                while block := file.read(1 << 24):
                    digest.update(block)
    return digest.hexdigest()
