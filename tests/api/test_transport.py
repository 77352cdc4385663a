"""How `Client` reads server-sent events."""

import httpx
import pytest
from pydantic import BaseModel

from kithmesh.api import Invalid, NotFound, Unavailable
from kithmesh.api.client.transport import Transport
from kithmesh.api.problems import Problem


def events_in(text):
    """The events of a stream that comes one byte at a time."""
    content = (bytes([each]) for each in text.encode())
    answer = httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=content)
    transport = Transport("http://127.0.0.1", "token")
    transport.close()
    mock = httpx.MockTransport(lambda _: answer)
    transport._http = httpx.Client(base_url="http://127.0.0.1", transport=mock)
    return transport.events("/events", {})


def test_only_whole_events_with_data_are_given():
    events = events_in(
        ': open\nid: 1\n\nid: 2\nevent: a\ndata: "x\u2028y\x85"\n\n: ping\n\n'
        "id: 3\nevent: b\ndata: [1,\ndata: 2]\n\nid: 4\nevent: c\ndata: cut short\n"
    )
    assert next(events) == ("2", "a", '"x\u2028y\x85"')
    assert next(events) == ("3", "b", "[1,\n2]")
    with pytest.raises(Unavailable, match="the node stopped"):
        next(events)


def test_a_problem_event_is_raised_as_its_error():
    problem = Problem.of(NotFound("it was dropped")).model_dump_json()
    with pytest.raises(NotFound, match="it was dropped"):
        next(events_in(f"event: problem\ndata: {problem}\n\n"))


def test_a_model_of_the_callers_own_is_refused_and_not_sent_in_part():
    class Own(BaseModel):
        given: int
        defaulted: int = 2

    with pytest.raises(Invalid, match="it holds a Own"):
        Transport("http://127.0.0.1:1", "token").request("PUT", "/presence", body=[Own(given=1)])
