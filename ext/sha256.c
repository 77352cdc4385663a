/* A path has a compression function for a single message and one that advances two together: the SHA
 * instructions have a long latency, so a second message runs almost for free. It may also have one
 * that hashes sixteen whole messages, each in a lane of the vector registers. */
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

enum { WIDE = 16, SORTED = 128, LENGTHS = 32 };

typedef struct {
    const char *name;
    int (*is_here)(void);
    void (*one)(lane *, size_t blocks);
    void (*two)(lane *, size_t blocks);
    void (*wide)(const kith_message *, size_t blocks, uint8_t *digests);
} path;

/* With its padding. */
static inline size_t blocks_of(const kith_message *message) { return (message->length + 72) / 64; }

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

static int always(void) { return 1; }

#if defined(__x86_64__) && defined(__GNUC__)
#include "sha256_x86.h"
#define OWN_PATHS                                                    \
    {"avx512", has_avx512, portable_one, portable_two, avx512_wide}, \
    {"sha-ni", has_sha_ni, sha_ni_one, sha_ni_two, NULL},            \
    {"sha-ni+avx512", has_both, sha_ni_one, sha_ni_two, avx512_wide},
#elif defined(__aarch64__) && defined(__AARCH64EL__) && (defined(__linux__) || defined(__APPLE__))
#include "sha256_arm.h"
#define OWN_PATHS {"arm-sha2", has_sha2, sha2_one, sha2_two, NULL},
#else
#define OWN_PATHS
#endif

static const path PATHS[] = {{"portable", always, portable_one, portable_two, NULL}, OWN_PATHS};
static const path *chosen = PATHS;

static const path *nth_here(int n) {
    for (size_t i = 0; i < sizeof PATHS / sizeof *PATHS; i++)
        if (PATHS[i].is_here() && n-- == 0) return PATHS + i;
    return NULL;
}

const char *kith_sha256_path(int n) { return nth_here(n) ? nth_here(n)->name : NULL; }

void kith_sha256_use(int n) { chosen = nth_here(n); }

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

static void in_pairs(const path *p, const kith_message *messages, size_t count, uint8_t *digests) {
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
                uint8_t bytes[4] = {word >> 24, word >> 16, word >> 8, word};
                memcpy(digests, bytes, 4);
            }
    }
}

/* The wide function takes as long as its longest message, so it gets only those that are alike. */
static void in_lanes(const path *p, const kith_message *messages, size_t count, uint8_t *digests) {
    for (; count >= WIDE; count -= WIDE, messages += WIDE, digests += 32 * WIDE) {
        size_t most = 0, total = 0;
        for (int n = 0; n < WIDE; n++) {
            size_t blocks = blocks_of(messages + n);
            total += blocks, most = blocks > most ? blocks : most;
        }
        if (2 * total > WIDE * most) p->wide(messages, most, digests);
        else in_pairs(p, messages, WIDE, digests);
    }
    in_pairs(p, messages, count, digests);
}

static inline size_t length_class(const kith_message *message) {
    return blocks_of(message) < LENGTHS ? blocks_of(message) : LENGTHS - 1;
}

/* For up to SORTED messages, by a counting sort. */
static void by_length(const path *p, const kith_message *messages, size_t count, uint8_t *digests) {
    size_t from[LENGTHS + 1] = {0}, alike = 1;
    while (alike < count && blocks_of(messages + alike) == blocks_of(messages)) alike++;
    if (alike == count) {
        in_lanes(p, messages, count, digests);
        return;
    }
    kith_message sorted[SORTED];
    uint8_t place[SORTED], hashed[SORTED][32];
    for (size_t i = 0; i < count; i++) from[length_class(messages + i) + 1]++;
    for (int i = 0; i < LENGTHS; i++) from[i + 1] += from[i];
    for (size_t i = 0; i < count; i++)
        sorted[place[i] = (uint8_t)from[length_class(messages + i)]++] = messages[i];
    in_lanes(p, sorted, count, (uint8_t *)hashed);
    for (size_t i = 0; i < count; i++) memcpy(digests + 32 * i, hashed[place[i]], 32);
}

void kith_sha256_many(const kith_message *messages, size_t count, uint8_t *digests) {
    const path *p = chosen;
    if (!p->wide || count < WIDE) {
        in_pairs(p, messages, count, digests);
        return;
    }
    for (size_t i = 0; i < count; i += SORTED)
        by_length(p, messages + i, count - i < SORTED ? count - i : SORTED, digests + 32 * i);
}
