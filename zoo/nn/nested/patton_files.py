"""What a checkpoint in the layout of Patton's authors holds beside an ordinary BERT."""

from collections.abc import Mapping
from pathlib import Path
from pickle import UnpicklingError

import torch
from torch import Tensor

from zoo.errors import InputError
from zoo.nn.nested.mlm import HEAD_NAMES
from zoo.nn.nested.pretrained import renamed

_AGGREGATOR = {r"(?:bert\.)?encoder\.graph_attention\.(query|key|value)": r"\1"}
_FILES = {
    "aggregator": ("pytorch_model.bin", _AGGREGATOR),
    "mlm": ("mlm_head.pt", HEAD_NAMES),
    "head": ("classifier.pt", {"linear": "head"}),
}


def read_part(encoder: str, part: str, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Tensor]:
    """The weights of the ``aggregator``, ``mlm`` or ``head``; none if the folder lacks that part.

    Args:
        shapes: Of the weights that the part must have, by our names.
    """
    file, names = _FILES[part]
    path = Path(encoder).expanduser() / file
    if not path.is_file():
        return {}
    try:
        stored = torch.load(path, "cpu", weights_only=True)
        found = {name: weight.float() for name, weight in renamed(stored, names).items()}
    except (UnpicklingError, OSError, EOFError, RuntimeError, AttributeError, KeyError) as error:
        raise InputError(
            f"{path} is damaged, or holds more than named tensors. Download it again, or save "
            "the state dict alone."
        ) from error
    if part == "aggregator" and not found:  # An ordinary model's file has the same name.
        return {}
    for name, shape in shapes.items():
        if name not in found or found[name].shape != shape:
            raise InputError(
                f"{path} has no {name} of the shape {tuple(shape)}. Give the file that was saved "
                "with this encoder and for this task, or move it out of the folder."
            )
    return {name: found[name] for name in shapes}
