"""Connections in memory that are slow, go dead, or break in the middle of a frame."""

import math

import trio


class Wire:
    def __init__(self, hosts, latency):
        self.hosts, self.latency = hosts, latency
        self.bytes_left, self.is_dead, self.is_open = math.inf, False, True
        one, other = trio.open_memory_channel(math.inf), trio.open_memory_channel(math.inf)
        self._senders = one[0], other[0]
        self.ends = End(self, one[0], other[1]), End(self, other[0], one[1])

    def cut(self):
        self.is_open = False
        for sender in self._senders:
            sender.close()


class End(trio.abc.Stream):
    def __init__(self, wire, sender, receiver):
        self._wire, self._sender, self._receiver = wire, sender, receiver

    async def send_all(self, data):
        await trio.lowlevel.checkpoint()
        wire = self._wire
        if wire.is_dead:
            return
        if sent := data[: min(len(data), wire.bytes_left)]:
            self._sender.send_nowait((trio.current_time() + wire.latency, sent))
        wire.bytes_left -= len(sent)
        if not wire.bytes_left:
            wire.cut()

    async def receive_some(self, max_bytes=None):
        try:
            due, data = await self._receiver.receive()
        except trio.EndOfChannel:
            return b""
        if due > trio.current_time():
            await trio.sleep_until(due)
        return data

    async def wait_send_all_might_not_block(self):
        await trio.lowlevel.checkpoint()

    async def aclose(self):
        if not self._wire.is_dead:
            self._wire.cut()
