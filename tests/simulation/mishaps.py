"""What befalls the networks, clocks and disks of a story."""

import io
import shutil

from kithmesh.api import (
    Conflict,
    NotFound,
    restore,
)

from . import rot

YEAR = 365 * 86400


class Mishaps:
    """The part of `Story` that nobody chooses to do."""

    async def partition(self, _):
        sides = [self.draw.randrange(2) for _ in self.world.hosts]
        self._note(*sides)
        self.world.partition(sides, silently=self.draw.random() < 0.2)

    async def heal(self, _):
        await self.world.heal()

    async def cut(self, host):
        for wire in self.world.open_wires():
            if host in wire.hosts:
                wire.bytes_left = self.draw.randint(1, 3000)

    async def stop(self, host):
        await host.stop()

    async def restart(self, host):
        await host.stop()
        await host.start()

    async def skew(self, host):
        host.skew = self.draw.choice((-30, -3, 3, 400)) * YEAR

    async def rebuild(self, host):
        await self.draw.choice((host.node.logs.rebuild, host.node.logs.compact))()

    async def rot(self, host):
        """One bit, in the logs, the views, the journal, or a file that a contact has too."""
        draw, store = self.draw, host.node.store
        shared = [
            store.blobs.directory / said.file
            for said in self.said
            if said.file and said.place not in self.rooms and self._is_kept_for(host, said)
        ]
        spots = [
            *[lambda: rot.in_a_row(draw, store.logs.database, rot.LOG_TABLES)] * 5,
            *[lambda: rot.in_a_row(draw, store._views, store._views.tables)] * 2,
            lambda: rot.in_a_file(draw, store.directory / "state.journal"),
            *[lambda: rot.in_a_file(draw, draw.choice(shared))] * 4 * bool(shared),
        ]
        # A second flip before the first is healed could leave no copy of either.
        if host not in self.rotten and (spot := draw.choice(spots)()):
            path, needle, index, table = spot
            self.rotten.add(host)
            if is_stopped := draw.random() < 0.5:
                await host.stop()
            self._note(path.name, table, index, "stopped" * is_stopped)
            rot.flip(draw, path, needle, index)
            if is_stopped:
                await host.start()

    def _is_kept_for(self, host, said):
        """Whether it has the file, and so has another that will always give it."""
        holders = [
            each
            for each in self.world.hosts
            if each.name in (said.host.owner, said.place)
            and (each.home.path / "files" / said.file).exists()
        ]
        is_safe = not any(each.name in self.careless or each in self.rotten for each in holders)
        return host in holders and len(holders) == 2 and is_safe and said.host in holders

    async def copy(self, _):
        """Of a whole disk, or by `kith backup`."""
        for host in self.world.hosts:
            if host.name in self.careless and host.node and host not in self.copies:
                if self.draw.random() < 0.25:
                    self.copies[host] = b"".join([piece async for piece in host.node.back_up()])
                else:
                    await host.stop()
                    aside = host.home.path.with_name(f"{host.name}.{len(self.log)}")
                    self.copies[host] = shutil.copytree(host.home.path, aside)
                    await host.start()
                self._note(host)

    async def roll_back(self, _):
        for host, copy in list(self.copies.items()):
            if not host.node:
                await host.start()
            self._note(host)
            phrase = host.home.owner().phrase
            self.rewound.add(host.owner)
            await host.stop()
            shutil.rmtree(host.home.path)
            if is_restored := isinstance(self.copies.pop(host), bytes):
                await restore(phrase, host.home.path, file=io.BytesIO(copy))
            else:
                copy.rename(host.home.path)
                self.rolled_back.add(host)
            # It may write before it hears from anyone.
            host.side = self.draw.choice((host.side, 2))
            await host.start()
            if is_restored:
                await host.node.devices.take_over()
            for said in self.said:
                if said.host is host:
                    said.may_be_lost |= not any(holds(h, said) for h in self.world.hosts if h.node)
            for _ in range(self.draw.randrange(4)):
                await self.draw.choice((self.chat, self.chat, self.edit, self.add))(host)


def holds(host, said):
    try:
        return bool(said.id and host.node.messages.get(said.id))
    except (NotFound, Conflict):
        return False
