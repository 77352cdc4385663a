# What a program's `apply` sees: an event, and a view as text and JSON values.
#
# Between events a row is kept as bytes, so that no two rows and no two events share an object,
# and an event that raises leaves nothing behind.

from time import perf_counter

cdef enum:
    VIEW_KEY_BYTES = 16 << 10
    # No item's index entry is longer than the row's key and this much, for each of its own bytes.
    ENTRY_GROWTH = 12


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
        if self._body is NO_VALUE:
            self._body = body_in(self._stored.content)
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
            why = f"its partition has only {self.partition[:40]!r} and keys that begin with {self.partition[:40] + '/'!r}"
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
