"""Features from a trained graph language model. It reads each text alone; the GNN adds links."""

from functools import cached_property
from pathlib import Path

import torch.nn.functional as F

from zoo.errors import InputError
from zoo.features.encoder import CachedEncoder, Embedded
from zoo.features.featurizer import State
from zoo.features.sbert import Sbert
from zoo.nn.nested.inference import Embedder
from zoo.nn.nested.trained import TextModel, saw_labels, stored_settings
from zoo.pretrained import Pretrained
from zoo.storage import fingerprint


class TrainedEncoder(CachedEncoder):
    """A run's network, whose revision is the hash of its settings and weights."""

    @cached_property
    def _embedder(self) -> Embedder:
        # The run may have moved or changed since it was pinned.
        folder = pin_run(self.pretrained.name, self.pretrained.revision).name
        return Embedder(TextModel.load(folder).frozen_network(), self.device)

    def _encode(self, texts: list[str]) -> Embedded:
        network = self._embedder.network
        truncated = network.tokenizer(texts).lengths >= network.settings.max_tokens
        return Embedded(F.normalize(self._embedder.alone(texts)).numpy(), truncated.numpy())


class TrainedFeatures(Sbert):
    """A text's embedding by the run that ``features.encoder`` names, at unit norm."""

    name = "encoder"

    def pin_encoder(self) -> State:
        run = pin_run(self.settings.encoder, self.settings.encoder_revision)
        return {"encoder": {"name": run.name, "revision": run.revision}}

    def encoder(self, state: State) -> CachedEncoder:
        run = Pretrained(**state["encoder"])
        unloaded = TrainedEncoder(run, self.settings.embedding_device)
        return self.workshop.models.setdefault(run, unloaded)


def pin_run(folder: str | None, revision: str | None = None) -> Pretrained:
    """Fix which weights a run's folder means, and refuse those that would give labels away."""
    path = Path(folder or "").expanduser().resolve()
    if revision and not path.exists():
        raise InputError(
            f"These features come from the run in {path}, which is not there now. Put it, or a "
            "link to it, back there; or fit again with another --features.encoder."
        )
    found = fingerprint(stored_settings(path))
    if revision not in (None, found):
        raise InputError(
            f"The run in {path} has changed since these features were made from it. Restore it, "
            "or fit again without features.encoder_revision."
        )
    if saw_labels(path):
        raise InputError(
            f"The model in {path} has learnt from labels, so its features could give away those "
            "that this run is tested on. Give a run that learnt from links and texts alone."
        )
    return Pretrained(str(path), found)
