# Automerge's change format, as far as it can hold JSON and text.
#
# Automerge keeps ops and not changes, and writes a change again from its ops to check its hash. So a
# change in any other spelling is applied, and then ruins every saved copy of the document. Only the
# one spelling is read here: numbers in their shortest form, and runs as long as they can be.

cdef enum:
    CHANGE_OPS = 1 << 18
    LAST_ACTION = 4
    SET = 1

cdef enum:
    OBJECT_ACTOR, OBJECT_COUNTER, KEY_ACTOR, KEY_COUNTER, KEY_TEXT, INSERT, ACTION, VALUE_KIND, VALUES, EARLIER, EARLIER_ACTOR, EARLIER_COUNTER, COLUMNS

cdef enum:
    NUMBERS, DELTAS, TEXTS

cdef uint64_t[COLUMNS] SPECS = [0x01, 0x02, 0x11, 0x13, 0x15, 0x34, 0x42, 0x56, 0x57, 0x70, 0x71, 0x73]
cdef tuple START = (0, b"")

MAX_CHANGE_OPS = CHANGE_OPS


cdef inline int take_unsigned(Bytes *source, uint64_t *value) except -1:
    cdef int shift = 0
    cdef uint8_t byte = 128
    value[0] = 0
    while byte & 128:
        if source.at == source.end or shift > 63:
            raise ValueError("a number is cut short or too long")
        byte = source.at[0]
        source.at += 1
        value[0] |= <uint64_t>(byte & 127) << shift
        shift += 7
    if shift > 7 and not byte or shift > 63 and byte > 1:
        raise ValueError("a number is padded or too large")
    return 0


cdef inline int take_signed(Bytes *source, int64_t *value) except -1:
    cdef int shift = 0
    cdef uint8_t byte = 128, before = 0
    cdef uint64_t bits = 0
    while byte & 128:
        if source.at == source.end or shift > 63:
            raise ValueError("a number is cut short or too long")
        before, byte = byte, source.at[0]
        source.at += 1
        bits |= <uint64_t>(byte & 127) << shift
        shift += 7
    if shift > 7 and byte == (127 if before & 64 else 0) or shift > 63 and 0 < byte < 127:
        raise ValueError("a number is padded or too large")
    value[0] = <int64_t>(bits | (~<uint64_t>0 << shift if shift < 64 and byte & 64 else 0))
    return 0


cdef inline kith_message take_bytes(Bytes *source, uint64_t length) except *:
    if length > <uint64_t>(source.end - source.at):
        raise ValueError("a change is cut short")
    source.at += length
    return kith_message(source.at - length, length)


cdef inline kith_message take_counted(Bytes *source) except *:
    cdef uint64_t length
    take_unsigned(source, &length)
    return take_bytes(source, length)


cdef inline bytes bytes_from(kith_message part):
    return copied(part.data, part.length)


# Runs of nulls, runs of one value, and between them lists of single ones.
cdef struct Column:
    Bytes source
    int kind
    bint is_absent  # it is all nulls
    bint is_list, is_null, has_begun, has_value
    uint64_t left  # of the run
    kith_message spelled  # the last value
    kith_message text
    uint64_t number
    int64_t step


cdef inline Column column_of(Bytes source, int kind) noexcept:
    cdef Column column
    memset(&column, 0, sizeof(column))
    column.source, column.kind = source, kind
    column.is_absent = column.is_null = source.at == source.end
    return column


cdef int take_item(Column *c, bint follows_value) except -1:
    cdef const uint8_t *start = c.source.at
    if c.kind == NUMBERS:
        take_unsigned(&c.source, &c.number)
    elif c.kind == DELTAS:
        take_signed(&c.source, &c.step)
    else:
        c.text = take_counted(&c.source)
    cdef size_t length = c.source.at - start
    if follows_value and length == c.spelled.length and not memcmp(start, c.spelled.data, length):
        raise ValueError("a run is not as long as it can be")
    c.spelled, c.has_value = kith_message(start, length), True
    return 0


cdef int advance(Column *c) except -1:
    """To its next item. Returns whether that is not null."""
    cdef int64_t count
    cdef bint was_list = c.is_list, was_null = c.is_null, follows_value = c.has_begun and not was_null
    if c.is_absent:
        return False
    if not c.left:
        take_signed(&c.source, &count)
        c.is_list, c.is_null, c.has_begun = count < 0, count == 0, True
        c.left = -<uint64_t>count if c.is_list else count
        if c.is_null:
            take_unsigned(&c.source, &c.left)
        if count == 1 or not c.left or c.is_list and was_list or c.is_null and was_null:
            raise ValueError("a run is not as long as it can be")
        if not c.is_null:
            take_item(c, follows_value)
    elif c.is_list:
        take_item(c, True)
    c.left -= 1
    if c.kind == DELTAS and not c.is_null:
        c.number += <uint64_t>c.step
    return not c.is_null


cdef inline bint is_spent(Column *c) noexcept:
    return c.is_absent or c.has_value and not c.left and c.source.at == c.source.end


cdef object take_scalar(Bytes *values, uint64_t kind):
    cdef kith_message part = take_bytes(values, kind >> 4)
    cdef Bytes source = Bytes(part.data, part.data + part.length)
    cdef uint64_t whole
    cdef int64_t integer
    cdef double number
    kind &= 15
    if kind == 6:
        return text_of(part)
    if kind <= 2 and not part.length:
        return None if kind == 0 else kind == 2
    if kind == 3:
        take_unsigned(&source, &whole)
        if source.at == source.end:
            return whole
    elif kind == 4:
        take_signed(&source, &integer)
        if source.at == source.end:
            return integer
    elif kind == 5 and part.length == 8:
        number = PyFloat_Unpack8(<const char *>part.data, 1)
        if isfinite(number):
            return number
    raise ValueError("a value is not JSON, such as a counter, a date or bytes")


cdef int take_columns(Bytes source, Bytes *columns) except -1:
    cdef uint64_t count, spec, _
    cdef uint64_t[COLUMNS] lengths
    cdef int index = 0
    memset(lengths, 0, sizeof(lengths))
    take_unsigned(&source, &count)
    for _ in range(count):
        take_unsigned(&source, &spec)
        while index < COLUMNS and SPECS[index] != spec:
            index += 1
        if index == COLUMNS:
            raise ValueError("a change has marks, or columns that are unknown or out of order")
        take_unsigned(&source, &lengths[index])
        if not lengths[index]:
            raise ValueError("a change has an empty column")
        index += 1
    for index in range(COLUMNS):
        columns[index].at = take_bytes(&source, lengths[index]).data
        columns[index].end = source.at
    if source.at != source.end:
        raise ValueError("bytes follow a change")
    return 0


@cython.final
@cython.no_gc
cdef class Change:
    """All but its ops, which may be far larger than it is. Raises ValueError."""

    cdef readonly bytes raw, hash, actor
    cdef readonly tuple deps
    cdef readonly uint64_t seq, start, length
    cdef tuple others
    cdef size_t columns_at

    def __cinit__(self, bytes raw not None):
        cdef Bytes source = Bytes(bytes_of(raw), bytes_of(raw) + len(raw))
        cdef Bytes[COLUMNS] columns
        cdef uint64_t count, _
        cdef int64_t time
        cdef const uint8_t *front = take_bytes(&source, 9).data
        self.raw, self.hash = raw, copied(NULL, HASH)
        hash_one(front + 8, len(raw) - 8, bytes_of(self.hash))
        take_unsigned(&source, &count)
        if (
            memcmp(front, <const char *>b"\x85\x6f\x4a\x83", 4) or memcmp(front + 4, bytes_of(self.hash), 4)
            or front[8] != 1 or count != <uint64_t>(source.end - source.at)
        ):
            raise ValueError("that is not an Automerge change")
        take_unsigned(&source, &count)
        self.deps = untracked([bytes_from(take_bytes(&source, HASH)) for _ in range(count)])
        self.actor = actor_from(take_counted(&source))
        take_unsigned(&source, &self.seq)
        take_unsigned(&source, &self.start)
        take_signed(&source, &time)
        check_text(take_counted(&source))
        take_unsigned(&source, &count)
        self.others = untracked([actor_from(take_counted(&source)) for _ in range(count)])
        if not is_ascending(self.deps) or not is_ascending(self.others) or self.actor in self.others:
            raise ValueError("a change's dependencies or actors are out of order")
        if not 0 <= time < <int64_t>1 << 48:
            raise ValueError("a change's time is out of range")
        self.columns_at = source.at - front
        take_columns(source, columns)
        # There is a flag for each op, in runs that begin with those that are not set.
        while columns[INSERT].at != columns[INSERT].end:
            take_unsigned(&columns[INSERT], &count)
            if count > CHANGE_OPS - self.length:
                raise ValueError("a change has too many ops")
            self.length += count

    cdef tuple op_id(self, Column *actor, Column *counter, uint8_t *used):
        if actor.is_null or counter.is_null or actor.number > <uint64_t>len(self.others) or not 0 < counter.number < <uint64_t>1 << 32:
            raise ValueError("an op names no op")
        used[actor.number] = 1
        return counter.number, self.others[actor.number - 1] if actor.number else self.actor

    cpdef list operations(self):
        """Each as (object, key, insert, action, value, predecessors). Raises ValueError."""
        cdef Bytes[COLUMNS] parts
        cdef Column[COLUMNS] c
        cdef int index
        cdef uint64_t i, _, flags = 0, named = 0
        cdef bint insert = True
        cdef list operations = [], earlier
        cdef bytearray used = bytearray(len(self.others) + 1)
        cdef const uint8_t *raw = bytes_of(self.raw)
        take_columns(Bytes(raw + self.columns_at, raw + len(self.raw)), parts)
        for index in range(COLUMNS):
            c[index] = column_of(parts[index], TEXTS if index == KEY_TEXT else DELTAS if index in (KEY_COUNTER, EARLIER_COUNTER) else NUMBERS)
        for i in range(self.length):
            if not flags:
                take_unsigned(&parts[INSERT], &flags)
                insert = not insert
                if not flags and not i:
                    take_unsigned(&parts[INSERT], &flags)
                    insert = True
                if not flags:
                    raise ValueError("a run is empty")
            flags -= 1
            for index in range(INSERT):
                advance(&c[index])
            if not (advance(&c[ACTION]) and advance(&c[VALUE_KIND]) and advance(&c[EARLIER])):
                raise ValueError("an op is incomplete")
            if c[ACTION].number > LAST_ACTION or c[VALUE_KIND].number and c[ACTION].number != SET:
                raise ValueError("an op is of a kind that JSON has no use for")
            is_root = c[OBJECT_ACTOR].is_null and c[OBJECT_COUNTER].is_null
            where = START if is_root else self.op_id(&c[OBJECT_ACTOR], &c[OBJECT_COUNTER], used)
            if not c[KEY_TEXT].is_null:
                if not (c[KEY_ACTOR].is_null and c[KEY_COUNTER].is_null):
                    raise ValueError("an op has two keys")
                key = text_of(c[KEY_TEXT].text)
            elif c[KEY_ACTOR].is_null and not c[KEY_COUNTER].is_null and not c[KEY_COUNTER].number:
                key = START
            else:
                key = self.op_id(&c[KEY_ACTOR], &c[KEY_COUNTER], used)
            if c[EARLIER].number > 2 * CHANGE_OPS - named:
                raise ValueError("a change names too many ops")
            named += c[EARLIER].number
            earlier = []
            for _ in range(c[EARLIER].number):
                advance(&c[EARLIER_ACTOR])
                advance(&c[EARLIER_COUNTER])
                earlier.append(self.op_id(&c[EARLIER_ACTOR], &c[EARLIER_COUNTER], used))
            if not is_ascending(earlier):
                raise ValueError("an op's predecessors are out of order")
            value = take_scalar(&parts[VALUES], c[VALUE_KIND].number)
            operations.append((where, key, insert, c[ACTION].number, value, tuple(earlier)))
        for index in range(COLUMNS):
            if not (parts[index].at == parts[index].end if index in (INSERT, VALUES) else is_spent(&c[index])):
                raise ValueError("a column holds more than the ops use")
        if memchr(<uint8_t *>used + 1, 0, len(self.others)) != NULL:
            raise ValueError("a change lists an actor that it does not use")
        return operations


cdef bytes last_actor = b""


cdef bytes actor_from(kith_message name):
    """One object for a row of changes by one actor, which is then hashed only once."""
    global last_actor
    if not 0 < name.length <= 64:
        raise ValueError("an actor is empty or too long")
    if name.length != <size_t>len(last_actor) or memcmp(name.data, bytes_of(last_actor), name.length):
        last_actor = bytes_from(name)
    return last_actor


cdef inline tuple untracked(list items):
    """For what can be in no cycle, and is kept by the hundred thousand."""
    cdef tuple made = tuple(items)
    if items:
        PyObject_GC_UnTrack(<void *>made)
    return made


cdef bint is_ascending(items) except -1:
    cdef Py_ssize_t i
    for i in range(1, len(items)):
        if items[i - 1] >= items[i]:
            return False
    return True


def read_edit(bytes plaintext not None):
    """`[sent_at, [change, ...]]` as a time and Changes. Raises ValueError."""
    cdef Bytes source = Bytes(bytes_of(plaintext), bytes_of(plaintext) + len(plaintext))
    cdef uint64_t count, sent_at
    cdef kith_message raw
    cdef list changes = []
    if not (
        read_head(&source, ARRAY, &count) and count == 2
        and read_head(&source, UNSIGNED, &sent_at) and sent_at <= LAST_TIME
        and read_head(&source, ARRAY, &count) and count
    ):
        raise ValueError("an edit is malformed")
    while read_string(&source, BYTES, &raw):
        changes.append(Change.__new__(Change, bytes_from(raw)))
    if <uint64_t>len(changes) != count or source.at != source.end:
        raise ValueError("an edit is malformed")
    return sent_at, untracked(changes)
