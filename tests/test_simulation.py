import pytest
from support.simulation import FAULTS, simulate
from support.simulation_whole import WholeSimulation

pytestmark = pytest.mark.slow


def test_a_quick_batch_of_seeds_meets_every_fault():
    """Any change to a run's requests changes what a seed meets, so the batch goes on until it has met them all."""
    unmet = set(FAULTS)
    for seed in range(30):
        unmet -= set(simulate(seed)[0])
        if seed >= 5 and not unmet:
            break
    assert not unmet


def test_every_feature_at_once():
    fired, _ = simulate(0, WholeSimulation)
    assert fired["rewritten by erase"]


def test_a_seed_replays_its_run():
    assert simulate(3) == simulate(3)
