import pytest

from datamodules import NodeDataModule
from zoo import InputError
from zoo.tasks import NodeClassifier
from zoo.training import DeviceSettings, TrainerSettings, find_place, fit

MEETING = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 29500}
TORCHRUN = MEETING | {"TORCHELASTIC_RUN_ID": "job", "WORLD_SIZE": 6, "LOCAL_WORLD_SIZE": 2}
TORCHRUN |= {"RANK": 5, "GROUP_RANK": 2, "LOCAL_RANK": 1}
SLURM = MEETING | {"SLURM_NTASKS": 6, "SLURM_NTASKS_PER_NODE": 2, "SLURM_JOB_NAME": "job"}
SLURM |= {"SLURM_PROCID": 5, "SLURM_NODEID": 2, "SLURM_LOCALID": 1}


@pytest.fixture
def place_under(monkeypatch):
    def find(variables, devices, num_nodes):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        return find_place(DeviceSettings(devices=devices, num_nodes=num_nodes))

    return find


@pytest.mark.parametrize(
    ("variables", "shape", "rank", "size", "launched"),
    [
        ({}, (2, 1), 0, 2, False),
        (MEETING | {"NODE_RANK": 2}, (2, 3), 4, 6, False),
        (TORCHRUN, (2, 3), 5, 6, True),
        (TORCHRUN, (1, 1), 5, 6, True),
        (SLURM | {"SLURM_NTASKS": 3} | TORCHRUN, (2, 3), 5, 6, True),
        (SLURM, (2, 3), 5, 6, True),
        (SLURM, (1, 1), 0, 1, False),
        (SLURM | {"SLURM_NTASKS": 1}, (2, 1), 0, 2, False),
        (SLURM | {"SLURM_JOB_NAME": "interactive"}, (2, 1), 0, 2, False),
    ],
)
def test_a_process_finds_its_place(place_under, variables, shape, rank, size, launched):
    place = place_under(variables, *shape)

    assert (place.rank, place.size, place.launched) == (rank, size, launched)


@pytest.mark.parametrize(
    ("variables", "shape", "message"),
    [
        ({}, (0, 1), "trainer.devices is 0"),
        ({}, (1, 2), "nothing says where the other machines are"),
        (MEETING | {"NODE_RANK": 2}, (1, 2), r"NODE_RANK \(0 to 1\)"),
        (TORCHRUN, (4, 1), "torchrun started 2 processes on each of 3 machines"),
        (TORCHRUN | {"WORLD_SIZE": 7, "RANK": 6}, (1, 1), "differ in --nproc-per-node"),
        (SLURM, (3, 2), "srun --nodes=2 --ntasks-per-node=3"),
    ],
)
def test_a_job_of_another_shape_is_refused(place_under, variables, shape, message):
    with pytest.raises(InputError, match=message):
        place_under(variables, *shape)


def test_a_fit_with_no_team_refuses_several_devices(papers):
    data = NodeDataModule(papers)

    with pytest.raises(InputError, match="fit starts no processes"):
        fit(NodeClassifier(data.schema), data, TrainerSettings(devices=2, accelerator="cpu"))
