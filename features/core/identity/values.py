"""What the identity feature gives."""

from ...contract import Value


class Me(Value):
    """This home's owner and device. The card is a link that others can add as a contact."""

    address: str
    device: str
    card: str
    name: str | None
