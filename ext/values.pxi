# JSON values as CBOR: writing them, checking what a peer wrote, and finding their text.
#
# Lengths and integers must be in their shortest form. So two keys are equal only if their bytes are,
# and a body that passes here always decodes.

cdef enum:
    UNSIGNED, NEGATIVE, BYTES, TEXT, ARRAY, MAP, TAG, SIMPLE

cdef enum:
    FALSE = 0xF4
    TRUE = 0xF5
    NULL_ = 0xF6
    DOUBLE = 0xFB
    NESTING = 64
    INTEGER_BYTES = 512

MAX_NESTING = NESTING


class NotJson(ValueError):
    """Its argument says what the value holds that JSON cannot."""


@cython.final
cdef class Buffer:
    cdef uint8_t *data
    cdef size_t length, room

    def __dealloc__(self):
        free(self.data)

    cdef inline uint8_t *grow(self, size_t more) except NULL:
        """Where the next `more` bytes go."""
        cdef void *moved
        if self.length + more >= self.room:
            moved = realloc(self.data, 2 * (self.length + more) + 256)
            if moved == NULL:
                raise MemoryError
            self.data, self.room = <uint8_t *>moved, 2 * (self.length + more) + 256
        self.length += more
        return self.data + self.length - more

    cdef inline int add(self, const void *data, size_t length) except -1:
        memcpy(self.grow(length), data, length)
        return 0

    cdef inline int head(self, int major, uint64_t value) except -1:
        cdef int i, width = width_of(value)
        cdef uint8_t *out = self.grow(1 + width)
        out[0] = major << 5 | (23 + (width > 0) + (width > 1) + (width > 2) + (width > 4) if width else value)
        for i in range(width):
            out[width - i] = <uint8_t>(value >> 8 * i)
        return 0

    cdef inline int string(self, int major, const void *data, size_t length) except -1:
        self.head(major, length)
        return self.add(data, length)

    cdef inline int text(self, str value) except -1:
        cdef Py_ssize_t length
        cdef const char *data = PyUnicode_AsUTF8AndSize(value, &length)
        return self.string(TEXT, data, length)

    cdef inline bytes take(self):
        cdef bytes taken = copied(self.data, self.length)
        self.length = 0
        return taken


cdef inline int width_of(uint64_t value) noexcept nogil:
    return 0 if value < 24 else 1 if value < 256 else 2 if value < 65536 else 8 if value >> 32 else 4


cdef int write_integer(Buffer out, object value) except -1:
    cdef bint is_negative = value < 0
    size = -1 - value if is_negative else value
    if size <= 0xFFFF_FFFF_FFFF_FFFF:
        return out.head(NEGATIVE if is_negative else UNSIGNED, size)
    if size.bit_length() > 8 * INTEGER_BYTES:
        raise NotJson("a number too long")
    cdef bytes digits = size.to_bytes((size.bit_length() + 7) // 8)
    out.head(TAG, 2 + is_negative)
    return out.string(BYTES, bytes_of(digits), len(digits))


cdef int write_value(Buffer out, object value, int depth, size_t most) except -1:
    """Stops early, with no error, once there are more than `most` bytes."""
    cdef double number
    cdef uint64_t bits
    cdef object kind = type(value)
    if out.length > most:
        return 0
    if kind is str:
        try:
            out.text(value)
        except UnicodeEncodeError:
            raise NotJson("half a surrogate pair, which is not valid Unicode") from None
    elif kind is bool or value is None:
        out.grow(1)[0] = NULL_ if value is None else TRUE if value else FALSE
    elif kind is int:
        write_integer(out, value)
    elif kind is float:
        number = value
        if not isfinite(number):
            raise NotJson("a number that is not finite")
        memcpy(&bits, &number, 8)
        out.grow(1)[0] = DOUBLE
        put_uint64(out.grow(8), bits)
    elif kind is not dict and kind is not list and kind is not tuple:
        raise NotJson(f"a value of type {kind.__name__}")
    elif not depth:
        raise NotJson(f"more than {NESTING} levels of nesting")
    elif kind is dict:
        out.head(MAP, len(<dict>value))
        for key, item in (<dict>value).items():
            if type(key) is not str:
                raise NotJson("a key that is not text")
            write_value(out, key, 0, most)
            write_value(out, item, depth - 1, most)
    else:
        out.head(ARRAY, len(value))
        for item in value:
            write_value(out, item, depth - 1, most)
    return 0


def encode_json(value):
    """Raises NotJson."""
    cdef Buffer out = Buffer.__new__(Buffer)
    write_value(out, value, NESTING, -1)
    return out.take()


cdef struct Bytes:
    const uint8_t *at
    const uint8_t *end


cdef inline bint read_head(Bytes *source, int major, uint64_t *value) noexcept nogil:
    """False, and nothing is read, unless an item of that major type comes next."""
    if source.at == source.end or source.at[0] >> 5 != major or source.at[0] & 31 > 27:
        return False
    cdef int i, info = source.at[0] & 31, width = 0 if info < 24 else 1 << (info - 24)
    if source.end - source.at <= width:
        return False
    value[0] = 0 if width else info
    for i in range(width):
        value[0] = value[0] << 8 | source.at[1 + i]
    if width != width_of(value[0]):
        return False
    source.at += 1 + width
    return True


cdef inline bint read_string(Bytes *source, int major, kith_message *found) noexcept nogil:
    cdef uint64_t length
    cdef Bytes ahead = source[0]
    if not read_head(&ahead, major, &length) or length > <uint64_t>(ahead.end - ahead.at):
        return False
    found[0] = kith_message(ahead.at, length)
    source.at = ahead.at + length
    return True


cdef inline bint read_null(Bytes *source) noexcept nogil:
    if source.at == source.end or source.at[0] != NULL_:
        return False
    source.at += 1
    return True


cdef inline str text_of(kith_message text):
    """Raises UnicodeDecodeError, which is a ValueError."""
    return PyUnicode_DecodeUTF8(<const char *>text.data, text.length, NULL)


cdef inline int check_text(kith_message text) except -1:
    cdef size_t i
    cdef uint8_t bits = 0
    for i in range(text.length):
        bits |= text.data[i]
    if bits & 128:
        text_of(text)
    return 0


cdef int read_simple(Bytes *source) except -1:
    cdef uint8_t first = source.at[0]
    cdef int width = 2 << (first - 0xF9) if 0xF9 <= first <= DOUBLE else 0
    # The bits of the exponent among a float's first sixteen: all set means infinite, or no number.
    cdef int exponent = 0x7C00 if width == 2 else 0x7F80 if width == 4 else 0x7FF0
    if source.end - source.at <= width or not (width or FALSE <= first <= NULL_):
        raise ValueError("a body holds what JSON does not have")
    if width and (source.at[1] << 8 | source.at[2]) & exponent == exponent:
        raise ValueError("a body holds a number that is not finite")
    source.at += 1 + width
    return 0


cdef int read_value(Bytes *source, int depth, list texts) except -1:
    """Check one JSON value. Its strings, but not its keys, are added to `texts` if that is given."""
    cdef uint64_t count, _
    cdef kith_message found
    cdef set keys = None
    if read_string(source, TEXT, &found):
        if texts is None:
            check_text(found)
        else:
            texts.append(text_of(found))
    elif depth and read_head(source, MAP, &count):
        keys = set() if count > 1 else None
        for _ in range(count):
            if not read_string(source, TEXT, &found):
                raise ValueError("a body holds a key that is not text")
            check_text(found)
            if keys is not None:
                keys.add(copied(found.data, found.length))
            read_value(source, depth - 1, texts)
        if keys is not None and <uint64_t>len(keys) != count:
            raise ValueError("a body holds a key twice")
    elif depth and read_head(source, ARRAY, &count):
        for _ in range(count):
            read_value(source, depth - 1, texts)
    elif read_head(source, TAG, &count):
        if count | 1 != 3 or not read_string(source, BYTES, &found) or found.length > INTEGER_BYTES:
            raise ValueError("a body holds a tag, or a number too long")
    elif not (read_head(source, UNSIGNED, &count) or read_head(source, NEGATIVE, &count)):
        if source.at == source.end:
            raise ValueError("a body is cut short")
        read_simple(source)
    return 0


def instances(kind, rows, dict slots not None):
    """Frozen objects of a class, each with one row as its `__dict__` and all with these slots."""
    cdef list made = []
    for row in rows:
        each = object.__new__(kind)
        PyObject_GenericSetAttr(each, "__dict__", <dict?>row)
        for name, value in slots.items():
            PyObject_GenericSetAttr(each, name, value)
        # Being frozen they join no cycle, and thousands of them would keep the collector busy.
        PyObject_GC_UnTrack(<void *>row)
        PyObject_GC_UnTrack(<void *>each)
        made.append(each)
    return made
