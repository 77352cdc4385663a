"""Counting the events that the node's own projections and recorders could make nothing of."""

from collections.abc import Callable, Container

from ..channels import Topic, is_app_stream
from ..database import Database
from .recorders import UNRECORDED
from .snapshot import Snapshot


class MalformedCount:
    """Counts each topic once, and again only when it has changed."""

    def __init__(self, database: Database, loaded: Callable[[], Container[bytes]]) -> None:
        self._database, self._loaded = database, loaded
        self._counts: dict[Topic, int] = {}
        self._changed: set[Topic] | None = None

    def changed(self, topics: set[Topic]) -> None:
        if self._changed is not None:
            self._changed.update(topic for topic in topics if not is_app_stream(topic.stream))

    def __call__(self) -> int:
        with self._database.read() as txn:
            snapshot = Snapshot(txn)
            for topic in _own_topics(snapshot) if self._changed is None else self._changed:
                self._counts.pop(topic, None)
                if count := _count(snapshot, topic, self._loaded()):
                    self._counts[topic] = count
            self._changed = set()
            return sum(self._counts.values()) + len(snapshot.records(UNRECORDED).keys())


def _own_topics(snapshot: Snapshot) -> list[Topic]:
    streams = {each.stream for each in snapshot.catalogue.generations.values()}
    own = (stream for stream in streams if not is_app_stream(stream))
    return [Topic(channel, each) for each in own for channel in snapshot.timeline.channels(each)]


def _count(snapshot: Snapshot, topic: Topic, loaded: Container[bytes]) -> int:
    catalogue = snapshot.catalogue
    # What a projection that is not loaded once found may no longer be so.
    running = [each for each in catalogue.judges(topic.stream) if each.id in loaded]
    judges = [each for each in running if topic.channel[0] in each.kinds]
    if running and not judges and catalogue.malformed(topic):
        return sum(1 for _ in snapshot.timeline.scan(topic))
    return sum(catalogue.fold(each, topic.channel).failed for each in judges)
