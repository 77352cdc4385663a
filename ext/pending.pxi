# The stored rows of a view, and the writes that are held back while a stretch of events is folded.

from libc.math cimport INFINITY

cdef enum:
    ENGINES_KEYS = 0xFE  # first bytes from this one up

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


def work_in(events):
    """A small event is one unit of work, and each kilobyte is another."""
    cdef Py_ssize_t size = 0
    for event in events:
        size += len(event.content)
    return len(events) + (size >> 10)
