"""What making a link gives."""

from datetime import datetime

from ...contract import Value

WEEK_SECONDS = 7 * 24 * 3600


class Invitation(Value):
    link: str
    expires_at: datetime
