"""What terminals take and give."""

from typing import Annotated

from pydantic import Field

from ...contract import NAME, Given, Value

_Words = Annotated[
    list[Annotated[str, Field(pattern="^[^\0]*$")]], Field(min_length=1, max_length=100)
]
Cells = Annotated[int, Field(ge=1, le=1000)]


class Preset(Given):
    """A named command to start in a terminal, and perhaps one that answers in a thread."""

    command: _Words = Field(description="A program and its arguments. No shell reads them")
    chat: _Words | None = Field(
        default=None, description="A command that answers what is on its stdin"
    )
    folder: str | None = Field(default=None, max_length=4096)


class Terms(Given):
    """Whether terminals are on, and the presets."""

    on: bool = False
    presets: dict[Annotated[str, Field(pattern=f"^{NAME}$")], Preset] = Field(
        default={}, max_length=64
    )


class Size(Given):
    """A terminal's size in characters."""

    columns: Cells = 80
    rows: Cells = 24


class NewTerminal(Size):
    """What to start in a terminal, and where."""

    preset: str | None = Field(default=None, description="With none, your shell")
    folder: str | None = Field(default=None, max_length=4096)


class Terminal(Value):
    """An open terminal."""

    id: str
    name: str
    folder: str
    status: int | None = Field(description="Its exit status, once it has exited")
