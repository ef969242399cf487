"""Loading a chat model's tokenizer and weights."""

from collections.abc import Iterator
from contextlib import contextmanager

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
from zoo.llm.local.hardware import choose_format
from zoo.llm.settings import Precision
from zoo.pretrained import Pretrained, loading_quietly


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
        with torch.device("meta"):
            parameters = AutoModelForCausalLM.from_config(config).num_parameters()
        dtype, four_bit = choose_format(precision, parameters, device)
        options = {"dtype": dtype, "device_map": device}
        if four_bit and not hasattr(config, "quantization_config"):
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
            )
        model = AutoModelForCausalLM.from_pretrained(source.name, **files, **options)
    stops = model.generation_config.eos_token_id
    stops = [*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id]
    return Chat(tokenizer, [token for token in stops if token is not None]), model


@contextmanager
def _plain_errors(source: Pretrained) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(
            f"Cannot load {source.name} as a chat model: {str(error).splitlines()[0]}"
        ) from error
