from kithmesh.base import tasks


async def test_a_task_that_fails_is_started_again_until_it_ends(autojump_clock, caplog):
    faults = [KeyError(), ExceptionGroup("", [ValueError()])]

    async def task():
        if faults:
            raise faults.pop()

    await tasks.persisting(task)
    assert (faults, len(caplog.records)) == ([], 2)
