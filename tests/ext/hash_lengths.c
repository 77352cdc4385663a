/* Prints, for each path, its name and the digests of the first 0 to 299 bytes of 0, 1, 2, ... */
#include <stdio.h>

#include "sha256.h"

enum { COUNT = 300 };

int main(void) {
    static uint8_t data[COUNT], digests[COUNT * 32];
    kith_message messages[COUNT];
    /* In a scattered order, so that neighbours differ in length. */
    for (int i = 0; i < COUNT; i++)
        data[i] = (uint8_t)i, messages[i] = (kith_message){data, (size_t)(i * 77 % COUNT)};
    for (int n = 0; kith_sha256_path(n); n++) {
        kith_sha256_use(n);
        kith_sha256_many(messages, COUNT, digests);
        printf("%s ", kith_sha256_path(n));
        for (int i = 0; i < COUNT * 32; i++) printf("%02x", digests[i]);
        printf("\n");
    }
}
