# The known nodes of a tree, stored four levels to a tile.
#
# Node (level, index) is the hash of the leaves [index << level, (index + 1) << level). Band b
# holds the levels 4b to 4b + 3, and its tile t the nodes above indexes 16t to 16t + 15 of the
# band's lowest level. Slots are numbered as in a heap: 16 to 31 are the bottom row, and the
# children of slot s are 2s and 2s + 1. Slot 1 would be a bottom node of the band above.
#
#     key  = log, band (1 byte), t (8 bytes)
#     tile = bitmap of slots (4 bytes), their hashes in slot order
#
# A node whose children are both known is left out. A full tile is thus its 16 bottom hashes,
# while the holder of a sparse channel stores the few nodes that its proofs need.

cdef enum:
    BAND = 4
    BANDS = 12  # LEVELS over BAND
    BOTTOM = 1 << BAND
    SLOTS = 2 * BOTTOM
    NODE_BYTES = 1 + 2 * HASH
    TOGETHER = 16  # the most hashes that a processor makes at once

cdef uint32_t FULL = 0xFFFF_0000  # the bottom slots, and no others

cdef struct Tile:
    uint32_t known
    uint8_t[SLOTS][HASH] hashes


class Disagreement(Exception):
    """Two hashes for one node. The arguments are its level and index."""


cdef inline void write_node(uint8_t *out, const uint8_t *left, const uint8_t *right) noexcept nogil:
    out[0] = 1  # RFC 6962's mark of an inner node
    memcpy(out + 1, left, HASH)
    memcpy(out + 1 + HASH, right, HASH)


cdef inline void hash_pair(const uint8_t *left, const uint8_t *right, uint8_t *out) noexcept nogil:
    cdef uint8_t[NODE_BYTES] node
    write_node(node, left, right)
    hash_one(node, NODE_BYTES, out)


def hash_children(bytes left, bytes right):
    cdef uint8_t[HASH] out
    hash_pair(hash_of(left), hash_of(right), out)
    return copied(out, HASH)


cdef inline int slot_of(int level, uint64_t index) noexcept nogil:
    cdef int width = BOTTOM >> (level % BAND)
    return width + <int>(index & (width - 1))


cdef inline uint64_t tile_of(int level, uint64_t index) noexcept nogil:
    return index >> (BAND - level % BAND)


cdef bytes tile_key(const uint8_t *log, int band, uint64_t number):
    cdef uint8_t[HASH + 9] key
    memcpy(key, log, HASH)
    key[HASH] = band
    put_uint64(&key[HASH + 1], number)
    return copied(key, HASH + 9)


cdef inline bint knows(const Tile *tile, int slot) noexcept nogil:
    return tile.known >> slot & 1


cdef inline void set_slot(Tile *tile, int slot, const uint8_t *value) noexcept nogil:
    memcpy(tile.hashes[slot], value, HASH)
    tile.known |= <uint32_t>1 << slot


cdef int read_tile(bytes stored, Tile *tile) except -1:
    cdef const uint8_t *data = bytes_of(stored)
    cdef size_t at = 4, length = len(stored)
    cdef int slot
    tile.known = 0
    for slot in range(2, SLOTS if length >= 4 else 0):
        if data[3 - slot // 8] >> (slot % 8) & 1:
            if at + HASH <= length:
                set_slot(tile, slot, data + at)
            at += HASH
    if at != length:
        raise ValueError("a tile is malformed")
    return 0


cdef bytes write_tile(const Tile *tile):
    cdef uint8_t[4 + SLOTS * HASH] out
    cdef size_t at = 4
    cdef int slot
    memset(out, 0, 4)
    for slot in range(2, SLOTS):
        if slot < BOTTOM and knows(tile, 2 * slot) and knows(tile, 2 * slot + 1):
            continue
        if knows(tile, slot):
            out[3 - slot // 8] |= 1 << (slot % 8)
            memcpy(&out[at], tile.hashes[slot], HASH)
            at += HASH
    return copied(out, at)


cdef bint derive(Tile *tile, int slot) noexcept nogil:
    """Whether the slot is known, after computing it from those below if need be."""
    if not knows(tile, slot) and slot < BOTTOM:
        if derive(tile, 2 * slot) and derive(tile, 2 * slot + 1):
            hash_pair(tile.hashes[2 * slot], tile.hashes[2 * slot + 1], tile.hashes[slot])
            tile.known |= <uint32_t>1 << slot
    return knows(tile, slot)


def merge_tiles(bytes key, bytes stored, bytes offered):
    """The tile that knows what either does. Raises at the lowest node on which they differ."""
    cdef Tile ours, theirs
    cdef int row, slot, width
    read_tile(stored, &ours)
    read_tile(offered, &theirs)
    for row in range(BAND):
        width = BOTTOM >> row
        for slot in range(width, 2 * width):
            if not derive(&ours, slot):
                if derive(&theirs, slot):
                    set_slot(&ours, slot, theirs.hashes[slot])
            elif derive(&theirs, slot) and memcmp(ours.hashes[slot], theirs.hashes[slot], HASH):
                number = int.from_bytes(key[HASH + 1 :], "big")
                raise Disagreement(key[HASH] * BAND + row, number * width + slot - width)
    return write_tile(&ours)


cdef struct Wanted:
    # Nodes of one row of their tiles, which are hashed together from the bottom nodes below them.
    size_t count
    (uint8_t *)[TOGETHER] places
    uint8_t[8 * TOGETHER][HASH] below  # eight lie below a node of the top row


cdef void hash_wanted(Wanted *wanted, int row) noexcept nogil:
    cdef uint8_t[4 * TOGETHER][NODE_BYTES] nodes
    cdef kith_message[4 * TOGETHER] messages
    cdef size_t i, pairs = wanted.count << row
    while pairs > wanted.count:
        pairs //= 2
        for i in range(pairs):
            write_node(nodes[i], wanted.below[2 * i], wanted.below[2 * i + 1])
            messages[i] = kith_message(&nodes[i][0], NODE_BYTES)
        kith_sha256_many(messages, pairs, <uint8_t *>wanted.below)
    for i in range(wanted.count):
        memcpy(wanted.places[i], wanted.below[i], HASH)
    wanted.count = 0


cdef inline void want(Wanted *wanted, int row, const uint8_t *below, uint8_t *place) noexcept nogil:
    memcpy(<uint8_t *>wanted.below + HASH * (wanted.count << row), below, HASH << row)
    wanted.places[wanted.count] = place
    wanted.count += 1
    if wanted.count == TOGETHER:
        hash_wanted(wanted, row)


@cython.final
cdef class Nodes:
    """Reads one log's nodes through `lookup`, which gives a key's tile or None."""

    cdef bytes log
    cdef object lookup
    # Proofs are read from left to right, so the last tile of each band is all the cache needed.
    cdef Tile[BANDS] tiles
    cdef uint64_t[BANDS] loaded  # the tile's number plus one

    def __cinit__(self, bytes log not None, lookup):
        self.log, self.lookup = log, lookup

    cdef Tile *tile_at(self, int level, uint64_t index) except NULL:
        if not 0 <= level < LEVELS or index >= SIZE_LIMIT:
            raise KeyError((level, index))
        cdef int band = level // BAND
        cdef uint64_t number = tile_of(level, index)
        cdef Tile *tile = &self.tiles[band]
        if self.loaded[band] != number + 1:
            self.loaded[band] = tile.known = 0
            stored = self.lookup(tile_key(hash_of(self.log), band, number))
            if stored is not None:
                read_tile(stored, tile)
            self.loaded[band] = number + 1
        return tile

    cdef const uint8_t *find(self, int level, uint64_t index) except NULL:
        cdef Tile *tile = self.tile_at(level, index)
        cdef int slot = slot_of(level, index)
        if not derive(tile, slot):
            raise KeyError((level, index))
        return tile.hashes[slot]

    def node(self, int level, uint64_t index):
        return copied(self.find(level, index), HASH)

    def leaves(self, bytes positions):
        """The leaf hashes at these positions, joined."""
        cdef const uint8_t *wanted = bytes_of(positions)
        cdef size_t i, count = len(positions) // 8
        cdef bytes leaves = copied(NULL, count * HASH)
        cdef uint8_t *out = bytes_of(leaves)
        for i in range(count):
            memcpy(out + i * HASH, self.find(0, position_at(wanted, i)), HASH)
        return leaves

    def root(self, uint64_t begin, uint64_t end):
        """The RFC 6962 hash of the leaves [begin, end)."""
        cdef uint8_t[2 * LEVELS][HASH] parts
        cdef int level, count = 0
        if not begin < end < SIZE_LIMIT:
            raise ValueError("the range is empty or too long")
        while begin < end:
            level = largest_subtree(begin, end)
            memcpy(parts[count], self.find(level, begin >> level), HASH)
            count += 1
            begin += <uint64_t>1 << level
        for count in range(count - 1, 0, -1):
            hash_pair(parts[count - 1], parts[count], parts[count - 1])
        return copied(parts[0], HASH)

    def gap_hashes(self, bytes positions, uint64_t size):
        """The proof that `climb` checks: the subtrees that tile the gaps, from left to right."""
        cdef Gaps gaps = gaps_of(positions, size)
        cdef bytes hashes = copied(NULL, count_gaps(gaps, NULL) * HASH)
        cdef uint8_t *out = bytes_of(hashes)
        cdef Wanted[BAND] rows
        cdef Tile *tile
        cdef int row, first
        for row in range(BAND):
            rows[row].count = 0
        while next_gap(&gaps):
            tile, row = self.tile_at(gaps.level, gaps.index), gaps.level % BAND
            if tile.known == FULL:
                first = slot_of(gaps.level, gaps.index) << row
                want(&rows[row], row, <uint8_t *>tile.hashes + HASH * first, out)
            else:
                memcpy(out, self.find(gaps.level, gaps.index), HASH)
            out += HASH
        for row in range(BAND):
            hash_wanted(&rows[row], row)
        return hashes
