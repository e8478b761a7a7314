"""Finding cards, checking them and locking them."""

import os
from dataclasses import replace

import pytest

from app.errors import MachineError
from app.model.gpu.equipment import Gpu
from app.settings import Settings, load_settings
from workers.gpus.cards import Card, amd_cards, chosen_of_amd, find_cards
from workers.gpus.locks import if_free
from workers.gpus.pool import GpuPool

A100, H100 = "A100,8,0", "H100,9,0"


@pytest.fixture
def fault_of(host, monkeypatch):
    def check(card):
        monkeypatch.setattr("workers.gpus.pool.find_cards", lambda: [card])
        return GpuPool(load_settings(), host).equipment.gpus[0].fault

    return check


@pytest.fixture
def card(install, tmp_path):
    """Its device file does not exist yet."""
    install(H100)
    return replace(find_cards()[0], devices=(str(tmp_path / "nvidia-uvm"),))


def test_the_operator_can_hide_cards(install, monkeypatch):
    ids = install(A100, H100, H100)
    assert [(card.gpu.model, card.gpu.architecture) for card in find_cards()[:2]] == [
        ("A100", "sm_80"),
        ("H100", "sm_90"),
    ]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"0, {ids[2]}")
    assert [card.gpu.id for card in find_cards()] == [ids[0], ids[2]]


def test_a_batch_job_uses_only_the_cards_that_it_was_given(install, monkeypatch, caplog):
    _, second, third = install("withheld,9,0", H100, H100)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "64")
    assert [card.gpu.id for card in find_cards()] == [second, third]
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "8")
    assert find_cards() == []
    assert "CUDA_VISIBLE_DEVICES names none" in caplog.text
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert [card.gpu.id for card in find_cards()] == [third]


@pytest.mark.parametrize(
    ("variables", "chosen"),
    [({}, "abcd"), ({"ROCR": "3, gpu-B"}, "db"), ({"HIP": "2"}, "c"), ({"ROCR": "3,1", "HIP": "0"}, "d")],
)
def test_hip_chooses_among_the_cards_that_rocr_leaves(monkeypatch, tmp_path, variables, chosen):
    monkeypatch.delenv("ROCR_VISIBLE_DEVICES")
    for name, value in variables.items():
        monkeypatch.setenv(f"{name}_VISIBLE_DEVICES", value)
    cards = [
        Card(Gpu(id=f"GPU-{name}", model="AMD", architecture="gfx90a", driver="6"), (), tmp_path) for name in "abcd"
    ]
    assert "".join(card.gpu.id[-1] for card in chosen_of_amd(cards)) == chosen


def test_amd_cards_are_read_from_the_kernels_topology(tmp_path):
    nodes = {0: "gfx_target_version 0", 1: "gfx_target_version 90010", 2: "gfx_target_version 110000"}
    for number, version in nodes.items():
        (folder := tmp_path / f"class/kfd/kfd/topology/nodes/{number}").mkdir(parents=True)
        (folder / "properties").write_text(
            f"{version}\ndevice_id 29711\nlocation_id {number}\ndrm_render_minor 12{number}\n"
        )
    assert [(card.gpu.architecture, card.devices) for card in amd_cards(tmp_path)] == [
        ("gfx90a", ("/dev/kfd", "/dev/dri/renderD121")),
        ("gfx1100", ("/dev/kfd", "/dev/dri/renderD122")),
    ]


def test_a_lost_card_leaves_the_others_in_service(install, caplog):
    ids = install("lost,9,0", H100)
    assert [card.gpu.id for card in find_cards()] == ids[1:]
    assert "GPU 0 is left out: GPU is lost" in caplog.text


def test_each_mig_instance_is_a_card(install, fault_of, tmp_path, monkeypatch):
    lines = ["config 1", "gpu200/gi7/access 66", "gpu200/gi7/ci0/access 67", "gpu200/gi8/access 75"]
    (tmp_path / "mig-minors").write_text("\n".join([*lines, "gpu200/gi8/ci0/access 76", ""]))
    monkeypatch.setattr("workers.gpus.cards.MIG_MINORS", tmp_path / "mig-minors")
    split, _, _ = install("H100/2,9,0", "H100/0,9,0", A100)
    first, second, whole = find_cards()
    assert (second.gpu.model, second.gpu.architecture, whole.gpu.model) == ("H100 MIG 1g.10gb", "sm_90", "A100")
    assert second.devices[2:] == ("/dev/nvidia200", "/dev/nvidia-caps/nvidia-cap75", "/dev/nvidia-caps/nvidia-cap76")
    with if_free(first, tmp_path) as free:
        assert free and fault_of(second) is None
    for names, chosen in {"0": [first, second], split: [first, second], f"{second.gpu.id},2": [second, whole]}.items():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", names)
        assert find_cards() == chosen


def test_the_driver_gets_to_create_its_device_files(card, fault_of, driver, monkeypatch):
    (mark := driver / card.gpu.id).touch()
    assert fault_of(card) == f"error: cuInit returned 999, and the worker cannot open {card.devices[0]}"
    mark.unlink()
    monkeypatch.setenv("STAND_IN_UVM", card.devices[0])
    assert fault_of(card) is None
    assert os.access(card.devices[0], os.R_OK)


@pytest.mark.parametrize("shared", ["the device file", "the folder"])
def test_workers_that_share_one_thing_take_turns(card, tmp_path, shared):
    for name in ("nvidia-uvm", "copy"):
        (tmp_path / name).touch()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    other = (
        (replace(card, devices=(str(tmp_path / "copy"),)), tmp_path) if shared == "the folder" else (card, elsewhere)
    )
    with if_free(card, tmp_path) as first, if_free(*other) as second:
        assert (first, second) == (True, False)
    with if_free(*other) as free:
        assert free


def test_the_lock_is_for_all_users_and_outside_the_temporary_folder(card, tmp_path, monkeypatch):
    before = os.umask(0o077)
    try:
        with if_free(card, tmp_path):
            assert next(tmp_path.glob("*.lock")).stat().st_mode & 0o777 == 0o644
    finally:
        os.umask(before)
    with pytest.raises(MachineError, match="CULPRIT_GPU_LOCKS"), if_free(card, tmp_path / "absent"):
        pass
    monkeypatch.delenv("CULPRIT_GPU_LOCKS")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert str(Settings.read().gpu_locks) == "/dev/shm"
