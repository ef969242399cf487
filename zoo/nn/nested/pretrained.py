"""Reading a Hugging Face BERT-like model into the encoder's own terms."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor

from zoo.errors import InputError
from zoo.pretrained import Pretrained, loading_quietly, pin, require_vocabulary

if TYPE_CHECKING:
    from zoo.nn.nested.settings import TextSchema

FAMILIES = {"bert": 0, "distilbert": 0, "roberta": 2, "xlm-roberta": 2}
"""The model types that can be nested, each with the number of its first position."""
ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
}

_LAYER = r"(?:encoder|transformer)\.layer\.(\d+)\."
_NAMES = {
    r"embeddings\.word_embeddings": "encoder.words",
    r"embeddings\.position_embeddings": "encoder.positions",
    r"embeddings\.token_type_embeddings": "encoder.segments",
    r"embeddings\.LayerNorm": "encoder.norm",
    _LAYER + r"attention\.(?:self\.query|q_lin)": r"encoder.layers.\1.query",
    _LAYER + r"attention\.(?:self\.key|k_lin)": r"encoder.layers.\1.key",
    _LAYER + r"attention\.(?:self\.value|v_lin)": r"encoder.layers.\1.value",
    _LAYER + r"attention\.(?:output\.dense|out_lin)": r"encoder.layers.\1.merge",
    _LAYER + r"(?:attention\.output\.LayerNorm|sa_layer_norm)": r"encoder.layers.\1.attention_norm",
    _LAYER + r"(?:intermediate\.dense|ffn\.lin1)": r"encoder.layers.\1.widen",
    _LAYER + r"(?:output\.dense|ffn\.lin2)": r"encoder.layers.\1.narrow",
    _LAYER + r"(?:output\.LayerNorm|output_layer_norm)": r"encoder.layers.\1.output_norm",
}


@dataclass(frozen=True)
class Backbone:
    """All of a pretrained model but its weights, in plain values."""

    vocabulary: int
    width: int
    layers: int
    heads: int
    inner_width: int
    positions: int
    first_position: int
    segments: int
    """DistilBERT has none."""
    epsilon: float
    activation: str
    mask_token: int | None
    tokenizer: str
    """As the JSON of the tokenizers library."""


class Start(NamedTuple):
    """What a network is built on."""

    backbone: Backbone
    weights: Mapping[str, Tensor]
    """By the network's own names. Those that it lacks are passed over."""
    schema: "TextSchema | None" = None
    """Of the graph that the weights were trained on, if they come from a checkpoint."""


def open_encoder(name: str, revision: str | None = None) -> Start:
    """Read a model from the Hub or a folder."""
    return _read(pin(name, revision))


def renamed(weights: Mapping[str, Tensor], names: Mapping[str, str] = _NAMES) -> dict[str, Tensor]:
    """Those weights whose module matches one of the patterns, under its replacement."""
    found = {}
    for name, weight in weights.items():
        module, _, leaf = name.rpartition(".")
        for pattern, replacement in names.items():
            if match := re.fullmatch(pattern, module):
                found[f"{match.expand(replacement)}.{leaf}"] = weight
    return found


@contextmanager
def loading_unreported() -> Iterator[None]:
    """Also hide the table of unused and missing weights, for a caller that checks them itself."""

    def is_news(record: logging.LogRecord) -> bool:
        return "LOAD REPORT" not in record.getMessage()

    logger = logging.getLogger("transformers.modeling_utils")
    logger.addFilter(is_news)
    try:
        with loading_quietly():
            yield
    finally:
        logger.removeFilter(is_news)


@lru_cache(1)  # Each seed and trial starts from it.
def _read(source: Pretrained) -> Start:
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    options: dict[str, Any] = {"revision": source.hub_revision, "trust_remote_code": False}
    try:
        with loading_unreported():
            config = AutoConfig.from_pretrained(source.name, **options)
            _require_nestable(source, config)
            tokenizer = AutoTokenizer.from_pretrained(source.name, **options)
            model, found = AutoModel.from_pretrained(
                source.name, dtype=torch.float32, output_loading_info=True, **options
            )
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"Cannot load the encoder {source.name!r}. Check its files and the network, or choose "
            f"another model.encoder. ({str(error).splitlines()[0]})"
        ) from error
    require_vocabulary(source, tokenizer)
    if missing := sorted(name for name in found["missing_keys"] if not name.startswith("pooler")):
        raise InputError(f"{source.name} has no weights for {missing[0]}. Give a whole model.")
    weights = renamed(model.state_dict())
    backbone = Backbone(
        vocabulary=config.vocab_size,
        width=config.hidden_size,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        inner_width=len(weights["encoder.layers.0.widen.bias"]),
        positions=config.max_position_embeddings,
        first_position=FAMILIES[config.model_type] and config.pad_token_id + 1,
        segments=len(weights.get("encoder.segments.weight", ())),
        epsilon=model.embeddings.LayerNorm.eps,
        activation=ACTIVATIONS[_activation(config)],
        mask_token=tokenizer.mask_token_id,
        tokenizer=tokenizer.backend_tokenizer.to_str(),
    )
    return Start(backbone, weights)


def _require_nestable(source: Pretrained, config: Any) -> None:
    if config.model_type not in FAMILIES:
        kind = f"a {config.model_type} model"
    elif getattr(config, "position_embedding_type", "absolute") != "absolute":
        kind = "a model with relative positions"
    elif getattr(config, "is_decoder", False):
        kind = "a decoder"
    elif _activation(config) not in ACTIVATIONS:
        kind = f"a model with the activation {_activation(config)}"
    else:
        return
    raise InputError(
        f"{source.name} is {kind}, which cannot be nested in a graph. Give model.encoder an "
        f"ordinary model of one of these types: {', '.join(FAMILIES)}."
    )


def _activation(config: Any) -> str:
    return config.activation if config.model_type == "distilbert" else config.hidden_act
