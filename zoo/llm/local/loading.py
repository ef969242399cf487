"""Loading a chat model's tokenizer and weights."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    BitsAndBytesConfig,
    PreTrainedModel,
)

from zoo.errors import InputError
from zoo.llm.local.chat import Chat
from zoo.llm.local.sizing import choose_format
from zoo.llm.settings import Precision
from zoo.pretrained import Pretrained, loading_quietly, require_vocabulary


def load(
    source: Pretrained, precision: Precision, device: torch.device
) -> tuple[Chat, PreTrainedModel]:
    """Load a model for inference. No code that comes with it is run."""
    files = {"revision": source.hub_revision, "trust_remote_code": False}
    with _plain_errors(source), loading_quietly():
        config = AutoConfig.from_pretrained(source.name, **files)
        tokenizer = AutoTokenizer.from_pretrained(source.name, **files)
        if not tokenizer.chat_template:
            raise InputError(
                f"{source.name} has no chat template, so it is no chat model. Give --llm one that "
                "follows instructions; their names often end in Instruct, chat or it."
            )
        require_vocabulary(source, tokenizer)
        with torch.device("meta"):
            parameters = AutoModelForCausalLM.from_config(config).num_parameters()
        dtype, four_bit = choose_format(precision, parameters, device)
        options = {"dtype": dtype, "device_map": device}
        if four_bit and not hasattr(config, "quantization_config"):
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
            )
        if four_bit or hasattr(config, "quantization_config"):
            _import_bitsandbytes()
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            source.name, **files, **options, output_loading_info=True
        )
    model, found = loaded
    if missing := found["missing_keys"]:
        raise InputError(
            f"{source.name} lacks weights such as {min(missing)}, which would be random. "
            "Download or save it again."
        )
    stops = model.generation_config.eos_token_id
    stops = [*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id]
    return Chat(tokenizer, [token for token in stops if token is not None]), model


def _import_bitsandbytes() -> None:
    """On some CPUs, its import would download and run a compiled kernel through ``kernels``."""
    with ExitStack() as undo:
        kernels = sys.modules.get("kernels")
        undo.callback(sys.modules.update, {"kernels": kernels} if kernels else {})
        undo.callback(sys.modules.pop, "kernels")
        sys.modules["kernels"] = None  # type: ignore[assignment]
        logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
        import_module("bitsandbytes")


@contextmanager
def _plain_errors(source: Pretrained) -> Iterator[None]:
    try:
        yield
    except (InputError, torch.OutOfMemoryError):
        raise
    except (ImportError, OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise InputError(
            f"Cannot load {source.name} as a chat model: {str(error).splitlines()[0]}"
        ) from error
