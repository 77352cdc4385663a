# The rows that small commits have written since an LMDB file last took them in.
#
# Every write is a version at the end of one list. A reader notes how long the list was at the last
# commit and ignores the rest, so it keeps its snapshot while a writer on another thread goes on.
# Taking a transaction back shortens the list.

cdef enum:
    # Up to this many new keys are put in order one at a time. More are quicker to sort all at once.
    FEW_KEYS = 32
    # What a row costs in memory and in LMDB, beside its own bytes.
    ROW_OVERHEAD = 16


@cython.final
@cython.no_gc
cdef class Version:
    cdef str table
    cdef bytes key
    cdef bytes value  # None if the row was deleted
    cdef Py_ssize_t index, before  # in the list: its own, and that of the key's last version or -1
    cdef bint is_replaced


@cython.final
@cython.no_gc
cdef class Layer:
    """The recent rows of one table."""

    cdef dict newest  # by key; None if the key's only versions were taken back
    cdef list keys, unsorted  # a key stays once it is here
    cdef object stored  # how many rows the file has, once that has been asked
    cdef Py_ssize_t touched  # the index of the last version that was added, or -1

    def __cinit__(self):
        self.newest, self.keys, self.unsorted, self.touched = {}, [], [], -1

    cdef list sorted_keys(self):
        # Sorting waits for a scan, which most tables seldom get.
        if len(self.unsorted) > FEW_KEYS:
            self.keys.extend(self.unsorted)
            self.keys.sort()
        else:
            for key in self.unsorted:
                self.keys.insert(count_below(self.keys, key, False), key)
        del self.unsorted[:]
        return self.keys


cdef inline int compare(bytes one, bytes other) noexcept:
    cdef Py_ssize_t a = PyBytes_GET_SIZE(one), b = PyBytes_GET_SIZE(other)
    cdef int order = memcmp(PyBytes_AS_STRING(one), PyBytes_AS_STRING(other), min(a, b))
    return order if order else (a > b) - (a < b)


cdef Py_ssize_t count_below(list keys, bytes key, bint or_equal) noexcept:
    cdef Py_ssize_t middle, low = 0, high = len(keys)
    while low < high:
        middle = (low + high) // 2
        if compare(<bytes>keys[middle], key) < or_equal:
            low = middle + 1
        else:
            high = middle
    return low


@cython.final
cdef class Recent:
    """Rows over the state of an LMDB file that has the transaction id `base`."""

    cdef readonly object base
    cdef readonly size_t size  # about how many bytes all the versions hold
    cdef readonly Py_ssize_t committed  # how many versions readers may see
    cdef public Py_ssize_t synced  # and how many of those a power cut cannot take
    cdef dict layers, memos
    cdef list versions

    def __cinit__(self, base, tables):
        self.base, self.versions, self.layers = base, [], {name: Layer() for name in tables}
        self.memos = {}

    def __len__(self):
        return len(self.versions)

    cdef inline Version find(self, Layer layer, bytes key, Py_ssize_t end):
        """The key's last version among the first `end`, or None."""
        cdef Version version = <Version>layer.newest.get(key)
        while version is not None and version.index >= end:
            version = <Version>self.versions[version.before] if version.before >= 0 else None
        return version

    cdef int add(self, str table, Layer layer, bytes key, bytes value) except -1:
        cdef Version version = Version.__new__(Version)
        version.table, version.key, version.value = table, key, value
        version.index, version.before = len(self.versions), -1
        self.versions.append(version)
        self.size += size_of(version)
        layer.touched = version.index
        old = layer.newest.setdefault(key, version)
        if old is version:
            layer.unsorted.append(key)
            return 0
        layer.newest[key] = version
        if old is not None:
            version.before, (<Version>old).is_replaced = (<Version>old).index, True
        return 0

    def commit(self):
        self.committed = len(self.versions)

    def roll_back(self, Py_ssize_t length):
        cdef Version version, before
        while len(self.versions) > length:
            version = self.versions.pop()
            before = <Version>self.versions[version.before] if version.before >= 0 else None
            (<Layer>self.layers[version.table]).newest[version.key] = before
            self.size -= size_of(version)
            if before is not None:
                before.is_replaced = False

    def changes(self):
        """Each table's rows as they now are, in key order: [(table, [(key, row or None)])]."""
        cdef Layer layer
        cdef list changes = [], rows
        for table, layer in self.layers.items():
            found = [layer.newest[key] for key in layer.sorted_keys()]
            rows = [((<Version>each).key, (<Version>each).value) for each in found if each is not None]
            if rows:
                changes.append((table, rows))
        return changes

    def encode_uncommitted(self):
        """What the open transaction has written, as CBOR in the form of `changes`."""
        cdef Version version
        cdef list changes = [], rows = None
        table = None
        for version in self.versions[self.committed :]:
            if not version.is_replaced:
                if version.table is not table:
                    table, rows = version.table, []
                    changes.append((table, rows))
                rows.append((version.key, version.value))
        return encode_changes(changes)


cpdef bytes encode_changes(changes):
    """As CBOR, several times quicker than the library writes it."""
    cdef Buffer out = Buffer.__new__(Buffer)
    cdef bytes key, value
    out.head(ARRAY, len(changes))
    for table, rows in changes:
        out.head(ARRAY, 2)
        out.text(<str?>table)
        out.head(ARRAY, len(rows))
        for key, value in rows:
            out.head(ARRAY, 2)
            out.string(BYTES, bytes_of(key), len(key))
            if value is None:
                out.grow(1)[0] = NULL_
            else:
                out.string(BYTES, bytes_of(value), len(value))
    return out.take()


cdef inline size_t size_of(Version version) noexcept:
    cdef size_t size = ROW_OVERHEAD + PyBytes_GET_SIZE(version.key)
    return size if version.value is None else size + PyBytes_GET_SIZE(version.value)
