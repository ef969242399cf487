"""Lightning's DDP over a team's processes."""

import signal
from datetime import timedelta

import torch.distributed as dist
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from zoo.training.distributed.place import Place
from zoo.training.distributed.team import Team

LONGEST_WAIT = timedelta(days=1)
"""For a collective. The team notices a lost process, so this need not."""


class TeamDDP(DDPStrategy):
    """DDP among processes that have met already: gloo on CPU, and NCCL on CUDA.

    As under Lightning's ``ddp``, every step must give every parameter a gradient. Our tasks do.
    """

    def __init__(self, team: Team) -> None:
        super().__init__(cluster_environment=_Environment(team.place))
        self.team = team

    def setup_distributed(self) -> None:
        self.team.gather(None)  # However late one process is, no collective waits for it.
        if not dist.is_initialized():
            device, place = self.root_device, self.team.place
            dist.init_process_group(
                dist.get_default_backend_for_device(device),
                store=self.team.store,
                rank=place.rank,
                world_size=place.size,
                timeout=LONGEST_WAIT,
                device_id=device if device.type == "cuda" else None,
            )
        super().setup_distributed()


class KeepSigtermHandler(Callback):
    """Undo Lightning's handler, which starts a collective that the other processes do not."""

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        signal.signal(signal.SIGTERM, self._handler)

    def on_test_start(self, trainer: Trainer, task: LightningModule) -> None:
        self.on_train_start(trainer, task)


class _Environment(LightningEnvironment):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self._place = place

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._place.local_rank

    def node_rank(self) -> int:
        return self._place.node_rank

    def teardown(self) -> None:
        """Keep torchrun's WORLD_SIZE, which a later job reads."""
