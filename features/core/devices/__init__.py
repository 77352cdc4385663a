"""An owner's several devices: linking a new one, and revoking one that is lost."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .devices import FEATURE, TOPIC, Devices, default_name
    from .values import DeviceInfo
else:
    __getattr__ = lazily(__name__)
