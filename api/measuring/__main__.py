"""The other process of a measurement: it fetches a run, and says when each part is on its disk."""

import json
import os
import sys
import time
from functools import partial

import trio

from ...crypto import SigningKey
from ...store import Logs, Run
from ...sync import Share, replicate


async def follow(path: str, seed: str, log: str, channel: str, endpoint: str, entries: str) -> None:
    run, goal = Run(bytes.fromhex(log), bytes.fromhex(channel)), int(entries)
    with Logs(path, SigningKey(bytes.fromhex(seed))) as logs:
        began, policy = time.monotonic(), Share({run.log: [run.channel]})
        async with replicate(logs, policy, dial={run.log: endpoint}) as replication:

            def report(_: object) -> None:
                if logs.head(run).count >= goal:
                    said = {"at": time.monotonic(), "began": began}
                    said["bytes"] = replication.replicator.received
                    os.write(sys.stdout.fileno(), json.dumps(said).encode())

            logs.listeners.append(report)
            await trio.to_thread.run_sync(sys.stdin.read, abandon_on_cancel=True)


trio.run(partial(follow, *sys.argv[1:]))
