"""Pausing the garbage collector leaves it as it was found."""

import gc

from kithmesh.base.collector import collector_paused


def test_it_runs_again_though_a_pause_begins_just_as_another_ends(monkeypatch):
    def look_and_be_overtaken():
        was_running = is_enabled()
        first.__exit__(None, None, None)
        return was_running

    first, is_enabled = collector_paused(), gc.isenabled
    assert first.__enter__() and not is_enabled()
    monkeypatch.setattr(gc, "isenabled", look_and_be_overtaken)
    with collector_paused():
        pass
    assert is_enabled()


def test_it_stays_stopped_if_the_program_has_stopped_it():
    gc.disable()
    try:
        with collector_paused():
            pass
        assert not gc.isenabled()
    finally:
        gc.enable()
