"""Getting a vector for each passage, from the plugin that makes them."""

from functools import partial
from typing import TYPE_CHECKING

import trio

from ....base.progress import Jobs
from ..notes import Plugin
from .loading import PluginLoader
from .scanner import Scanner
from .visibility import OWNER

if TYPE_CHECKING:
    from .meaning import Vectors

_AT_ONCE = 32
_STALL_SECONDS = 120


class Embedder:
    def __init__(self, scanner: Scanner, plugins: PluginLoader, jobs: Jobs) -> None:
        self._scanner, self._plugins, self._jobs = scanner, plugins, jobs
        self.vectors: Vectors | None = None
        self._plugin: tuple[str, Plugin] | None = None
        self._done: object = None
        self._turn = trio.Lock()

    async def choose(self) -> None:
        """The first active plugin that embeds."""
        self._plugin = None
        for name, (recipe, plugin, _) in (await self._plugins.load()).items():
            if plugin and type(plugin).embed != Plugin.embed:
                try:
                    from .meaning import Vectors
                except ImportError:
                    self._plugins.fail(name, "it needs `pip install 'kithmesh[semantic]'`")
                    continue
                self._plugin = name, plugin
                if not self.vectors or self.vectors.model != recipe:
                    self.vectors, self._done = Vectors(self._scanner.index, recipe), None
                return
        self.vectors = None

    async def embed(self, *texts: str) -> list[bytes]:
        """Nothing, if there is no such plugin or it fails."""
        if not self._plugin:
            return []
        name, plugin = self._plugin

        def work() -> list[bytes] | str:
            from ..notes.reader import cause
            from .meaning import packed

            try:
                return [packed(plugin.embed(text)) for text in texts]
            except (Exception, SystemExit) as error:
                return cause(error)

        found = "it took too long"
        with trio.move_on_after(_STALL_SECONDS):
            found = await trio.to_thread.run_sync(work, abandon_on_cancel=True)
        if isinstance(found, str):
            self._plugins.fail(name, found)
            self._plugin = self.vectors = None
            return []
        return found

    async def catch_up(self) -> None:
        """Meanwhile, search makes do with the vectors that there are."""
        async with self._turn:
            scanner, vectors = self._scanner, self.vectors
            if not vectors or self._done is (entries := scanner.entries):
                return
            async with scanner.lock:
                missing = await scanner.blocking(partial(vectors.missing, scanner.sight(OWNER)))
            listed = [*missing.items()]
            with self._jobs.track("embed", len(listed)) as job:
                while some := dict(listed[job.done : job.done + _AT_ONCE]):
                    if (
                        not (made := await self.embed(*some.values()))
                        or vectors is not self.vectors
                    ):
                        return
                    async with scanner.lock:
                        await scanner.blocking(
                            partial(vectors.add, dict(zip(some, made, strict=True)))
                        )
                    job.done += len(some)
            self._done = entries
