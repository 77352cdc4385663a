# A view's rows while it is folded, what a program's `apply` sees of them, their index entries, and
# their undo rows.
#
# Between events a row is kept as bytes, so that no two rows and no two events share an object,
# and an event that raises leaves nothing behind.

from time import perf_counter

from libc.math cimport INFINITY

cdef extern from "Python.h":
    double PyFloat_Unpack2(const char *, int little_endian)
    double PyFloat_Unpack4(const char *, int little_endian)

cdef enum:
    VIEW_KEY_BYTES = 16 << 10
    # Each item of a list gets an entry with the whole key, which a peer could multiply without end.
    INDEX_BYTES = 256 << 10
    # No item's entry is longer than the row's key and this much, for each of the item's own bytes.
    ENTRY_GROWTH = 12
    ENGINES_KEYS = 0xFE  # first bytes from this one up
    SORTED_VALUES = 4096
    BLOCK = 16
    LEAST_FOR_DELTA = 8 * BLOCK

cdef bytes ROW_MARK = b"k"
cdef object NO_VALUE = object()


cdef class ShortRows:
    """The rows of a table. A subclass stores those whose keys are longer than `chunk`."""

    cdef readonly Table _table
    cdef readonly Py_ssize_t _chunk

    def __init__(self, Table table not None, Py_ssize_t chunk):
        self._table, self._chunk = table, chunk

    cpdef bytes get(self, bytes key):
        return self._table.get(key) if len(key) <= self._chunk else self._get_long(key)

    def write(self, dict changes not None):
        """None deletes."""
        cdef bytes key
        cdef list plain = []
        for key in sorted(changes):  # so that LMDB's cursor seldom leaves its page
            value = changes[key]
            if len(key) > self._chunk:
                self._set_long(key, value)
            elif value is None:
                self._table.delete(key)
            else:
                plain.append((key, value))
        self._table.put_many(plain)


cdef class PendingRows:
    """A view's rows, with the writes of one stretch of events held back."""

    cdef readonly ShortRows rows
    cdef readonly dict staged  # by the current event
    cdef readonly dict written  # by those before it
    cdef readonly dict found  # the stored rows that have been read
    cdef readonly dict failures
    cdef readonly object timeline, spend
    cdef readonly Py_ssize_t longest_key
    cdef public double deadline

    def __init__(self, ShortRows rows not None, timeline, Py_ssize_t longest_key, spend):
        self.rows, self.timeline, self.longest_key, self.spend = rows, timeline, longest_key, spend
        self.staged, self.written, self.found, self.failures = {}, {}, {}, {}
        self.deadline = INFINITY

    cdef object settled(self, bytes key):
        """As the events before the current one left it."""
        row = self.written.get(key, NO_VALUE)
        if row is NO_VALUE:
            row = self.found.get(key, NO_VALUE)
            if row is NO_VALUE:
                is_usable = len(key) and bytes_of(key)[0] < ENGINES_KEYS
                row = self.found[key] = self.rows.get(key) if is_usable else None
        return row

    def get(self, bytes key not None):
        row = self.staged.get(key, NO_VALUE)
        return self.settled(key) if row is NO_VALUE else row

    cpdef dict before(self):
        """The stored values of at least the written keys."""
        for key in self.written:
            if key not in self.found:
                self.found[key] = self.rows.get(key)
        return self.found

    def changes(self):
        """The written rows, less those that are known to be stored so."""
        return {key: row for key, row in self.written.items() if self.found.get(key, NO_VALUE) != row}


cdef object value_at(Bytes *source):
    """The next JSON value, of bytes that have been checked before."""
    cdef uint64_t count, _
    cdef kith_message found
    cdef dict fields
    cdef list items
    if read_string(source, TEXT, &found):
        return text_of(found)
    if read_head(source, UNSIGNED, &count):
        return count
    if read_head(source, MAP, &count):
        fields = {}
        for _ in range(count):
            name = value_at(source)
            fields[name] = value_at(source)
        return fields
    if read_head(source, ARRAY, &count):
        items = []
        for _ in range(count):
            items.append(value_at(source))
        return items
    if read_head(source, NEGATIVE, &count):
        return -1 - <object>count
    if read_head(source, TAG, &count) and read_string(source, BYTES, &found):
        size = int.from_bytes(copied(found.data, found.length))
        return size if count == 2 else -1 - size
    if source.at == source.end:
        raise ValueError("a value is cut short")
    cdef uint8_t first = source.at[0]
    cdef const char *number = <const char *>source.at + 1
    read_simple(source)
    if first <= NULL_:
        return None if first == NULL_ else first == TRUE
    if first == DOUBLE:
        return PyFloat_Unpack8(number, 0)
    return PyFloat_Unpack4(number, 0) if first == DOUBLE - 1 else PyFloat_Unpack2(number, 0)


cpdef object row_value(bytes row):
    cdef Bytes source = Bytes(bytes_of(row), bytes_of(row) + len(row))
    return value_at(&source)


cpdef object field_of(object value, str path):
    """What `a.b` names in the value, or None."""
    if path == "$value":
        return value
    if not isinstance(value, dict):
        return None
    found = (<dict>value).get(path, NO_VALUE)
    if found is not NO_VALUE:
        return found
    head, dot, rest = path.partition(".")
    return field_of((<dict>value).get(head), rest) if dot else None


cpdef object key_text(object value):
    """The key that a field's value stands for, or None if it is not text, a number or a boolean."""
    cdef object kind = type(value)
    if kind is str:
        return value
    if kind is bool:
        return "true" if value else "false"
    if kind is float and value.is_integer():
        return repr(int(value))  # 12.0 and 12 are one number in JSON
    return repr(value) if kind is int or kind is float else None


@cython.final
cdef class Indexes:
    """The indexes of one projection. `sortable` gives a scalar as bytes that sort as it does."""

    cdef list paths, starts
    cdef object sortable
    cdef dict known  # most indexed fields have few values

    def __init__(self, paths, starts, sortable):
        self.paths, self.starts, self.sortable, self.known = list(paths), list(starts), sortable, {}

    cdef bytes sorted_as(self, item):
        if not (type(item) is int or type(item) is str and len(<str>item) <= LABEL_CHARACTERS):
            return self.sortable(item)
        found = self.known.get(item)
        if found is None:
            if len(self.known) >= SORTED_VALUES:
                self.known.clear()
            found = self.known[item] = self.sortable(item)
        return found

    cpdef list entries(self, bytes key, value):
        """One for each scalar that an indexed field is or lists. Null is not indexed."""
        cdef list entries = []
        cdef size_t size = 0
        cdef Py_ssize_t number
        cdef bytes entry
        for number in range(len(self.paths)):
            found = field_of(value, self.paths[number])
            for item in found if isinstance(found, (list, tuple)) else (found,):
                if isinstance(item, (str, int, float)):
                    entry = b"".join((self.starts[number], self.sorted_as(item), key))
                    entries.append(entry)
                    size += len(entry)
                    if size > INDEX_BYTES:
                        raise ValueError(f"a row's index entries are past {<object>INDEX_BYTES:,} bytes")
        return entries

    def changes(self, PendingRows view not None):
        """The entries that go and come with the written rows, and how many more rows there are."""
        cdef dict changes = {}, before = view.before()
        cdef Py_ssize_t grown = 0
        cdef bytes stored, key
        cdef list gone, come
        for stored, row in view.written.items():
            if bytes_of(stored)[0] != bytes_of(ROW_MARK)[0]:
                continue
            old = before[stored]
            grown += (old is None) - (row is None)
            if not self.paths or old == row:
                continue
            key = stored[1:]
            gone = [] if old is None else self.entries(key, row_value(old))
            come = [] if row is None else self.entries(key, row_value(row))
            if gone != come:
                for entry in gone:
                    changes[entry] = None
                length = bytes_of_length(len(key))
                for entry in come:
                    changes[entry] = length
        return changes, grown


cdef inline bytes bytes_of_length(size_t length):
    cdef uint8_t[2] pair = [<uint8_t>(length >> 8), <uint8_t>length]
    return copied(pair, 2)


cdef class SeenEvent:
    """An event whose fields are made when they are first asked for."""

    cdef readonly object _stored
    cdef readonly object stream, author, type
    cdef object _id, _body, _sent_at

    def __init__(self, id, stream, author, type, body, sent_at):
        self._id, self._body, self._sent_at = id, body, sent_at
        self.stream, self.author, self.type = stream, author, type

    @classmethod
    def _of(cls, stored):
        return seen_event(cls, stored)

    @property
    def id(self):
        return self._id if self._stored is None else self._stored.id.hex()

    @property
    def sent_at(self):
        return self._sent_at if self._stored is None else self._stored.time

    @property
    def body(self):
        return self.decoded()

    cdef object decoded(self):
        cdef bytes content
        cdef Bytes source
        cdef kith_message nonce
        cdef uint64_t count
        if self._body is NO_VALUE:
            content = self._stored.content
            source = Bytes(bytes_of(content), bytes_of(content) + len(content))
            if not (read_head(&source, ARRAY, &count) and read_string(&source, BYTES, &nonce)):
                raise ValueError("a content is malformed")
            self._body = value_at(&source)
        return self._body


cdef SeenEvent seen_event(kind, stored):
    cdef SeenEvent seen = <SeenEvent?>SeenEvent.__new__(kind)
    seen._stored, seen._body = stored, NO_VALUE
    seen.stream, seen.author, seen.type = stored.stream, stored.author, stored.type
    return seen


cdef bytes stored_key(object key):
    cdef Py_ssize_t length
    if not isinstance(key, str):
        raise TypeError(f"a view's keys are text, not {type(key).__name__}")
    cdef const char *text = PyUnicode_AsUTF8AndSize(key, &length)
    cdef bytes stored = copied(NULL, 1 + length)
    bytes_of(stored)[0] = bytes_of(ROW_MARK)[0]
    memcpy(bytes_of(stored) + 1, text, length)
    return stored


class OutsidePartition(Exception):
    """Raised when `apply` reaches past the keys of its event's partition."""


cdef class RowMapping:
    """The rows of a store's view, as text and JSON values. With `field`, of one partition at a time."""

    cdef readonly PendingRows _view
    cdef readonly Indexes _indexes
    # By stored key, what the current event has been handed or has set; and what it has deleted.
    cdef readonly dict _touched
    cdef readonly set _deleted
    cdef object breach
    cdef str field, partition
    cdef Buffer out

    def __init__(self, PendingRows view not None, Indexes indexes not None, field):
        self._view, self._indexes, self.field = view, indexes, field
        self._touched, self._deleted, self.out = {}, set(), Buffer.__new__(Buffer)

    def _row(self, bytes stored not None):
        """As the events before this one left it."""
        return self._view.settled(stored)

    cdef bytes allowed(self, key):
        cdef bytes stored = stored_key(key)
        if self.field is not None and not (
            self.partition is not None
            and (<str>key).startswith(self.partition)
            and (len(<str>key) == len(self.partition) or (<str>key)[len(self.partition)] == "/")
        ):
            self._check_whole(f"touch the key {key[:40]!r}")
        return stored

    cpdef _check_whole(self, str deed):
        """A breach fails the event even if `apply` catches the error."""
        if self.field is None:
            return
        if self.partition is None:
            why = f"it has no text or number in {self.field!r}, which is the partition"
        else:
            why = f"its partition is only {self.partition[:40]!r} and the keys under that and a slash"
        self.breach = OutsidePartition(f"this event cannot {deed}: {why}")
        raise self.breach

    cdef object lookup(self, bytes stored):
        value = self._touched.get(stored, NO_VALUE)
        if value is NO_VALUE and not (self._deleted and stored in self._deleted):
            row = self._view.settled(stored)
            if row is not None:
                value = self._touched[stored] = row_value(row)
        return value

    cdef int assign(self, bytes stored, value) except -1:
        if len(stored) > VIEW_KEY_BYTES + 1:
            raise ValueError(f"a view's key is at most {<object>VIEW_KEY_BYTES:,} bytes")
        self._touched[stored] = value
        if self._deleted:
            self._deleted.discard(stored)
        return 0

    def __getitem__(self, key):
        value = self.lookup(self.allowed(key))
        if value is NO_VALUE:
            raise KeyError(key)
        return value

    def __setitem__(self, key, value):
        self.assign(self.allowed(key), value)

    def __delitem__(self, key):
        cdef bytes stored = self.allowed(key)
        if self.lookup(stored) is NO_VALUE:
            raise KeyError(key)
        del self._touched[stored]
        self._deleted.add(stored)

    def __contains__(self, key):
        cdef bytes stored = self.allowed(key)
        if stored in self._touched:
            return True
        return stored not in self._deleted and self._view.settled(stored) is not None

    def get(self, key, default=None):
        value = self.lookup(self.allowed(key))
        return default if value is NO_VALUE else value

    def setdefault(self, key, default=None):
        cdef bytes stored = self.allowed(key)
        value = self.lookup(stored)
        if value is not NO_VALUE:
            return value
        self.assign(stored, default)
        return default

    cdef int finish(self, refuse) except -1:
        """Write what the event has changed: all of it, or nothing if a value cannot be stored."""
        cdef bytes stored, row
        cdef size_t indexes = len(self._indexes.paths)
        if self.breach is not None:
            raise self.breach
        for stored, value in self._touched.items():
            self.out.length = 0
            try:
                write_value(self.out, value, NESTING, -1)
            except NotJson:
                refuse(value, f"the value of {stored[1:].decode()[:40]!r}")
                raise
            row = self._view.staged[stored] = self.out.take()
            if indexes * len(row) * (len(stored) + ENTRY_GROWTH) > INDEX_BYTES:
                self._indexes.entries(stored[1:], value)
        if self._deleted:
            self._view.written.update(dict.fromkeys(self._deleted))
        self._view.written.update(self._view.staged)
        return 0

    def _fold(self, events, kind, apply, refuse):
        """Apply events until the view's deadline has passed. Returns how many, at least one."""
        cdef Py_ssize_t count = 0
        cdef SeenEvent seen
        for stored in events:
            count += 1
            if stored.erased:
                continue
            seen = seen_event(kind, stored)
            try:
                if self.field is not None:
                    self.partition = key_text(field_of(seen.decoded(), self.field))
                apply(seen, self)
                self.finish(refuse)
            except BaseException as error:
                self._view.fail(stored, error)
            self.breach = None
            self._touched.clear()
            self._view.staged.clear()
            if self._deleted:
                self._deleted.clear()
            if count < len(events) and <double>perf_counter() > self._view.deadline:
                break
        return count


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


def work_in(events):
    """A small event is one unit of work, and each kilobyte is another."""
    cdef Py_ssize_t size = 0
    for event in events:
        size += len(event.content)
    return len(events) + (size >> 10)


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
