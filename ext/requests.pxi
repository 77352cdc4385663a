# Measuring JSON text without parsing it, since a parsed value can take thirty times its bytes.


def measure_json(const uint8_t[::1] text not None, bytes batch_key not None):
    """Counts lists and objects, the most values and keys in one part, and the items of the batch.

    The batch is the list under `batch_key` in the outermost object. Each of its items is a part,
    and all the rest is another. For text that is not JSON, the counts mean nothing.
    """
    cdef size_t at = 0, start, length = text.shape[0], key_length = len(batch_key)
    cdef size_t containers = 0, rest = 1, item = 0, largest = 0, items = 0
    cdef Py_ssize_t depth = 0
    cdef bint follows_key = False, in_batch = False
    cdef uint8_t byte
    while at < length:
        byte = text[at]
        at += 1
        if byte == c'"':
            start = at
            while at < length and text[at] != c'"':
                at += 1 + (text[at] == c'\\')
            follows_key = at < length and at - start == key_length and not memcmp(
                &text[start], bytes_of(batch_key), key_length
            )
            at += 1
            continue
        if byte == c']' or byte == c'}':
            depth -= 1
            in_batch = in_batch and depth > 1
            continue
        if byte == c'[' or byte == c'{':
            containers += 1
            depth += 1
            in_batch = in_batch or (depth == 2 and byte == c'[' and follows_key)
        elif byte != c',' and byte != c':':
            continue
        # A value or a key begins after each of these four. An empty list or object counts twice.
        if not in_batch:
            rest += 1
        elif depth == 2:
            items, item = items + 1, 1
        else:
            item += 1
            largest = max(largest, item)
    return containers, max(largest, rest), items
