"""Erasure and expiry against the model, which keeps every row and only hides the erased ones."""

import pytest
from support.model_forgetting import play_forgetting
from support.simulation import simulate
from support.simulation_forgetting import ForgettingSimulation

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("commands", ["erase", "expire", "erase,expire"])
@pytest.mark.parametrize("seed", range(2))
def test_a_crowd_of_suppliers_matches_the_model(site, commands, seed):
    assert play_forgetting(commands.split(","), 12, seed, site)["histories compared"]


@pytest.mark.parametrize("seed", range(3))
def test_forgetting_beside_loaders_and_readers_with_faults(seed):
    fired, _ = simulate(seed, ForgettingSimulation)
    assert any(name.startswith("rewritten by") for name in fired)
