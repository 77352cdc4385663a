import pytest


@pytest.fixture
def unlimited(monkeypatch):
    """For tests that ask as a stranger more often than one may."""
    for name in ("ONE_STRANGER", "ALL_STRANGERS", "ONE_CONTACT"):
        monkeypatch.setattr(f"kithmesh.features.knowledge.asking.serving.{name}", ((10**6, 1),))
