/* The paths of x86-64. Part of sha256.c. */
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

#define AVX512 __attribute__((target("avx512f,avx512bw")))
#define INLINE static inline __attribute__((always_inline))

/* The compiler's own check also asks whether the system saves the wide registers. */
static int has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
}

static int has_both(void) { return has_avx512() && has_sha_ni(); }

/* Row n goes in as sixteen words of lane n, and comes out as word n of sixteen lanes. */
AVX512 INLINE void transpose(__m512i rows[16]) {
    __m512i t[16];
#pragma GCC unroll 8
    for (int i = 0; i < 16; i += 2) {
        t[i] = _mm512_unpacklo_epi32(rows[i], rows[i + 1]);
        t[i + 1] = _mm512_unpackhi_epi32(rows[i], rows[i + 1]);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 16; i += 4) {
        rows[i] = _mm512_unpacklo_epi64(t[i], t[i + 2]);
        rows[i + 1] = _mm512_unpackhi_epi64(t[i], t[i + 2]);
        rows[i + 2] = _mm512_unpacklo_epi64(t[i + 1], t[i + 3]);
        rows[i + 3] = _mm512_unpackhi_epi64(t[i + 1], t[i + 3]);
    }
#pragma GCC unroll 8
    for (int n = 0; n < 8; n++) {
        int i = n / 4 * 8 + n % 4;
        t[i] = _mm512_shuffle_i32x4(rows[i], rows[i + 4], 0x88);
        t[i + 4] = _mm512_shuffle_i32x4(rows[i], rows[i + 4], 0xdd);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
        rows[i] = _mm512_shuffle_i32x4(t[i], t[i + 8], 0x88);
        rows[i + 8] = _mm512_shuffle_i32x4(t[i], t[i + 8], 0xdd);
    }
}

/* One block of a message with its padding. A masked load never touches what is past the end. */
AVX512 INLINE __m512i padded_block(const kith_message *message, size_t block) {
    size_t start = 64 * block, length = message->length;
    if (start + 64 <= length) return _mm512_loadu_si512(message->data + start);
    __m512i bytes = _mm512_setzero_si512();
    if (start <= length) {
        __mmask64 marker = (__mmask64)1 << (length - start);
        bytes = _mm512_maskz_loadu_epi8(marker - 1, message->data + start);
        bytes = _mm512_mask_set1_epi8(bytes, marker, (char)0x80);
    }
    if (block + 1 != blocks_of(message)) return bytes;
    return _mm512_mask_set1_epi64(bytes, 0x80, (long long)__builtin_bswap64((uint64_t)length * 8));
}

#define ADD _mm512_add_epi32
#define ROTATE _mm512_ror_epi32
/* The last argument is the truth table of the function of three bits. */
#define XOR3(a, b, c) _mm512_ternarylogic_epi32(a, b, c, 0x96)
#define CHOOSE(a, b, c) _mm512_ternarylogic_epi32(a, b, c, 0xca)
#define MAJORITY(a, b, c) _mm512_ternarylogic_epi32(a, b, c, 0xe8)

AVX512 static void avx512_wide(const kith_message *messages, size_t blocks, uint8_t *digests) {
    const __m512i big_endian = _mm512_set4_epi32(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203);
    __m512i s[16], w[16];
    for (int i = 0; i < 16; i++) s[i] = _mm512_set1_epi32(INITIAL[i % 8]);
    for (size_t block = 0; block < blocks; block++) {
        __mmask16 going = 0;
#pragma GCC unroll 16
        for (int n = 0; n < WIDE; n++) {
            w[n] = _mm512_shuffle_epi8(padded_block(messages + n, block), big_endian);
            going |= (block < blocks_of(messages + n)) << n;
        }
        transpose(w);
        __m512i a = s[0], b = s[1], c = s[2], d = s[3], e = s[4], f = s[5], g = s[6], h = s[7];
#pragma GCC unroll 64
        for (int t = 0; t < 64; t++) {
            if (t >= 16) {
                __m512i x = w[(t + 1) % 16], y = w[(t + 14) % 16];
                x = XOR3(ROTATE(x, 7), ROTATE(x, 18), _mm512_srli_epi32(x, 3));
                y = XOR3(ROTATE(y, 17), ROTATE(y, 19), _mm512_srli_epi32(y, 10));
                w[t % 16] = ADD(ADD(w[t % 16], x), ADD(w[(t + 9) % 16], y));
            }
            __m512i t1 = ADD(ADD(h, ADD(w[t % 16], _mm512_set1_epi32(K[t]))), CHOOSE(e, f, g));
            t1 = ADD(t1, XOR3(ROTATE(e, 6), ROTATE(e, 11), ROTATE(e, 25)));
            __m512i t2 = ADD(XOR3(ROTATE(a, 2), ROTATE(a, 13), ROTATE(a, 22)), MAJORITY(a, b, c));
            h = g, g = f, f = e, e = ADD(d, t1), d = c, c = b, b = a, a = ADD(t1, t2);
        }
        const __m512i worked[8] = {a, b, c, d, e, f, g, h};
        for (int i = 0; i < 8; i++) s[i] = _mm512_mask_add_epi32(s[i], going, s[i], worked[i]);
    }
    transpose(s);
    for (int n = 0; n < WIDE; n++)
        _mm512_mask_storeu_epi32(digests + 32 * n, 0xff, _mm512_shuffle_epi8(s[n], big_endian));
}
