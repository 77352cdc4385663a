# XChaCha20-Poly1305 for many payloads under one key, by libsodium's own functions and without the GIL.
#
#     payload = header + nonce + ciphertext + tag,   bound to header + context

cdef enum:
    NONCE = 24
    MAC = 16

ctypedef unsigned long long ull
ctypedef int (*Encrypt)(
    uint8_t *out, ull *out_length, const uint8_t *plain, ull length, const uint8_t *bound,
    ull bound_length, const uint8_t *unused, const uint8_t *nonce, const uint8_t *key,
) noexcept nogil
ctypedef int (*Decrypt)(
    uint8_t *out, ull *out_length, uint8_t *unused, const uint8_t *sealed, ull length,
    const uint8_t *bound, ull bound_length, const uint8_t *nonce, const uint8_t *key,
) noexcept nogil

cdef struct Job:
    const uint8_t *source
    size_t length
    uint8_t *target
    bint failed


cdef size_t address_of(str name) except 0:
    # PyNaCl's wheels link libsodium in, so this is the only way to it. Its bindings initialise it.
    import nacl.bindings
    from nacl._sodium import ffi, lib

    return int(ffi.cast("uintptr_t", ffi.addressof(lib, name)))


cdef Encrypt encrypt_one = <Encrypt>address_of("crypto_aead_xchacha20poly1305_ietf_encrypt")
cdef Decrypt decrypt_one = <Decrypt>address_of("crypto_aead_xchacha20poly1305_ietf_decrypt")


def encrypt_many(bytes key, bytes header, bytes context, plaintexts):
    cdef tuple held = tuple(plaintexts)
    cdef size_t i, count = len(held), skip = len(header)
    cdef bytes bound = header + context, nonces = urandom(NONCE * count), payload
    cdef const uint8_t *secret = hash_of(key)
    cdef const uint8_t *extra = bytes_of(bound)
    cdef size_t extra_length = len(bound)
    cdef list payloads = []
    cdef Job *jobs = <Job *>allocate(count * sizeof(Job))
    try:
        for i in range(count):
            payload = copied(NULL, skip + NONCE + len(<bytes?>held[i]) + MAC)
            memcpy(bytes_of(payload), extra, skip)
            memcpy(bytes_of(payload) + skip, bytes_of(nonces) + NONCE * i, NONCE)
            jobs[i] = Job(bytes_of(held[i]), len(held[i]), bytes_of(payload) + skip, False)
            payloads.append(payload)
        with nogil:
            for i in range(count):
                encrypt_one(
                    jobs[i].target + NONCE, NULL, jobs[i].source, jobs[i].length,
                    extra, extra_length, NULL, jobs[i].target, secret,
                )
    finally:
        free(jobs)
    return payloads


def decrypt_many(bytes key, bytes header, bytes context, payloads):
    """Each plaintext, or None where the payload does not authenticate under this header."""
    cdef tuple held = tuple(payloads)
    cdef size_t i, length, count = len(held), skip = len(header)
    cdef bytes bound = header + context, plain
    cdef const uint8_t *secret = hash_of(key)
    cdef const uint8_t *extra = bytes_of(bound)
    cdef size_t extra_length = len(bound)
    cdef list plaintexts = []
    cdef bint is_bad
    cdef Job *jobs = <Job *>allocate(count * sizeof(Job))
    try:
        for i in range(count):
            length = len(<bytes?>held[i])
            is_bad = length < skip + NONCE + MAC or memcmp(bytes_of(held[i]), extra, skip) != 0
            length = MAC if is_bad else length - skip - NONCE
            plain = copied(NULL, length - MAC)
            jobs[i] = Job(bytes_of(held[i]) + (0 if is_bad else skip), length, bytes_of(plain), is_bad)
            plaintexts.append(plain)
        with nogil:
            for i in range(count):
                jobs[i].failed = jobs[i].failed or 0 != decrypt_one(
                    jobs[i].target, NULL, NULL, jobs[i].source + NONCE, jobs[i].length,
                    extra, extra_length, jobs[i].source, secret,
                )
        return [None if jobs[i].failed else plaintexts[i] for i in range(count)]
    finally:
        free(jobs)


def stretches_of(list entries, size_t prefix):
    """Runs of entries that are alike: (the start of their payloads or None, erasable, entries)."""
    cdef list found = [], alike = None
    cdef Entry entry, first = None
    cdef size_t length = 0
    for entry in entries:
        if (
            first is None
            or entry.flags != first.flags
            or min(<size_t>len(entry.data), prefix) != length
            or not entry.flags & ABSENT and memcmp(bytes_of(entry.data), bytes_of(first.data), length)
        ):
            first, alike, length = entry, [], min(<size_t>len(entry.data), prefix)
            start = None if entry.flags & ABSENT else entry.data[:length]
            found.append((start, entry.flags & ERASABLE != 0, alike))
        alike.append(entry)
    return found
