"""Named sets of settings, by dotted name.

A preset's sections apply in this order: ``all``, then the ones named after the run's backbone,
its task class and its data set, then ``LME`` if the recipe or the run has keyword features.
"""

from typing import Any

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "thesis": {
        "all": {
            "features.name": "given",
            "features.raw": True,
            "features.min_documents": 1,
            "model.residual": False,
            "model.jumping_knowledge": False,
            "model.learning_rate": 1e-3,
            "model.class_balance": 0.0,
            "model.weight_averaging": 0.0,
            "trainer.max_epochs": 100,
            "trainer.patience": None,
        },
        # Each backbone as in its own paper. hidden_channels counts all heads together.
        "gcn": {
            "model.hidden_channels": 16,
            "model.num_layers": 2,
            "model.dropout": 0.5,
            "model.feature_dropout": 0.5,
            "model.dense_feature_dropout": 0.5,
            "model.weight_decay": 5e-4,
        },
        "gat": {
            "model.hidden_channels": 64,
            "model.heads": 8,
            "model.num_layers": 2,
            "model.dropout": 0.6,
            "model.feature_dropout": 0.6,
            "model.dense_feature_dropout": 0.6,
            "model.weight_decay": 5e-4,
        },
        "han": {
            "model.hidden_channels": 64,
            "model.heads": 8,
            "model.num_layers": 1,
            "model.dropout": 0.6,
            "model.feature_dropout": 0.6,
            "model.dense_feature_dropout": 0.6,
            "model.weight_decay": 1e-3,
        },
        "magnn": {
            "model.hidden_channels": 64,
            "model.heads": 8,
            "model.num_layers": 2,
            "model.dropout": 0.5,
            "model.feature_dropout": 0.0,
            "model.dense_feature_dropout": 0.0,
            "model.weight_decay": 1e-3,
            "model.max_instances": 100,
        },
        "SSDA": {
            "model.perturbation_rate": 0.15,
            "model.added_share": 0.5,
            "model.edge_strength": 0.0,
            "model.predictor_layers": 2,
            "model.predictor_channels": 32,
            "model.predictor_epochs": 50,
            "model.completion_heads": 8,
            "model.completion_weight": 0.5,
            "model.second_pass": True,
            "model.mask_rate": 0.5,
            "model.num_views": 3,
            "model.max_reconstructed": None,
            "model.target_momentum": 0.996,
        },
        "dblp": {"trainer.max_epochs": 200},
        # These sets come without numbers.
        "api-docs": {"features.name": "auto"},
        "blogcatalog-multilabel": {"features.name": "auto"},
        "citeseer": {"features.name": "auto"},
        "LME": {
            "features.name": "keywords",
            "features.prompt": "thesis",
            "features.decoding": "free",
            "features.document_noun": "academic abstract",
            "llm.name": "meta-llama/Llama-2-7b-chat-hf",
            "llm.precision": "nf4",
            # The thesis gives no width or dropout.
            "model.hidden_channels": 256,
            "model.heads": 4,
            "model.num_layers": 2,
            "model.dropout": 0.5,
            "model.feature_dropout": 0.0,
            "model.dense_feature_dropout": 0.0,
            "model.weight_decay": 5e-4,
            "trainer.max_epochs": 200,
            "trainer.patience": 20,
        },
    },
}
