"""Getting a vector for each passage, from the plugin that makes them."""

from typing import TYPE_CHECKING

import trio

from ....base.progress import Jobs
from .. import notes
from ..notes import Plugin
from .loading import PluginLoader
from .scanner import Scanner
from .visibility import OWNER

if TYPE_CHECKING:
    from .meaning import Vectors

_AT_ONCE = 32
_STALL_SECONDS = 120


class Embedder:
    """Keeps a vector for each passage of the vault, if an active plugin makes them."""

    def __init__(self, scanner: Scanner, plugins: PluginLoader, jobs: Jobs) -> None:
        self._scanner, self._plugins, self._jobs = scanner, plugins, jobs
        self.vectors: Vectors | None = None
        self._plugin: tuple[str, Plugin] | None = None
        self._done: object = None
        self._lock = trio.Lock()

    async def choose(self) -> None:
        """Use the first active plugin that embeds."""
        self._plugin = None
        for name, (fingerprint, plugin, _) in (await self._plugins.load()).items():
            if plugin and type(plugin).embed != Plugin.embed:
                try:
                    from .meaning import Vectors
                except ImportError:
                    self._plugins.fail(name, "it needs `pip install 'kithmesh[semantic]'`")
                    continue
                self._plugin = name, plugin
                if not self.vectors or self.vectors.model != fingerprint:
                    self.vectors, self._done = Vectors(self._scanner.index, fingerprint), None
                return
        self.vectors = None

    async def embed(self, *texts: str) -> list[bytes]:
        """A vector for each text, or none at all if there is no such plugin or it fails."""
        if not self._plugin:
            return []
        name, plugin = self._plugin

        def work() -> list[bytes] | str:
            from .meaning import packed

            try:
                return [packed(plugin.embed(text)) for text in texts]
            except (Exception, SystemExit) as error:
                return notes.cause(error)

        found = "it took too long"
        with trio.move_on_after(_STALL_SECONDS):
            found = await trio.to_thread.run_sync(work, abandon_on_cancel=True)
        if isinstance(found, str):
            self._plugins.fail(name, found)
            self._plugin = self.vectors = None
            return []
        return found

    async def catch_up(self) -> None:
        """Make the missing vectors. Meanwhile, search uses those that there are."""
        async with self._lock:
            scanner, vectors = self._scanner, self.vectors
            if not vectors or self._done is (entries := scanner.entries):
                return
            async with scanner.lock:
                missing = await scanner.blocking(vectors.missing, scanner.visible_to(OWNER))
            listed = [*missing.items()]
            with self._jobs.track("embed", len(listed)) as job:
                while some := dict(listed[job.done : job.done + _AT_ONCE]):
                    made = await self.embed(*some.values())
                    if not made or vectors is not self.vectors:
                        return
                    await scanner.locked(vectors.add, dict(zip(some, made, strict=True)))
                    job.done += len(some)
            self._done = entries
