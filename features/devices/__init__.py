"""An owner's several devices: linking a new one, and revoking one that is lost."""

from .devices import LINK_SECONDS, TOPIC, DeviceInfo, Devices, default_name

__all__ = ["LINK_SECONDS", "TOPIC", "DeviceInfo", "Devices", "default_name"]
