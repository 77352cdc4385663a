import pytest

LINES = pytest.StashKey[list[str]]()


@pytest.fixture
def report(request):
    """Adds a line to the summary."""
    lines = request.config.stash.setdefault(LINES, [])
    return lambda text: lines.append(f"{request.node.name:26} {text}")


@pytest.fixture
def measure(benchmark, report):
    """Times `work(*setup())` and reports it as a rate of `items` a second."""

    def run(work, items, *, setup=tuple, rounds=200):
        result = benchmark.pedantic(work, setup=lambda: (setup(), {}), rounds=rounds)
        if benchmark.stats:
            rate = benchmark.extra_info["per_second"] = items / benchmark.stats.stats.median
            report(f"{rate:,.0f} a second (median)")
        return result

    return run


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(LINES, []):
        terminalreporter.write_line(line)
