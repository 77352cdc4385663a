# Reading the JSON values of rows and bodies, and the index entries that a row's fields give.

cdef extern from "Python.h":
    double PyFloat_Unpack2(const char *, int little_endian)
    double PyFloat_Unpack4(const char *, int little_endian)

cdef enum:
    # Each item of a list gets an entry with the whole key, which a peer could multiply without end.
    INDEX_BYTES = 256 << 10
    SORTED_VALUES = 4096

cdef bytes ROW_MARK = b"k"  # as in `features/data/queries/keys.py`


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


cpdef object body_in(bytes content):
    """Of an event that is not erased."""
    cdef Bytes source = Bytes(bytes_of(content), bytes_of(content) + len(content))
    cdef kith_message nonce
    cdef uint64_t count
    if not (read_head(&source, ARRAY, &count) and read_string(&source, BYTES, &nonce)):
        raise ValueError("a content is malformed")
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
