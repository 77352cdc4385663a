# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Hashing, the Merkle tree, encryption and the codecs, each working on a whole batch per call."""

from bisect import bisect_right
from itertools import islice
from operator import attrgetter
from os import urandom

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.object cimport PyObject_GenericSetAttr
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memchr, memcmp, memcpy, memset

cdef extern from "sha256.h" nogil:
    ctypedef struct kith_message:
        const uint8_t *data
        size_t length

    const char *kith_sha256_path(int n)
    void kith_prefetch(const void *)
    void kith_sha256_use(int n)
    void kith_sha256_many(const kith_message *messages, size_t count, uint8_t *digests)

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void *)
    double PyFloat_Unpack8(const char *, int little_endian)

cdef enum:
    HASH = 32
    # Messages hashed per call: their scratch space stays on the stack and in the first cache.
    GROUP = 128
    # A log holds fewer than 2**LEVELS entries, so sums of positions cannot overflow.
    LEVELS = 48

cdef uint64_t SIZE_LIMIT = <uint64_t>1 << LEVELS
MAX_SIZE = SIZE_LIMIT - 1


cdef inline uint8_t *bytes_of(bytes value) except NULL:
    if value is None:
        raise TypeError("expected bytes")
    return <uint8_t *>PyBytes_AS_STRING(value)


cdef inline const uint8_t *hash_of(bytes value) except NULL:
    if len(value) != HASH:
        raise ValueError("expected 32 bytes")
    return bytes_of(value)


cdef inline bytes copied(const uint8_t *data, size_t length):
    """A new bytes object; to be filled in by the caller if `data` is NULL."""
    return PyBytes_FromStringAndSize(<const char *>data, length)


cdef void *allocate(size_t size) except NULL:
    cdef void *memory = malloc(size + 1)
    if memory == NULL:
        raise MemoryError
    return memory


cdef inline void put_uint64(uint8_t *out, uint64_t value) noexcept nogil:
    cdef int i
    for i in range(8):
        out[i] = <uint8_t>(value >> (56 - 8 * i))


cdef inline void hash_one(const uint8_t *data, size_t length, uint8_t *out) noexcept nogil:
    cdef kith_message message = kith_message(data, length)
    kith_sha256_many(&message, 1, out)


def sha_paths():
    """The SHA-256 paths that this processor can run, slowest first."""
    names = []
    while kith_sha256_path(len(names)) != NULL:
        names.append(kith_sha256_path(len(names)).decode())
    return names


def use_sha_path(str name):
    kith_sha256_use(sha_paths().index(name))


def sha256_many(messages):
    cdef tuple held = tuple(messages)
    cdef size_t i, count = len(held)
    cdef bytes digests = copied(NULL, count * HASH)
    cdef uint8_t *out = bytes_of(digests)
    cdef kith_message *listed = <kith_message *>allocate(count * sizeof(kith_message))
    try:
        for i in range(count):
            listed[i] = kith_message(bytes_of(held[i]), len(held[i]))
        with nogil:
            kith_sha256_many(listed, count, out)
    finally:
        free(listed)
    return [copied(out + i * HASH, HASH) for i in range(count)]


kith_sha256_use(len(sha_paths()) - 1)

include "records.pxi"
include "tiles.pxi"
include "tree.pxi"
include "cipher.pxi"
include "values.pxi"
include "recent.pxi"
include "tables.pxi"
include "requests.pxi"
include "envelopes.pxi"
include "changes.pxi"
include "graph.pxi"
include "checksums.pxi"
include "pending.pxi"
include "undo.pxi"
include "indexes.pxi"
include "views.pxi"
