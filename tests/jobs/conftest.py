import pytest


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr("kithmesh.features.agents.jobs.runner.TICK_SECONDS", 0.05)
    monkeypatch.setattr("kithmesh.features.agents.jobs.awarding.RETRY_SECONDS", 0.05)
