/* SHA-256 (FIPS 180-4) over many messages at once. */
#ifndef KITH_SHA256_H
#define KITH_SHA256_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *data;
    size_t length;
} kith_message;

#ifdef __GNUC__
#define kith_prefetch __builtin_prefetch
#else
#define kith_prefetch(address) ((void)0)
#endif

/* The name of the nth path that this processor can run, slowest first; NULL past the last. */
const char *kith_sha256_path(int n);
void kith_sha256_use(int n);

/* Writes 32 bytes per message to `digests`. */
void kith_sha256_many(const kith_message *messages, size_t count, uint8_t *digests);

#endif
