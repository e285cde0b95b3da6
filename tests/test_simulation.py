from collections import Counter

from simulation import FAULTS, simulate


def test_a_quick_batch_of_seeds_meets_every_fault():
    assert set(sum((simulate(seed)[0] for seed in range(8)), Counter())) == FAULTS


def test_a_seed_replays_its_run():
    assert simulate(3) == simulate(3)
