"""Who this home is: its address, its device, its card, and the name that it gives in public."""

from .identity import Identity, Me, check_name, name_of, parse_advertised

__all__ = ["Identity", "Me", "check_name", "name_of", "parse_advertised"]
