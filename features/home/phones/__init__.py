"""The phones of the owner and their family: pairing them, and pushing alerts to them."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .phones import MEMBERS, PHONES, Phones
    from .push import Alert, Push
    from .values import Label, Person, Phone, Profile
else:
    __getattr__ = lazily(__name__)
