"""How many processes a job has, and which of them this one is."""

import os
from dataclasses import dataclass

import torch.distributed as dist
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from zoo.errors import InputError, require_within


@dataclass(frozen=True, kw_only=True)
class DeviceSettings:
    """How many devices share the work."""

    devices: int = 1
    """Processes on each machine: one a GPU, or each with its share of the CPU's threads."""
    num_nodes: int = 1
    """How many machines. Start the command on each, as torchrun and srun do."""

    def __post_init__(self) -> None:
        require_within("trainer.devices", self.devices, 1, 1024)
        require_within("trainer.num_nodes", self.num_nodes, 1)


@dataclass(frozen=True)
class Place:
    """One process's position in a job."""

    devices: int = 1
    num_nodes: int = 1
    local_rank: int = 0
    node_rank: int = 0
    address: tuple[str, int] | None = None
    """The host and port where the processes meet. None keeps the meeting off the network."""
    launched: bool = False
    """Whether torchrun or srun has started every process."""

    @property
    def rank(self) -> int:
        return self.node_rank * self.devices + self.local_rank

    @property
    def size(self) -> int:
        return self.num_nodes * self.devices


def find_place(settings: DeviceSettings) -> Place:
    """This process's place. Settings that are left at 1 follow torchrun's."""
    devices, num_nodes = settings.devices, settings.num_nodes
    if TorchElasticEnvironment.detect():
        return _under_torchrun(settings)
    if devices * num_nodes == 1:  # One of many SLURM tasks may well be a run of its own.
        return Place()
    if not dist.is_available():
        raise InputError("This build of PyTorch lacks torch.distributed. Use one device.")
    if int(os.environ.get("SLURM_NTASKS", "1")) > 1 and SLURMEnvironment.detect():
        return _under_slurm(settings)
    if num_nodes == 1:
        return Place(devices)
    named = os.environ.get("MASTER_ADDR") and os.environ.get("MASTER_PORT", "").isdecimal()
    if not named or os.environ.get("NODE_RANK", "") not in map(str, range(num_nodes)):
        raise InputError(
            f"trainer.num_nodes is {num_nodes}, but nothing says where the other machines are. "
            "Start the command on each with torchrun or srun, or set MASTER_ADDR, MASTER_PORT "
            f"and NODE_RANK (0 to {num_nodes - 1}) on each."
        )
    cluster = LightningEnvironment()
    return Place(devices, num_nodes, 0, cluster.node_rank(), _address(cluster))


def _under_torchrun(settings: DeviceSettings) -> Place:
    cluster = TorchElasticEnvironment()
    if cluster.world_size() == settings.num_nodes == 1:
        return Place(settings.devices)
    devices = int(os.environ["LOCAL_WORLD_SIZE"])
    place = _launched(cluster, devices, cluster.world_size() // devices)
    if (place.rank, place.size) != (cluster.global_rank(), cluster.world_size()):
        raise InputError("The machines differ in --nproc-per-node. Give torchrun the same on each.")
    if settings.devices not in (1, devices) or settings.num_nodes not in (1, place.num_nodes):
        raise InputError(
            f"torchrun started {devices} processes on each of {place.num_nodes} machines. Give "
            "those numbers as --trainer.devices and --trainer.num_nodes, or leave both out."
        )
    return place


def _under_slurm(settings: DeviceSettings) -> Place:
    devices, num_nodes = settings.devices, settings.num_nodes
    tasks = os.environ["SLURM_NTASKS"], os.environ.get("SLURM_NTASKS_PER_NODE")
    if tasks != (str(devices * num_nodes), str(devices)):
        raise InputError(
            "SLURM's tasks do not match --trainer.devices and --trainer.num_nodes. "
            f"Start the command with srun --nodes={num_nodes} --ntasks-per-node={devices}."
        )
    return _launched(SLURMEnvironment(auto_requeue=False), devices, num_nodes)


def _launched(cluster: ClusterEnvironment, devices: int, num_nodes: int) -> Place:
    ranks = cluster.local_rank(), cluster.node_rank()
    return Place(devices, num_nodes, *ranks, _address(cluster), launched=True)


def _address(cluster: ClusterEnvironment) -> tuple[str, int]:
    return cluster.main_address, cluster.main_port
