"""A node's figures for Prometheus. None names a peer or holds any text."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ....features.core.peers import Peers
from ...node import Node

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _Figures(Collector):
    def __init__(self, node: Node) -> None:
        self._node = node

    def collect(self) -> Iterator[Metric]:
        status, logs = self._node.status(), self._node.store.logs
        peers, replicator = status.peers, self._node.services[Peers]
        gauges = {
            "logs": ("Logs of which anything is held", len(logs.latest)),
            "forked_logs": ("Logs that are stopped for a fork", len(status.forked)),
            "entries": ("Entries held", sum(head.count for head in logs.heads.values())),
            "lag_entries": ("Entries stored and not yet in the views", status.lag),
            "waiting_entries": ("Entries that wait for a key or a payload", status.waiting),
            "skipped_entries": ("Entries that can never be used", status.skipped),
            "malformed_events": ("Events that make no sense and are ignored", status.malformed),
            "peers": ("Contacts, and others who are dialled or connected", len(peers)),
            "connected_peers": ("Those that are connected", sum(p.connected for p in peers)),
            "unsent_entries": ("That connected peers lack", sum(p.to_send for p in peers)),
            "unreceived_entries": ("That they have yet to send", sum(p.to_receive for p in peers)),
            "paused": ("1 while sync is paused", status.paused),
            "writable": (
                "0 if the key is retired or revoked",
                not (status.retired or status.revoked),
            ),
        }
        counters = {
            "commits": ("Commits of the logs", logs.commits),
            "failed_commits": ("Commits of the logs that failed", logs.failures),
            "connections": ("Connections to peers that were made", replicator.greetings),
            "served_file_bytes": ("Bytes of files that peers fetched", status.served),
            "crashes": ("Unexpected errors in features", sum(c.count for c in status.crashes)),
        }
        for kind, figures in ((GaugeMetricFamily, gauges), (CounterMetricFamily, counters)):
            for name, (meaning, value) in figures.items():
                yield kind(f"kithmesh_{name}", meaning, float(value))


def exposition(node: Node) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Figures(node))
    ProcessCollector(registry=registry)
    return generate_latest(registry)
