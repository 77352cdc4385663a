import pytest

RATES = pytest.StashKey[dict[str, float]]()


@pytest.fixture
def measure(benchmark, request):
    """Times `work(*setup())` and reports it as a rate of `items` a second."""

    def run(work, items, *, setup=tuple, rounds=7):
        result = benchmark.pedantic(work, setup=lambda: (setup(), {}), rounds=rounds)
        if benchmark.stats:
            rate = benchmark.extra_info["per_second"] = items / benchmark.stats.stats.median
            request.config.stash.setdefault(RATES, {})[request.node.name] = rate
        return result

    return run


def pytest_terminal_summary(terminalreporter, config):
    for name, rate in config.stash.get(RATES, {}).items():
        terminalreporter.write_line(f"{name:32} {rate:12,.0f} a second (median)")
