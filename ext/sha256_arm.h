/* The path of 64-bit ARM. Part of sha256.c. */
#include <arm_neon.h>

/* Only these functions use the instructions, so the module loads on any such processor. */
#ifdef __clang__
#define SHA2 __attribute__((target("sha2")))
#else
#define SHA2 __attribute__((target("+crypto")))
#endif

#ifdef __APPLE__
static int has_sha2(void) { return 1; }
#else
#include <asm/hwcap.h>
#include <sys/auxv.h>
static int has_sha2(void) { return (getauxval(AT_HWCAP) & HWCAP_SHA2) != 0; }
#endif

SHA2 static inline __attribute__((always_inline)) void sha2(lane *l, size_t blocks, int lanes) {
    for (; blocks; blocks--) {
        uint32x4_t abcd[2], efgh[2], schedule[2][4];
        for (int n = 0; n < lanes; n++)
            abcd[n] = vld1q_u32(l[n].state), efgh[n] = vld1q_u32(l[n].state + 4);
        /* Each step is four rounds; the schedule keeps the last sixteen words in a ring. */
#pragma GCC unroll 16
        for (int i = 0; i < 16; i++) {
#pragma GCC unroll 2
            for (int n = 0; n < lanes; n++) {
                uint32x4_t *w = schedule[n], before = abcd[n], x;
                if (i < 4) {
                    x = vreinterpretq_u32_u8(vrev32q_u8(vld1q_u8(l[n].next + 16 * i)));
                } else {
                    x = vsha256su0q_u32(w[i % 4], w[(i + 1) % 4]);
                    x = vsha256su1q_u32(x, w[(i + 2) % 4], w[(i + 3) % 4]);
                }
                w[i % 4] = x;
                x = vaddq_u32(x, vld1q_u32(K + 4 * i));
                abcd[n] = vsha256hq_u32(before, efgh[n], x);
                efgh[n] = vsha256h2q_u32(efgh[n], before, x);
            }
        }
        for (int n = 0; n < lanes; n++) {
            vst1q_u32(l[n].state, vaddq_u32(abcd[n], vld1q_u32(l[n].state)));
            vst1q_u32(l[n].state + 4, vaddq_u32(efgh[n], vld1q_u32(l[n].state + 4)));
            l[n].next += 64;
        }
    }
}

SHA2 static void sha2_one(lane *l, size_t blocks) { sha2(l, blocks, 1); }
SHA2 static void sha2_two(lane *l, size_t blocks) { sha2(l, blocks, 2); }
