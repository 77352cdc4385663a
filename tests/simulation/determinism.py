"""Everything that would differ between two runs, drawn from a seed instead.

The order of sets is the one thing left, and `__main__` fixes that by PYTHONHASHSEED.
"""

import hashlib
import random
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import trio
import trio.testing
from nacl import bindings

EPOCH = 1_800_000_000


@contextmanager
def deterministic(seed):
    """Yields the clock to run on."""
    draw, clock = random.Random(f"machine {seed}"), trio.testing.MockClock(autojump_threshold=0)
    random.seed(seed)
    trio._core._run._r.seed(seed)

    def seal(box, message):
        """As libsodium does, but for where its ephemeral key comes from."""
        public, secret = bindings.crypto_box_seed_keypair(draw.randbytes(32))
        nonce = hashlib.blake2b(public + bytes(box), digest_size=24).digest()
        return public + bindings.crypto_box_easy(message, nonce, bytes(box), secret)

    async def on_a_thread(work, *arguments, **_):
        """Others run before it, and between its effect and its return."""
        await trio.lowlevel.checkpoint_if_cancelled()
        with trio.CancelScope(shield=True):
            await trio.sleep(draw.uniform(0, 0.004))
            try:
                return work(*arguments)
            finally:
                await trio.sleep(draw.uniform(0, 0.004))

    replaced = {
        "trio._core._run._ALLOW_DETERMINISTIC_SCHEDULING": True,
        "trio.to_thread.run_sync": on_a_thread,
        "trio.from_thread.check_cancelled": lambda: None,
        "kithmesh.sync.healing._SCRUB_SECONDS": 40,
        "time.perf_counter": lambda: 1.0,
        "time.time": lambda: EPOCH + clock.current_time(),
        "time.time_ns": lambda: int((EPOCH + clock.current_time()) * 1e9),
        "secrets.token_bytes": draw.randbytes,
        "kithmesh.ext._kernel.urandom": draw.randbytes,
        "nacl.public.SealedBox.encrypt": seal,
    }
    if draw.random() < 0.3:  # slow disks, whose every commit goes to a thread
        replaced["kithmesh.store.database._INLINE_SECONDS"] = -1
    with ExitStack() as stack:
        for name, value in replaced.items():
            stack.enter_context(patch(name, value))
        yield clock
