"""What terminals take and give."""

from typing import Annotated

from pydantic import Field

from ...contract import NAME, Given, Value

_Words = Annotated[
    list[Annotated[str, Field(pattern="^[^\0]*$")]], Field(min_length=1, max_length=100)
]
Cells = Annotated[int, Field(ge=1, le=1000)]


class Preset(Given):
    command: _Words = Field(description="A program and its arguments. No shell reads them")
    chat: _Words | None = Field(default=None, description="One that answers what is on its stdin")
    folder: str | None = Field(default=None, max_length=4096)


class Terms(Given):
    on: bool = False
    presets: dict[Annotated[str, Field(pattern=f"^{NAME}$")], Preset] = Field(
        default={}, max_length=64
    )


class Size(Given):
    columns: Cells = 80
    rows: Cells = 24


class NewTerminal(Size):
    preset: str | None = Field(default=None, description="With none, your shell")
    folder: str | None = Field(default=None, max_length=4096)


class Terminal(Value):
    id: str
    name: str
    folder: str
    status: int | None = Field(description="With which it has exited")
