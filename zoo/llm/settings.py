"""Which language model answers, and how it is run."""

from dataclasses import dataclass
from typing import Literal, get_args
from urllib.parse import urlsplit

from zoo.errors import InputError, require_choice, require_within

Precision = Literal["auto", "float32", "bfloat16", "float16", "nf4"]
Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class LLMSettings:
    """A chat model, on this machine or behind a server."""

    name: str | None = None
    """A Hugging Face chat model, a folder, or a model of the server. By default, one that suits
    the hardware."""
    url: str | None = None
    """An OpenAI-compatible server, such as http://localhost:8000/v1. Its key is read from
    TAGZOO_LLM_KEY."""
    revision: str | None = None
    """A local model's branch, tag or commit. For a server, any label that tells its weights from
    others of the same name."""
    precision: Precision = "auto"
    """Of a local model; nf4 is 4-bit. auto takes 16 bits where the hardware is quick at them, and
    nf4 where the model would not fit otherwise."""
    device: Device = "auto"
    """Where a local model runs. auto takes a CUDA GPU if there is one."""
    batch_size: int | None = None
    """The most texts in hand at once: rows of a local model, or open requests to a server."""
    timeout: float = 300.0
    """Seconds to wait for one reply from a server."""

    def __post_init__(self) -> None:
        require_choice("llm.precision", self.precision, get_args(Precision))
        require_choice("llm.device", self.device, get_args(Device))
        require_within("llm.batch_size", self.batch_size, 1, 4096)
        require_within("llm.timeout", self.timeout, 0, 86_400, ends="(]")
        if self.url is not None:
            _require_plain_url(self.url)
            if self.name is None:
                raise InputError("A server needs to know which model to use. Name it with --llm.")


def _require_plain_url(url: str) -> None:
    # The URL is not echoed, since what is wrong with it may be a key.
    advice = "Give --llm-url as in http://localhost:8000/v1, and any key in TAGZOO_LLM_KEY."
    try:
        parts = urlsplit(url)
        addressable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        addressable = False
    if not addressable:
        raise InputError(f"The server's URL is no http or https address. {advice}")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            f"The server's URL holds a login or a query, which a run would write down. {advice}"
        )
