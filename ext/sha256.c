/* A path is a pair of compression functions: one for a single message, and one that advances two
 * together. The SHA instructions have a long latency, so a second message runs almost for free. */
#include "sha256.h"

#include <string.h>

static const uint32_t INITIAL[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};

static const uint32_t K[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

typedef struct {
    uint32_t state[8];
    const uint8_t *next; /* the block to compress next */
} lane;

typedef struct {
    const char *name;
    void (*one)(lane *, size_t blocks);
    void (*two)(lane *, size_t blocks);
} path;

static inline uint32_t rotate(uint32_t x, int n) { return x >> n | x << (32 - n); }

static void portable_one(lane *l, size_t blocks) {
    for (; blocks; blocks--, l->next += 64) {
        uint32_t w[64], *s = l->state;
        for (int t = 0; t < 16; t++) {
            const uint8_t *p = l->next + 4 * t;
            w[t] = (uint32_t)p[0] << 24 | (uint32_t)p[1] << 16 | (uint32_t)p[2] << 8 | p[3];
        }
        for (int t = 16; t < 64; t++) {
            uint32_t x = w[t - 15], y = w[t - 2];
            w[t] = w[t - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ x >> 3) + w[t - 7] +
                   (rotate(y, 17) ^ rotate(y, 19) ^ y >> 10);
        }
        uint32_t a = s[0], b = s[1], c = s[2], d = s[3], e = s[4], f = s[5], g = s[6], h = s[7];
        for (int t = 0; t < 64; t++) {
            uint32_t t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) +
                          ((e & f) ^ (~e & g)) + K[t] + w[t];
            uint32_t t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) +
                          ((a & b) ^ (a & c) ^ (b & c));
            h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
        }
        s[0] += a, s[1] += b, s[2] += c, s[3] += d, s[4] += e, s[5] += f, s[6] += g, s[7] += h;
    }
}

static void portable_two(lane *l, size_t blocks) {
    portable_one(l, blocks);
    portable_one(l + 1, blocks);
}

#if defined(__x86_64__) && defined(__GNUC__)
#define HAVE_SHA_NI
#include <cpuid.h>
#include <immintrin.h>

/* Only these functions use the instructions, so the module loads on any x86-64. */
#define SHA_NI __attribute__((target("sha,sse4.1,ssse3")))

static int has_sha_ni(void) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_SSE4_1) || !(c & bit_SSSE3)) return 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_SHA);
}

SHA_NI static inline __attribute__((always_inline)) void sha_ni(lane *l, size_t blocks, int lanes) {
    const __m128i big_endian = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
    __m128i abef[2], cdgh[2];
    for (int n = 0; n < lanes; n++) {
        const uint32_t *s = l[n].state;
        abef[n] = _mm_set_epi32(s[0], s[1], s[4], s[5]);
        cdgh[n] = _mm_set_epi32(s[2], s[3], s[6], s[7]);
    }
    for (; blocks; blocks--) {
        __m128i schedule[2][4], abef_before[2], cdgh_before[2];
        for (int n = 0; n < lanes; n++) abef_before[n] = abef[n], cdgh_before[n] = cdgh[n];
        /* Each step is four rounds; the schedule keeps the last sixteen words in a ring. */
#pragma GCC unroll 16
        for (int i = 0; i < 16; i++) {
#pragma GCC unroll 2
            for (int n = 0; n < lanes; n++) {
                __m128i *w = schedule[n], x;
                if (i < 4) {
                    x = _mm_loadu_si128((const __m128i *)l[n].next + i);
                    x = _mm_shuffle_epi8(x, big_endian);
                } else {
                    x = _mm_sha256msg1_epu32(w[i % 4], w[(i + 1) % 4]);
                    x = _mm_add_epi32(x, _mm_alignr_epi8(w[(i + 3) % 4], w[(i + 2) % 4], 4));
                    x = _mm_sha256msg2_epu32(x, w[(i + 3) % 4]);
                }
                w[i % 4] = x;
                x = _mm_add_epi32(x, _mm_loadu_si128((const __m128i *)K + i));
                cdgh[n] = _mm_sha256rnds2_epu32(cdgh[n], abef[n], x);
                abef[n] = _mm_sha256rnds2_epu32(abef[n], cdgh[n], _mm_srli_si128(x, 8));
            }
        }
        for (int n = 0; n < lanes; n++) {
            abef[n] = _mm_add_epi32(abef[n], abef_before[n]);
            cdgh[n] = _mm_add_epi32(cdgh[n], cdgh_before[n]);
            l[n].next += 64;
        }
    }
    for (int n = 0; n < lanes; n++) {
        __m128i ab = _mm_shuffle_epi32(abef[n], 0x1b), cd = _mm_shuffle_epi32(cdgh[n], 0x1b);
        _mm_storeu_si128((__m128i *)l[n].state, _mm_unpacklo_epi64(ab, cd));
        _mm_storeu_si128((__m128i *)l[n].state + 1, _mm_unpackhi_epi64(ab, cd));
    }
}

SHA_NI static void sha_ni_one(lane *l, size_t blocks) { sha_ni(l, blocks, 1); }
SHA_NI static void sha_ni_two(lane *l, size_t blocks) { sha_ni(l, blocks, 2); }
#endif

static const path PATHS[] = {
    {"portable", portable_one, portable_two},
#ifdef HAVE_SHA_NI
    {"sha-ni", sha_ni_one, sha_ni_two},
#endif
};

static const path *chosen = PATHS;

const char *kith_sha256_path(int n) {
#ifdef HAVE_SHA_NI
    if (n == 1 && has_sha_ni()) return PATHS[1].name;
#endif
    return n == 0 ? PATHS[0].name : NULL;
}

void kith_sha256_use(int n) { chosen = PATHS + n; }

/* Advances each of one or two lanes by its own number of blocks, together as far as both go. */
static void advance(const path *p, lane *l, const size_t *blocks, size_t lanes) {
    size_t shared = lanes < 2 ? 0 : blocks[0] < blocks[1] ? blocks[0] : blocks[1];
    if (shared) p->two(l, shared);
    for (size_t n = 0; n < lanes; n++)
        if (blocks[n] > shared) p->one(l + n, blocks[n] - shared);
}

/* Writes the message's last partial block and its padding. Returns how many blocks that makes. */
static size_t pad(const kith_message *message, uint8_t tail[128]) {
    size_t left = message->length % 64, blocks = left < 56 ? 1 : 2;
    uint64_t bits = (uint64_t)message->length * 8;
    memset(tail, 0, 64);
    if (blocks == 2) memset(tail + 64, 0, 64);
    if (left) memcpy(tail, message->data + (message->length - left), left);
    tail[left] = 0x80;
    for (int i = 0; i < 8; i++) tail[64 * blocks - 8 + i] = (uint8_t)(bits >> (56 - 8 * i));
    return blocks;
}

void kith_sha256_many(const kith_message *messages, size_t count, uint8_t *digests) {
    const path *p = chosen;
    for (size_t i = 0; i < count; i += 2) {
        size_t lanes = count - i < 2 ? 1 : 2, whole[2], padded[2];
        uint8_t tails[2][128];
        lane l[2];
        for (size_t n = 0; n < lanes; n++) {
            memcpy(l[n].state, INITIAL, sizeof INITIAL);
            l[n].next = messages[i + n].data;
            whole[n] = messages[i + n].length / 64;
            padded[n] = pad(messages + i + n, tails[n]);
        }
        advance(p, l, whole, lanes);
        for (size_t n = 0; n < lanes; n++) l[n].next = tails[n];
        advance(p, l, padded, lanes);
        for (size_t n = 0; n < lanes; n++)
            for (int j = 0; j < 8; j++, digests += 4) {
                uint32_t word = l[n].state[j];
                digests[0] = word >> 24, digests[1] = word >> 16;
                digests[2] = word >> 8, digests[3] = word;
            }
    }
}
