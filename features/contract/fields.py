"""Fields of events that readers take apart, so that one which is wrong is refused as it comes."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ...crypto import from_did, to_did

# An owner's or a device's.
Address = Annotated[str, AfterValidator(lambda text: to_did(from_did(text)))]
# An event's or a file's id, or a SHA-256.
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
# A vault's or an agent's id, which becomes part of file names and keys.
ShortId = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
Hex = Annotated[str, Field(pattern="^([0-9a-f]{2})*$")]
# In Unix seconds, before the year 10000.
Moment = Annotated[int, Field(ge=0, lt=253_402_300_800)]
AbsolutePath = Annotated[str, Field(pattern=r"^([A-Za-z]:)?[/\\][^\x00]*$")]
