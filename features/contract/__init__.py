"""What every feature is made of. docs/architecture.md builds one step by step."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from ...base.backoff import Backoff
    from .callers import AGENT, AT_THE_HOST, HOST, MEMBER, OWNER, OWNER_ID, PHONE, Callers, Visitor
    from .events import Stream, TypedProjection
    from .feature import Feature, Service
    from .fields import AbsolutePath, Address, Digest, Hex, Moment, ShortId
    from .hooks import (
        background_task,
        derived_file,
        on_append,
        on_change,
        on_damaged_file,
        on_rebuild,
        on_start,
        reacts_to,
        recorder,
    )
    from .ids import find, find_by_prefix, only_match
    from .keys import INDEXED_BYTES, Scalar, sortable, text_start
    from .names import NAME, check_identifier, is_identifier
    from .operations import Operation, operation, operations_of
    from .pages import (
        Given,
        Value,
        all_of,
        first_mistake,
    )
    from .parameters import (
        BY_NAME,
        IN_QUERY,
        Caller,
        Json,
        RetryKey,
        Source,
        Wait,
        Wire,
        Words,
        reference_to,
    )
    from .ports import multiport, port, provides
    from .register import DeviceRegister, Register
    from .services import Services
    from .setup import Activity, Setup
    from .supervisor import Supervisor
    from .tables import Table, TableRows
    from .values import Crash
else:
    __getattr__ = lazily(__name__)
