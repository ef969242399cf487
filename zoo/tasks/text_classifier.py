"""Classification with any graph language model."""

import torch
from torch import Tensor, nn

from zoo.errors import InputError
from zoo.nn.nested.batches import Examples, LabelBatch
from zoo.nn.nested.network import View
from zoo.nn.nested.pretrained import Start
from zoo.nn.nested.settings import TextSchema, TextSettings
from zoo.tasks.labelling import Labelling
from zoo.tasks.text import TextTask

HEAD_EXAMPLES = 1024
"""The most training nodes that the head's start is fitted to."""
HEAD_PENALTY = 0.2
"""Its L2 penalty beside the summed loss, for centred vectors whose mean square length is 1."""


class TextClassifier(TextTask, Labelling):
    """A linear head on the network's vectors.

    The head starts as a logistic regression on the untouched vectors. A random one would take
    hundreds of steps to catch up, and send noise into the encoder meanwhile.
    """

    monitor = "val/micro_f1"
    schema: TextSchema
    head_started: Tensor

    def __init__(
        self, schema: TextSchema, settings: TextSettings, start: Start | None = None
    ) -> None:
        if len(schema.classes) < 2:
            raise InputError("The graph has fewer than two classes. Label nodes of at least two.")
        super().__init__(schema, settings, start)
        self.head = nn.Linear(self.network.backbone.width, len(schema.classes))
        self.register_buffer("head_started", torch.tensor(False))
        given = start.weights if start else {}
        if "head.weight" in given and given["head.weight"].shape == self.head.weight.shape:
            self._set_head(given["head.weight"], given["head.bias"])

    def forward(self, examples: Examples) -> Tensor:
        """Logits of any number of nodes, without gradients for the network."""
        return self._logits(self.network.embed(examples.graph, examples.nodes))

    def terms(self, batch: LabelBatch) -> dict[str, Tensor]:
        graph, nodes, labels = batch.examples
        logits = self._logits(self.network(View(graph, rng=self.new_rng()), nodes))
        # One step's share of the training nodes, since its own few say little of class sizes.
        steps = len(batch.training.nodes) / len(nodes)
        flags = torch.from_numpy(batch.training.labels)
        counts = flags.sum(0) if self.schema.multilabel else flags.bincount()
        balance = self.settings.class_balance
        loss = self.balanced_loss(logits, self.network.on_device(labels), counts, steps, balance)
        return {"classes": loss}

    def on_train_batch_start(self, batch: LabelBatch, batch_idx: int) -> None:
        if not self.head_started:
            self._fit_head(batch.training)
        if self.schema.multilabel and not self.global_step:
            self.labels_never_empty.fill_(bool(batch.training.labels.any(1).all()))

    def validation_step(self, batch: Examples) -> None:
        self.collect(self(batch), self.network.on_device(batch.labels))

    def test_step(self, batch: Examples) -> None:
        self.collect(self(batch), self.network.on_device(batch.labels))

    def _logits(self, vectors: Tensor) -> Tensor:
        # The head's weights are large and cancel each other, which 16 bits would blur.
        with torch.autocast(self.device.type, enabled=False):
            return self.head(vectors)

    def _fit_head(self, training: Examples) -> None:
        self.network.eval()
        with self.trainer.precision_plugin.forward_context():
            vectors = self.network.embed(training.graph, training.nodes[:HEAD_EXAMPLES])
        self.network.train()
        labels = self.network.on_device(training.labels[:HEAD_EXAMPLES])
        centre = vectors.mean(0)
        spread = (vectors - centre).square().sum(1).mean().sqrt()
        spread = spread.clamp_min(0.01 * centre.norm() + 1e-6)  # The texts may all be the same.
        inputs = (vectors - centre) / spread
        weight, bias = (torch.zeros_like(p, requires_grad=True) for p in self.head.parameters())
        optimizer = torch.optim.LBFGS([weight, bias], max_iter=60, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            logits = inputs @ weight.T + bias
            loss = self.balanced_loss(logits, labels, None, 1, self.settings.class_balance)
            size = weight.square().sum() + bias.square().sum()
            loss = loss + HEAD_PENALTY * size / (2 * len(inputs))
            loss.backward()
            return loss

        optimizer.step(objective)
        self._set_head(weight / spread, bias - weight @ centre / spread)
        self.agree_on(*self.head.parameters())

    def _set_head(self, weight: Tensor, bias: Tensor) -> None:
        self.head.load_state_dict({"weight": weight, "bias": bias})
        self.head_started.fill_(True)
