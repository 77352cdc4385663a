"""The methods of `Client.engines` that are not generated."""

from typing import Any

from ...features.agents.agents import Engines as State
from ...features.agents.agents import Mode, NewModel
from ..generated.client import engines as generated


class Engines(generated.Engines):
    def get(self) -> State:
        return self._call(State, "GET", "/engines")

    def pause(self, paused: bool = True) -> State:
        return self._call(State, "PUT", "/engines/paused", {"paused": paused})

    def set_mode(self, mode: Mode) -> State:
        return self._call(State, "PUT", "/engines/mode", {"mode": mode})

    def set_model(self, model: NewModel) -> State:
        return self._call(State, "PUT", "/engines/model", model.model_dump())

    def use(self, name: str, *, port: int | None = None, **terms: Any) -> State:
        return self._call(State, "PUT", "/engines/external", {"name": name, "port": port, **terms})
