"""File readers, built-in data sets, splits, and the LightningDataModules that serve them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from datamodules.catalogue import DATASETS

if TYPE_CHECKING:
    from datamodules.batching import BatchSettings
    from datamodules.loading import load
    from datamodules.node import NodeDataModule
    from datamodules.tables import read_rows

__all__ = ["DATASETS", "BatchSettings", "NodeDataModule", "load", "read_rows"]

# Imported on first use, so that listing the data sets waits for neither SciPy nor torch.
_MODULES = {
    "BatchSettings": "datamodules.batching",
    "load": "datamodules.loading",
    "NodeDataModule": "datamodules.node",
    "read_rows": "datamodules.tables",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
