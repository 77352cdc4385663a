"""Refusing a request that would be huge once parsed: a value can take thirty times its bytes."""

import json

from starlette.exceptions import HTTPException

from ...ext import measure_json
from ...features.data.streams import MAX_BATCH

# Twice as many as the largest body holds.
MAX_VALUES = 1 << 21
# Room for twenty fields in each event of the largest batch.
MAX_BATCH_VALUES = 5_000_000
# The field that holds the items, by a piece of the path of each route that takes a batch.
_BATCHES = {"/v1/streams/": b"items", "/v1/messages/batch": b"items", "/doc/batch": b"patches"}
_NO_BATCH = b'"'  # no key is a bare quote


def check_json_size(body: bytes, path: str) -> None:
    # Each thing counted takes a byte, so most requests cannot reach even the lowest limit.
    if len(body) <= MAX_BATCH:
        return
    # The parser reads UTF-16 and UTF-32 too, where a quote's byte can be part of any character.
    if not (encoding := json.detect_encoding(body)).startswith("utf-8"):
        body = body.decode(encoding, "replace").encode()
    containers, total, _ = measure_json(body, _NO_BATCH)
    key = next((key for piece, key in _BATCHES.items() if piece in path), None)
    _, largest, items = measure_json(body, key) if key else (0, total, 0)
    for count, most, what in (
        (items, MAX_BATCH, "items"),
        (containers, MAX_VALUES, "lists and objects"),
        (largest, MAX_VALUES, "values in one item or body"),
        (total, MAX_BATCH_VALUES, "values"),
    ):
        if count > most:
            raise HTTPException(413, f"a request holds at most {most:,} {what}, so split it")
