# From some leaves and the subtrees between them, up to the root.
#
# The leaves and the largest complete subtrees that tile the gaps cover [0, size) exactly once.
# So at each level, a node that has a complete sibling finds it next to itself, and only the last
# node can be without one: it is a peak. Pairing a whole level at a time gives the hash function
# many independent messages. The root is the peaks hashed together from the right.
#
# Appending is the same climb: the old tree is the one gap, and its peaks tile it.

cdef struct Gaps:
    const uint8_t *positions  # of the leaves not yet passed
    size_t left
    uint64_t at, size
    int level  # the subtree last found
    uint64_t index

cdef struct Subtree:
    uint64_t index
    const uint8_t *hash


cdef inline int largest_subtree(uint64_t begin, uint64_t end) noexcept nogil:
    """The level of the largest complete subtree that starts at `begin` and ends by `end`."""
    cdef int level = 0
    while not begin >> level & 1 and begin + (<uint64_t>2 << level) <= end:
        level += 1
    return level


cdef inline uint64_t position_at(const uint8_t *positions, size_t i) noexcept nogil:
    cdef uint64_t position
    memcpy(&position, positions + 8 * i, 8)
    return position


cdef Gaps gaps_of(bytes positions, uint64_t size) except *:
    cdef Gaps gaps = Gaps(bytes_of(positions), len(positions) // 8, 0, size, 0, 0)
    cdef uint64_t least = 0, position
    cdef size_t i
    if not 0 < size < SIZE_LIMIT:
        raise ValueError("the size is out of range")
    for i in range(gaps.left):
        position = position_at(gaps.positions, i)
        if not least <= position < size:
            raise ValueError("a position is out of order or past the checkpoint")
        least = position + 1
    return gaps


cdef inline bint next_gap(Gaps *gaps) noexcept nogil:
    while gaps.left and position_at(gaps.positions, 0) == gaps.at:
        gaps.positions += 8
        gaps.left -= 1
        gaps.at += 1
    if gaps.at == gaps.size:
        return False
    cdef uint64_t end = position_at(gaps.positions, 0) if gaps.left else gaps.size
    gaps.level = largest_subtree(gaps.at, end)
    gaps.index = gaps.at >> gaps.level
    gaps.at += <uint64_t>1 << gaps.level
    return True


cdef size_t count_gaps(Gaps gaps, size_t *per_level) noexcept nogil:
    cdef size_t count = 0
    while next_gap(&gaps):
        count += 1
        if per_level != NULL:
            per_level[gaps.level] += 1
    return count


cdef struct Climb:
    Subtree *given  # the gap subtrees, by level
    size_t[LEVELS + 1] given_from
    Subtree *nodes  # every node, by level
    size_t[LEVELS + 1] nodes_from
    Subtree *rising  # the nodes computed from the level below
    uint8_t *hashes  # what they point into
    uint8_t[HASH] root


cdef void sort_gaps(Climb *c, Gaps gaps, const uint8_t *hashes, size_t *per_level) noexcept nogil:
    cdef size_t[LEVELS] free_from
    cdef int level
    c.given_from[0] = 0
    for level in range(LEVELS):
        free_from[level] = c.given_from[level]
        c.given_from[level + 1] = c.given_from[level] + per_level[level]
    while next_gap(&gaps):
        c.given[free_from[gaps.level]] = Subtree(gaps.index, hashes)
        free_from[gaps.level] += 1
        hashes += HASH


cdef size_t fill_level(Climb *c, int level, size_t rising) noexcept nogil:
    """Interleave the computed and the given nodes of a level. Returns how many there are."""
    cdef size_t r = 0, g = c.given_from[level], last = c.given_from[level + 1]
    cdef size_t out = c.nodes_from[level]
    while r < rising or g < last:
        if g == last or (r < rising and c.rising[r].index < c.given[g].index):
            c.nodes[out] = c.rising[r]
            r += 1
        else:
            c.nodes[out] = c.given[g]
            g += 1
        out += 1
    c.nodes_from[level + 1] = out
    return out - c.nodes_from[level]


cdef void climb_levels(Climb *c, size_t rising) noexcept nogil:
    cdef kith_message[GROUP] messages
    cdef uint8_t[GROUP * NODE_BYTES] scratch
    cdef uint8_t *out = c.hashes
    cdef Subtree *pair
    cdef size_t i, count, done, group
    cdef bint rooted = False
    cdef int level
    c.nodes_from[0] = 0
    for level in range(LEVELS):
        count = fill_level(c, level, rising)
        pair = c.nodes + c.nodes_from[level]
        rising, done = count // 2, 0
        while done < rising:
            group = min(<size_t>GROUP, rising - done)
            for i in range(group):
                write_node(&scratch[i * NODE_BYTES], pair[0].hash, pair[1].hash)
                messages[i] = kith_message(&scratch[i * NODE_BYTES], NODE_BYTES)
                c.rising[done + i] = Subtree(pair[0].index >> 1, out + i * HASH)
                pair += 2
            kith_sha256_many(messages, group, out)
            out += group * HASH
            done += group
        if count % 2:
            if rooted:
                hash_pair(pair.hash, c.root, c.root)
            else:
                memcpy(c.root, pair.hash, HASH)
            rooted = True


cdef dict tiles_of(Climb *c, const uint8_t *log):
    cdef dict tiles = {}
    cdef size_t[BAND] at
    cdef Tile tile
    cdef Subtree *node
    cdef uint64_t number
    cdef int band, row, level
    for band in range(BANDS):
        for row in range(BAND):
            at[row] = c.nodes_from[band * BAND + row]
        while True:
            number = SIZE_LIMIT
            for row in range(BAND):
                level = band * BAND + row
                if at[row] < c.nodes_from[level + 1]:
                    number = min(number, tile_of(level, c.nodes[at[row]].index))
            if number == SIZE_LIMIT:
                break
            tile.known = 0
            for row in range(BAND):
                level = band * BAND + row
                while at[row] < c.nodes_from[level + 1]:
                    node = &c.nodes[at[row]]
                    if tile_of(level, node.index) != number:
                        break
                    set_slot(&tile, slot_of(level, node.index), node.hash)
                    at[row] += 1
            tiles[tile_key(log, band, number)] = write_tile(&tile)
    return tiles


def climb(bytes log, bytes positions, bytes leaves, bytes gap_hashes, uint64_t size):
    """The root that the leaves and gap hashes lead to, and the tiles of every node on the way."""
    return climbed(hash_of(log), positions, leaves, gap_hashes, size)


def climb_to_root(bytes positions, bytes leaves, bytes gap_hashes, uint64_t size):
    """Like `climb`, for a caller that stores nothing."""
    return climbed(NULL, positions, leaves, gap_hashes, size)[0]


cdef tuple climbed(
    const uint8_t *log, bytes positions, bytes leaves, bytes gap_hashes, uint64_t size
):
    cdef Gaps gaps = gaps_of(positions, size)
    cdef const uint8_t *leaf = bytes_of(leaves)
    cdef const uint8_t *given = bytes_of(gap_hashes)
    cdef size_t[LEVELS] per_level
    cdef size_t i, gap_count, count = gaps.left
    cdef Climb c
    memset(per_level, 0, sizeof(per_level))
    memset(&c, 0, sizeof(c))
    with nogil:
        gap_count = count_gaps(gaps, per_level)
    if <size_t>len(leaves) != count * HASH or <size_t>len(gap_hashes) != gap_count * HASH:
        raise ValueError("the proof has the wrong length")
    try:
        # A binary forest has fewer inner nodes than it has leaves and given subtrees.
        c.given = <Subtree *>allocate(gap_count * sizeof(Subtree))
        c.nodes = <Subtree *>allocate(2 * (count + gap_count) * sizeof(Subtree))
        c.rising = <Subtree *>allocate((count + gap_count) * sizeof(Subtree))
        c.hashes = <uint8_t *>allocate((count + gap_count) * HASH)
        with nogil:
            sort_gaps(&c, gaps, given, per_level)
            for i in range(count):
                c.rising[i] = Subtree(position_at(gaps.positions, i), leaf + i * HASH)
            climb_levels(&c, count)
        return copied(c.root, HASH), tiles_of(&c, log) if log != NULL else None
    finally:
        free(c.given)
        free(c.nodes)
        free(c.rising)
        free(c.hashes)
