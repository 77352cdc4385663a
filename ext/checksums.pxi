# The CRC-32 of zlib for the rows of the views, each of which ends in that of its key and value.

cdef enum:
    CRC = 4

# What a byte adds to the sum when 0 to 7 bytes follow it, so that eight are taken at once.
cdef uint32_t CRC_TABLES[8][256]


cdef void fill_crc_tables() noexcept nogil:
    cdef uint32_t crc, byte, table, _
    for byte in range(256):
        crc = byte
        for table in range(8):
            for _ in range(8):
                crc = (crc >> 1) ^ (<uint32_t>0xEDB88320U * (crc & 1))
            CRC_TABLES[table][byte] = crc


fill_crc_tables()


cdef inline uint32_t little_uint32(const uint8_t *at) noexcept nogil:
    return at[0] | <uint32_t>at[1] << 8 | <uint32_t>at[2] << 16 | <uint32_t>at[3] << 24


cdef inline uint32_t crc_of_word(uint32_t word, int following) noexcept nogil:
    return (
        CRC_TABLES[following + 3][<uint8_t>word] ^ CRC_TABLES[following + 2][<uint8_t>(word >> 8)]
        ^ CRC_TABLES[following + 1][<uint8_t>(word >> 16)] ^ CRC_TABLES[following][word >> 24]
    )


cdef uint32_t crc32(const uint8_t *data, size_t length, uint32_t crc) noexcept nogil:
    cdef size_t at
    crc = ~crc
    while length >= 8:
        crc = crc_of_word(crc ^ little_uint32(data), 4) ^ crc_of_word(little_uint32(data + 4), 0)
        data, length = data + 8, length - 8
    for at in range(length):
        crc = (crc >> 8) ^ CRC_TABLES[0][<uint8_t>(crc ^ data[at])]
    return ~crc


cdef bytes with_checksum(bytes key, bytes value):
    cdef size_t at, length = len(value)
    cdef bytes row = copied(NULL, length + CRC)
    cdef uint8_t *out = bytes_of(row)
    memcpy(out, bytes_of(value), length)
    cdef uint32_t crc = crc32(out, length, crc32(bytes_of(key), len(key), 0))
    for at in range(<size_t>CRC):
        out[length + at] = <uint8_t>(crc >> (8 * at))
    return row


cdef bytes without_checksum(bytes key, bytes row):
    """None if the row does not match."""
    cdef Py_ssize_t length = len(row) - CRC
    cdef uint32_t crc = crc32(bytes_of(key), len(key), 0)
    if length < 0 or crc32(bytes_of(row), length, crc) != little_uint32(bytes_of(row) + length):
        return None
    return copied(bytes_of(row), length)
