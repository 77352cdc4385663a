# The tables of one transaction: an LMDB file's rows, seen through the recent rows above them.
#
# LMDB checks nothing that it reads. In a checked table every read checks the row's CRC-32, so a
# damaged row is never served, sent, backed up or folded into another.

cdef enum:
    LONGEST_KEY = 511  # LMDB's limit
    CLEAR_ROWS = 2000

cdef bytes LAST_KEY = b"\xff" * LONGEST_KEY


cdef object lmdb_error(str name, str text):
    # Clients load the kernel too, and have no use for LMDB.
    import lmdb

    return getattr(lmdb, name)(text)


@cython.final
cdef class TableSpec:
    """What a table is, whatever the transaction. `store/database.py` explains the flags."""

    cdef readonly str name
    cdef readonly object db
    cdef readonly bint is_checked, is_recorded, is_guarded

    def __cinit__(self, str name, db, bint is_checked, bint is_recorded, bint is_guarded):
        self.name, self.db = name, db
        self.is_checked, self.is_recorded, self.is_guarded = is_checked, is_recorded, is_guarded


cdef class Transaction:
    """Tables by name. Writes go to `recent` if `is_small`, and otherwise to LMDB."""

    cdef readonly object raw
    cdef readonly Recent recent
    cdef readonly bint is_small
    cdef public bint has_written
    cdef readonly list changes  # what has gone to LMDB of the recorded tables, in order
    cdef dict specs
    cdef Py_ssize_t end  # how many of the recent versions it sees
    cdef bint is_on_base
    cdef object secure

    def __init__(self, raw, dict specs not None, Recent recent not None, bint is_small, secure):
        self.raw, self.specs, self.recent, self.secure = raw, specs, recent, secure
        self.is_small, self.changes, self.is_on_base = is_small, [], raw.id() == recent.base
        # Otherwise the file has moved on, or is about to, and holds the recent rows itself.
        self.end = PY_SSIZE_T_MAX if is_small else recent.committed if self.is_on_base else 0

    def close(self):
        """Of a reader. It keeps one of LMDB's few slots until `raw` is freed, and not only ended.

        So that must not wait for this object, which the frames of an exception may hold for long.
        """
        raw, self.raw = self.raw, None
        raw.abort()

    def __getitem__(self, str name):
        cdef TableSpec spec = <TableSpec?>self.specs[name]
        return new_table(self, spec, self.recent.layers[name], b"", False)

    def stored(self, str name):
        """The table with its rows as they are in the file. What is written to it is not recorded."""
        return new_table(self, <TableSpec?>self.specs[name], self.recent.layers[name], b"", True)

    cpdef make_durable(self):
        """Make sure that no power cut can take back anything that this reader sees."""
        if self.secure is not None and self.recent.synced < self.end:
            self.secure()

    def memo(self, tuple tables):
        """A dictionary for what is worked out from these tables alone.

        Every transaction that sees them as they are now gets the same one. A writer must ask again
        after it has changed them, unless what it keeps there stays true.
        """
        cdef Py_ssize_t touched = -1
        for name in tables:
            touched = max(touched, (<Layer>self.recent.layers[name]).touched)
        if not self.is_on_base or touched >= min(self.end, self.recent.committed):
            return {}
        held = self.recent.memos.get(tables)
        if held is None or held[0] != touched:
            held = self.recent.memos[tables] = touched, {}
        return held[1]

    def count(self, str name):
        cdef Table table = self.stored(name)
        cdef Version version
        table.guard()
        count = table.count_stored()
        for key in list(table.layer.newest) if self.end else ():
            version = self.recent.find(table.layer, key, self.end)
            if version is not None:
                count += (version.value is not None) - (self.raw.get(key, None, table.spec.db) is not None)
        return count

    def apply(self, changes):
        """Write rows as they are stored, in the form of `Recent.changes`."""
        cdef Table table
        for name, rows in changes:
            table = self.stored(name)
            kept = [row for row in rows if row[1] is not None]
            for key, value in rows if len(kept) < len(rows) else ():
                if value is None:
                    table.delete(key)
            if self.is_small:
                table.put_many(kept)
            else:
                self.raw.cursor(table.spec.db).putmulti(map(tuple, kept))
                table.note(kept)
            if table.spec.is_recorded and not self.is_small:
                self.changes.append((name, rows))

    def append_all(self, str name, rows):
        """For filling a new file: the rows are as they are stored, in order, and past all others."""
        self.has_written = True
        self.raw.cursor((<TableSpec?>self.specs[name]).db).putmulti(rows, append=True)

    def within(self, raw):
        """The same tables in a transaction of LMDB's that is nested in this one."""
        self.has_written = True
        return type(self)(raw, self.specs, self.recent, False, None)


cdef inline Table new_table(Transaction txn, TableSpec spec, Layer layer, bytes prefix, bint is_raw):
    cdef Table table = Table.__new__(Table)
    table.txn, table.spec, table.layer, table.prefix, table.is_raw = txn, spec, layer, prefix, is_raw
    return table


cdef inline bint starts_with(bytes key, bytes prefix) noexcept:
    cdef Py_ssize_t length = PyBytes_GET_SIZE(prefix)
    return PyBytes_GET_SIZE(key) >= length and not memcmp(PyBytes_AS_STRING(key), PyBytes_AS_STRING(prefix), length)


@cython.final
@cython.no_gc
cdef class Table:
    """The rows of one table whose keys start with a prefix, seen without that prefix."""

    cdef Transaction txn
    cdef TableSpec spec
    cdef Layer layer
    cdef bytes prefix
    cdef bint is_raw

    def __init__(self):
        raise TypeError("a table comes from a transaction")

    cdef inline int guard(self) except -1:
        if self.spec.is_guarded:
            self.txn.make_durable()
        return 0

    cdef inline bytes whole(self, bytes key):
        return self.prefix + key if PyBytes_GET_SIZE(self.prefix) or key is None else key

    cdef inline bytes plain(self, bytes key, bytes row):
        if self.is_raw or not self.spec.is_checked:
            return row
        cdef bytes value = without_checksum(key, row)
        if value is None:
            raise lmdb_error("CorruptedError", "a row does not match its checksum")
        return value

    cdef inline bytes storable(self, bytes key, bytes value):
        if value is None:
            raise TypeError("a row is bytes")
        return value if self.is_raw or not self.spec.is_checked else with_checksum(key, value)

    cdef object count_stored(self):
        if self.txn.is_on_base and self.layer.stored is not None:
            return self.layer.stored
        count = self.txn.raw.stat(self.spec.db)["entries"]
        if self.txn.is_on_base:
            self.layer.stored = count
        return count

    cdef inline bint may_have_stored(self) except -1:
        """Most tables that a step consults are empty, and LMDB need not be asked about those."""
        return not self.txn.is_on_base or self.count_stored()

    cdef bytes row(self, bytes key):
        cdef Version version = self.txn.recent.find(self.layer, key, self.txn.end)
        if version is not None:
            return version.value
        # LMDB refuses to look for an empty key, which an event may name.
        return self.txn.raw.get(key, None, self.spec.db) if key and self.may_have_stored() else None

    cdef int add(self, bytes key, bytes row) except -1:
        """Refuses at once what LMDB would refuse when it takes the recent rows in."""
        if not 0 < len(key) <= LONGEST_KEY:
            raise lmdb_error("BadValsizeError", "a key is empty or too long")
        return self.txn.recent.add(self.spec.name, self.layer, key, row)

    cdef int note(self, list rows) except -1:
        if rows:
            self.txn.has_written = True
            if self.spec.is_recorded and not self.is_raw:
                self.txn.changes.append((self.spec.name, rows))
        return 0

    def under(self, bytes prefix not None):
        return new_table(self.txn, self.spec, self.layer, self.prefix + prefix, self.is_raw)

    cpdef bytes get(self, bytes key):
        self.guard()
        key = self.whole(key)
        cdef bytes row = self.row(key)
        return None if row is None else self.plain(key, row)

    def check(self, rows):
        """Raise if any of these rows, as they are stored, is damaged."""
        for key, row in rows:
            self.plain(key, row)

    def number(self, bytes key not None):
        return int.from_bytes(self.get(key) or b"", "big")

    def get_many(self, keys):
        """Those that are there, in the order given."""
        cdef dict found = {}
        cdef bytes key, row
        cdef Py_ssize_t cut = len(self.prefix)
        if self.txn.end or not self.may_have_stored():
            for key in keys:
                if (row := self.get(key)) is not None:
                    found[key] = row
            return found
        for key, row in self.txn.raw.cursor(self.spec.db).getmulti([self.whole(key) for key in keys]):
            found[key[cut:]] = self.plain(key, row)
        return found

    def put(self, bytes key, bytes value):
        key = self.whole(key)
        value = self.storable(key, value)
        if self.txn.is_small:
            self.add(key, value)
        else:
            self.txn.raw.put(key, value, True, True, False, self.spec.db)
            self.note([(key, value)])

    def put_many(self, rows):
        """Quickest in key order."""
        cdef bytes key, value
        cdef list stored = []
        for key, value in rows:
            key = self.whole(key)
            if self.txn.is_small:
                self.add(key, self.storable(key, value))
            else:
                stored.append((key, self.storable(key, value)))
        if stored:
            self.txn.raw.cursor(self.spec.db).putmulti(stored)
            self.note(stored)

    cpdef bint delete(self, bytes key) except -1:
        """Returns whether it was there."""
        key = self.whole(key)
        if self.txn.is_small:
            if self.row(key) is None:
                return False
            self.add(key, None)
        elif self.txn.raw.delete(key, b"", self.spec.db):
            self.note([(key, None)])
        else:
            return False
        return True

    def take(self, bytes start not None):
        """Delete the rows whose keys start so, and return them."""
        cdef list rows = list(new_scan(self, self.prefix + start, None, True, False, len(self.prefix)))
        for key, _ in rows:
            self.delete(key)
        return rows

    def first(self, Py_ssize_t most, bytes after):
        """The rows that follow a key, under their whole keys."""
        return list(islice(new_scan(self, self.prefix, after, False, False, 0), most))

    def scan(self, bytes start=None, *, bint reverse=False):
        """Rows in key order from `start`, included. Do not write to the table meanwhile."""
        return new_scan(self, self.prefix, start, True, reverse, len(self.prefix))

    def after(self, bytes key, *, bint reverse=False):
        return new_scan(self, self.prefix, key, False, reverse, len(self.prefix))

    def last(self, bytes at_most=None):
        return next(new_scan(self, self.prefix, at_most, True, True, len(self.prefix)), None)

    def is_empty(self):
        """Whether the whole table surely has no row, whatever the prefix. This costs no search."""
        return not (self.layer.newest or self.count_stored())

    def keys(self):
        return [key for key, _ in self.scan()]

    def clear(self):
        while rows := list(islice(self.scan(), CLEAR_ROWS)):
            for key, _ in rows:
                self.delete(key)


cdef Scan new_scan(Table table, bytes prefix, bytes start, bint includes_start, bint reverse, Py_ssize_t cut):
    cdef Scan scan = Scan.__new__(Scan)
    table.guard()
    scan.table, scan.prefix, scan.reverse, scan.cut, scan.known = table, prefix, reverse, cut, -1
    scan.has_ended = not table.may_have_stored()
    scan.includes_edge = includes_start or start is None
    scan.edge = prefix + ((LAST_KEY if reverse else b"") if start is None else start)
    return scan


@cython.final
@cython.no_gc
cdef class Scan:
    """Merges a table's rows in LMDB with its recent ones, which hide those of the same keys."""

    cdef Table table
    cdef bytes prefix, edge  # the edge is the key that was given last, or else the start
    cdef bint reverse, includes_edge
    cdef Py_ssize_t cut
    cdef object onward  # LMDB's iterator, once it is begun
    cdef bytes key, row  # the next from that, if it has been read
    cdef bint has_ended
    cdef Py_ssize_t at, known  # the next recent key, and how many there were when it was found

    def __init__(self):
        raise TypeError("a scan comes from a table")

    def __iter__(self):
        return self

    cdef inline bint is_passed(self, bytes key) noexcept:
        cdef int order = compare(key, self.edge)
        return not self.includes_edge if order == 0 else (order > 0) == self.reverse

    cdef int read_stored(self) except -1:
        cdef bint is_first = self.onward is None
        if is_first:
            cursor = self.table.txn.raw.cursor(self.table.spec.db)
            edge = self.edge[:LONGEST_KEY]
            if cursor.set_range(edge) if edge else cursor.first():
                self.onward = cursor.iterprev() if self.reverse else cursor.iternext()
            else:
                self.onward = cursor.iterprev() if self.reverse and cursor.last() else iter(())
        pair = next(self.onward, None)
        if is_first and pair is not None and self.is_passed(pair[0]):
            pair = next(self.onward, None)
        if pair is None or not starts_with(pair[0], self.prefix):
            self.has_ended = True
        else:
            self.key, self.row = pair
        return 0

    cdef Version next_recent(self):
        cdef Layer layer = self.table.layer
        cdef Version version
        cdef list keys = layer.sorted_keys() if layer.unsorted else layer.keys
        if len(keys) != self.known:  # at first, or when a writer has added keys
            self.known = len(keys)
            self.at = count_below(keys, self.edge, self.includes_edge == self.reverse) - self.reverse
        while 0 <= self.at < self.known and starts_with(<bytes>keys[self.at], self.prefix):
            version = self.table.txn.recent.find(layer, <bytes>keys[self.at], self.table.txn.end)
            if version is not None:
                return version
            self.at += -1 if self.reverse else 1
        return None

    def __next__(self):
        cdef Version version
        cdef bytes key, row = None
        cdef int order
        while row is None:
            if self.key is None and not self.has_ended:
                self.read_stored()
            version = self.next_recent() if self.table.txn.end else None
            if version is None and self.key is None:
                raise StopIteration
            if version is None or self.key is None:
                order = 1 if version is None else -1
            else:
                order = compare(self.key, version.key) if self.reverse else compare(version.key, self.key)
            if order >= 0:
                key, row, self.key = self.key, self.row, None
            if order <= 0:
                key, row = version.key, version.value
                self.at += -1 if self.reverse else 1
            self.edge, self.includes_edge = key, False
        return key[self.cut :], self.table.plain(key, row)
