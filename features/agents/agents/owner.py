"""What an agent's view of the node is built on."""

from dataclasses import dataclass

from ....store import Store
from ...chat.messages import MessageHistory, Messages, Search
from ...chat.presence import Presence
from ...contract import Service
from ...core.audit import AuditTrail
from ...core.contacts import Contacts
from ...core.delivery import Deliveries
from ...core.files import Files
from ...core.identity import Identity
from ...core.places import Places
from ...core.rooms import Rooms
from ...knowledge.asking import Knowledge
from ...knowledge.vault import Vault
from ..approvals import Approvals
from ..jobs import Jobs, Market
from ..tasks import TaskDispatcher, Tasks


@dataclass(eq=False)
class OwnerServices(Service):
    """The owner's own services, which check no agent's scope: callers ask `AgentPermissions`."""

    store: Store
    identity: Identity
    contacts: Contacts
    rooms: Rooms
    places: Places
    presence: Presence
    files: Files
    messages: Messages
    history: MessageHistory
    search: Search
    deliveries: Deliveries
    tasks: Tasks
    dispatcher: TaskDispatcher
    approvals: Approvals
    audit: AuditTrail
    vault: Vault
    knowledge: Knowledge
    jobs: Jobs
    market: Market
