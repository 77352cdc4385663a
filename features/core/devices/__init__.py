"""An owner's several devices: linking a new one, and revoking one that is lost."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .devices import LINK_SECONDS, TOPIC, DeviceInfo, Devices, default_name
    from .feature import FEATURE
else:
    __getattr__ = lazily(__name__)
