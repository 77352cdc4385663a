"""What the supervisor reports."""

from pydantic import Field

from .pages import Value


class Crash(Value):
    """A part of a feature that has raised an unexpected error. The node runs it again."""

    feature: str
    where: str = Field(description="The class and method")
    error: str = Field(description="The type of the latest error. The node's output has the rest")
    count: int = Field(description="How often, since the node started")
