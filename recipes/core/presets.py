"""Named sets of settings, by dotted name.

A preset's sections apply in this order: ``all``, then the ones named after the run's backbone,
its task class and its data set.
"""

from typing import Any

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "thesis": {
        "all": {
            "features.name": "given",
            "features.raw": True,
            "model.residual": False,
            "model.jumping_knowledge": False,
            "model.learning_rate": 1e-3,
            "trainer.max_epochs": 100,
            "trainer.patience": None,
        },
        # Each backbone as in its own paper. hidden_channels counts all heads together.
        "gcn": {
            "model.hidden_channels": 16,
            "model.num_layers": 2,
            "model.dropout": 0.5,
            "model.feature_dropout": 0.5,
            "model.weight_decay": 5e-4,
        },
        "gat": {
            "model.hidden_channels": 64,
            "model.heads": 8,
            "model.num_layers": 2,
            "model.dropout": 0.6,
            "model.feature_dropout": 0.6,
            "model.weight_decay": 5e-4,
        },
        "han": {
            "model.hidden_channels": 64,
            "model.heads": 8,
            "model.num_layers": 1,
            "model.dropout": 0.6,
            "model.feature_dropout": 0.6,
            "model.weight_decay": 1e-3,
        },
        "magnn": {
            "model.hidden_channels": 64,
            "model.heads": 8,
            "model.num_layers": 2,
            "model.dropout": 0.5,
            "model.feature_dropout": 0.0,
            "model.weight_decay": 1e-3,
            "model.max_instances": 100,
        },
        "SSDA": {},
        "dblp": {"trainer.max_epochs": 200},
        # These sets come without numbers.
        "api-docs": {"features.name": "auto"},
        "blogcatalog-multilabel": {"features.name": "auto"},
        "citeseer": {"features.name": "auto"},
    },
}
