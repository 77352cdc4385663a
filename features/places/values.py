from ..contacts import Contact
from ..rooms import Room

PlaceName = str | Contact | Room
