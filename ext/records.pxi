# Consecutive entries of one channel, encoded the same way on disk and on the wire:
#
#     record = varint(gap) varint(length * 4 + absent * 2 + erasable) (payload | its SHA-256)
#
# `gap` counts the positions of the log that other channels took since the record before. A reader
# is told `start`, the position that a first gap of 0 stands for. Every entry has one encoding
# with its payload and one without, so no changed byte can mean the same thing.

cdef enum:
    ERASABLE = 1
    ABSENT = 2
    VARINT_BYTES = 7
    LEAF_BYTES = 1 + HASH + 8 + 1 + HASH

cdef struct Record:
    uint64_t position
    const uint8_t *data
    size_t length
    int flags

cdef struct Reader:
    const uint8_t *at
    const uint8_t *end
    uint64_t start


cdef Reader reader_of(bytes records, uint64_t start) except *:
    if start >= SIZE_LIMIT:
        raise ValueError("a position is out of range")
    return Reader(bytes_of(records), bytes_of(records) + len(records), start)


cdef inline bint read_varint(Reader *reader, uint64_t *value) noexcept nogil:
    cdef int i
    cdef uint8_t byte
    value[0] = 0
    for i in range(VARINT_BYTES):
        if reader.at == reader.end:
            return False
        byte = reader.at[0]
        reader.at += 1
        value[0] |= <uint64_t>(byte & 127) << (7 * i)
        if byte < 128:
            return byte != 0 or i == 0
    return False


cdef inline bint read_record(Reader *reader, Record *record) noexcept nogil:
    """False at the end or at a malformed record; the reader then stays where it was."""
    cdef Reader ahead = reader[0]
    cdef uint64_t gap, tag, length
    if not read_varint(&ahead, &gap) or not read_varint(&ahead, &tag):
        return False
    length = tag >> 2
    if tag & ABSENT:
        if length:
            return False
        length = HASH
    if length > <uint64_t>(ahead.end - ahead.at) or ahead.start + gap + 1 >= SIZE_LIMIT:
        return False
    record[0] = Record(ahead.start + gap, ahead.at, length, tag & 3)
    reader.at = ahead.at + length
    reader.start = record.position + 1
    return True


cdef size_t count_records(Reader reader) except? 0:
    cdef Record record
    cdef size_t count = 0
    while read_record(&reader, &record):
        # Each length says where the next is, so otherwise every one waits for memory.
        kith_prefetch(reader.at + min(<size_t>(reader.end - reader.at), 8 * (record.length + 3)))
        count += 1
    if reader.at != reader.end:
        raise ValueError("a record is malformed")
    return count


cdef inline size_t varint_bytes(uint64_t value) noexcept nogil:
    return 1 if value < 128 else 1 + varint_bytes(value >> 7)


cdef inline uint8_t *write_varint(uint8_t *out, uint64_t value) noexcept nogil:
    while value >= 128:
        out[0] = <uint8_t>value | 128
        out += 1
        value >>= 7
    out[0] = <uint8_t>value
    return out + 1


cdef inline uint8_t *write_record(uint8_t *out, uint64_t gap, int flags, bytes data) except NULL:
    cdef size_t length = len(data)
    out = write_varint(write_varint(out, gap), (0 if flags & ABSENT else length << 2) | flags)
    memcpy(out, bytes_of(data), length)
    return out + length


cdef inline void write_leaf(
    uint8_t *out, const uint8_t *channel, uint64_t seq, int flags, const uint8_t *digest
) noexcept nogil:
    out[0] = 0  # RFC 6962's mark of a leaf
    memcpy(out + 1, channel, HASH)
    put_uint64(out + 1 + HASH, seq)
    out[1 + HASH + 8] = flags & ERASABLE
    memcpy(out + LEAF_BYTES - HASH, digest, HASH)


@cython.final
@cython.no_gc
cdef class Entry:
    """One entry of a channel. Its payload is None if erased or not yet fetched."""

    cdef readonly uint64_t seq, position
    cdef int flags
    cdef bytes data

    def __init__(self):
        raise TypeError("entries come from a log")

    @property
    def payload(self):
        return None if self.flags & ABSENT else self.data

    @property
    def erasable(self):
        return self.flags & ERASABLE != 0

    @property
    def digest(self):
        cdef uint8_t[HASH] digest
        if self.flags & ABSENT:
            return self.data
        hash_one(bytes_of(self.data), len(self.data), digest)
        return copied(digest, HASH)

    def without_payload(self):
        return new_entry(self.seq, self.position, self.flags | ABSENT, self.digest)

    def __repr__(self):
        return f"Entry(seq={self.seq}, position={self.position}, payload={self.payload!r})"


cdef inline Entry new_entry(uint64_t seq, uint64_t position, int flags, bytes data):
    cdef Entry entry = Entry.__new__(Entry)
    entry.seq, entry.position, entry.flags, entry.data = seq, position, flags, data
    return entry


def measure_payloads(payloads):
    """Their bytes in all, and the longest one's. That is -1 if there is none, or one is not bytes."""
    cdef Py_ssize_t total = 0, longest = -1
    for payload in payloads:
        if type(payload) is not bytes:
            return 0, -1
        total += PyBytes_GET_SIZE(payload)
        longest = max(longest, PyBytes_GET_SIZE(payload))
    return total, longest


def pack_payloads(payloads, bint erasable, uint64_t gap):
    """Records for payloads at consecutive positions, the first after `gap` others."""
    cdef tuple held = tuple(payloads)
    cdef bytes payload
    cdef size_t room = varint_bytes(gap) - 1 if held else 0
    for payload in held:
        room += 1 + varint_bytes(len(payload) << 2) + len(payload)
    cdef bytes records = copied(NULL, room)
    cdef uint8_t *out = bytes_of(records)
    for payload in held:
        out = write_record(out, gap, ERASABLE if erasable else 0, payload)
        gap = 0
    return records


def pack_entries(entries, uint64_t start):
    cdef tuple held = tuple(entries)
    cdef Entry entry
    cdef size_t room = 1
    for item in held:
        room += len((<Entry?>item).data) + 20
    cdef bytes records = copied(NULL, room)
    cdef uint8_t *out = bytes_of(records)
    for entry in held:
        if entry.position < start:
            raise ValueError("entries are out of order")
        out = write_record(out, entry.position - start, entry.flags, entry.data)
        start = entry.position + 1
    return records[: out - bytes_of(records)]


def unpack_entries(bytes records, uint64_t seq, uint64_t start):
    cdef Reader reader = reader_of(records, start)
    cdef Record record
    cdef list entries = []
    while read_record(&reader, &record):
        entries.append(
            new_entry(seq, record.position, record.flags, copied(record.data, record.length))
        )
        seq += 1
    if reader.at != reader.end:
        raise ValueError("a record is malformed")
    return entries


def measure(bytes records, size_t offset, uint64_t start, uint64_t most, uint64_t most_bytes):
    """How far whole records reach from `offset` within both limits: (count, offset, start)."""
    cdef Reader reader = reader_of(records, start), ahead
    cdef Record record
    cdef uint64_t count = 0
    if offset > <size_t>len(records):
        raise ValueError("the offset is past the records")
    reader.at += offset
    cdef const uint8_t *begin = reader.at
    ahead = reader
    while count < most and read_record(&ahead, &record):
        if <uint64_t>(ahead.at - begin) > most_bytes:
            break
        reader = ahead
        count += 1
    return count, reader.at - bytes_of(records), reader.start


def positions_of(bytes records, uint64_t start):
    """Each record's position, as native 64-bit integers."""
    cdef Reader reader = reader_of(records, start)
    cdef Record record
    cdef bytes positions = copied(NULL, count_records(reader) * 8)
    cdef uint8_t *out = bytes_of(positions)
    while read_record(&reader, &record):
        memcpy(out, &record.position, 8)
        out += 8
    return positions


def absent_in(bytes records):
    """(index, erasable) of each record that has no payload."""
    cdef Reader reader = reader_of(records, 0)
    cdef Record record
    cdef size_t index = 0
    cdef list absent = []
    while read_record(&reader, &record):
        if record.flags & ABSENT:
            absent.append((index, record.flags & ERASABLE != 0))
        index += 1
    return absent


def hash_leaves(bytes channel, uint64_t seq, bytes records):
    """The records' leaf hashes, joined. The first record has the sequence number `seq`."""
    cdef Reader reader = reader_of(records, 0)
    cdef const uint8_t *channel_id = hash_of(channel)
    cdef bytes leaves = copied(NULL, count_records(reader) * HASH)
    cdef uint8_t *out = bytes_of(leaves)
    cdef Record[GROUP] group
    cdef kith_message[GROUP] messages
    cdef uint8_t[GROUP * HASH] digests
    cdef uint8_t[GROUP * LEAF_BYTES] scratch
    cdef const uint8_t *digest
    cdef size_t i, count
    with nogil:
        while reader.at != reader.end:
            count = 0
            while count < GROUP and read_record(&reader, &group[count]):
                messages[count] = kith_message(group[count].data, group[count].length)
                count += 1
            kith_sha256_many(messages, count, digests)
            for i in range(count):
                digest = group[i].data if group[i].flags & ABSENT else &digests[i * HASH]
                write_leaf(&scratch[i * LEAF_BYTES], channel_id, seq + i, group[i].flags, digest)
                messages[i] = kith_message(&scratch[i * LEAF_BYTES], LEAF_BYTES)
            kith_sha256_many(messages, count, out)
            out += count * HASH
            seq += count
    return leaves


def hash_leaf(bytes channel, uint64_t seq, bint erasable, bytes digest):
    cdef uint8_t[LEAF_BYTES] leaf
    cdef uint8_t[HASH] out
    write_leaf(leaf, hash_of(channel), seq, ERASABLE if erasable else 0, hash_of(digest))
    hash_one(leaf, LEAF_BYTES, out)
    return copied(out, HASH)
