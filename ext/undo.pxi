# Undo rows. A large value is kept as its difference from the new one, so that the undo rows of a
# growing list grow with the list, and not with its square.

cdef enum:
    BLOCK = 16
    LEAST_FOR_DELTA = 8 * BLOCK


cdef inline size_t block_slot(const uint8_t *at, int bits) noexcept nogil:
    cdef uint64_t first, second
    memcpy(&first, at, 8)
    memcpy(&second, at + 8, 8)
    return ((first * 0x9E3779B97F4A7C15ULL ^ second) * 0xC2B2AE3D27D4EB4FULL) >> (64 - bits)


cdef int write_delta(Buffer out, bytes old, bytes new) except -1:
    """`old` as pieces: each some bytes of its own, then where a run of `new` starts and its length."""
    cdef const uint8_t *wanted = bytes_of(old)
    cdef const uint8_t *base = bytes_of(new)
    cdef size_t size = len(old), held = len(new), at = 0, done = 0, start, run
    cdef int bits = 4
    while (<size_t>BLOCK << bits) < 2 * held:
        bits += 1
    cdef uint32_t *blocks = <uint32_t *>allocate(sizeof(uint32_t) << bits)
    try:
        memset(blocks, 0, sizeof(uint32_t) << bits)
        # From the end, so that of equal blocks the first is found, which begins the longest run.
        start = held - held % BLOCK
        while start:
            start -= BLOCK
            blocks[block_slot(base + start, bits)] = start
        while at + BLOCK <= size:
            start = blocks[block_slot(wanted + at, bits)]
            if memcmp(wanted + at, base + start, BLOCK):
                at += 1
                continue
            while at > done and start and wanted[at - 1] == base[start - 1]:
                at, start = at - 1, start - 1
            run = BLOCK
            while at + run < size and start + run < held and wanted[at + run] == base[start + run]:
                run += 1
            out.string(BYTES, wanted + done, at - done)
            out.head(UNSIGNED, start)
            out.head(UNSIGNED, run)
            at = done = at + run
    finally:
        free(blocks)
    return out.string(BYTES, wanted + done, size - done)


def undo_of(dict before, dict written):
    """What takes the written rows back: each key, and null or its old value in terms of its new."""
    cdef Buffer out = Buffer.__new__(Buffer)
    cdef bytes key, old, new
    for key, new in written.items():
        old = before[key]
        if old == new:
            continue
        out.string(BYTES, bytes_of(key), len(key))
        if old is None:
            out.grow(1)[0] = NULL_
        elif new is not None and min(len(old), len(new)) >= LEAST_FOR_DELTA:
            write_delta(out, old, new)
        else:
            out.string(BYTES, bytes_of(old), len(old))
    return out.take()


def undone(bytes undo, get):
    """The rows as they were. `get` gives a key's value as it is."""
    cdef Bytes source = Bytes(bytes_of(undo), bytes_of(undo) + len(undo))
    cdef Buffer out = Buffer.__new__(Buffer)
    cdef kith_message found
    cdef uint64_t start, run
    cdef bytes key, base
    cdef dict rows = {}
    while read_string(&source, BYTES, &found):
        key, base = copied(found.data, found.length), None
        if read_null(&source):
            rows[key] = None
            continue
        while read_string(&source, BYTES, &found):
            out.add(found.data, found.length)
            if not (read_head(&source, UNSIGNED, &start) and read_head(&source, UNSIGNED, &run)):
                break
            if base is None:
                base = get(key) or b""
            if start > <uint64_t>len(base) or run > len(base) - start:
                raise ValueError("an undo row is not of this view")
            out.add(bytes_of(base) + start, run)
        rows[key] = out.take()
    return rows
