#include "kernels/payload.h"

#include "base/clock.h"

#include <string.h>
#include <sys/random.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

uint64_t random_seed(void)
{
    uint64_t seed;
    return getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed ? seed : clock_ns();
}

void payload_seed(struct payload *payload, uint64_t seed)
{
    for (size_t i = 0; i < PAYLOAD_LANES; i++) {
        payload->first[i] = random_next(&seed);
        payload->second[i] = random_next(&seed);
    }
}

// Independent xorshift128+ generators, one in each lane of two vectors. Shifts, XORs and additions
// exist on every vector unit, and two vectors hide each other's latency.
#define DEFINE_FILL(name, vector_bytes, attributes, store)                                         \
    attributes static void name(struct payload *payload, char *buffer, size_t bytes)               \
    {                                                                                              \
        typedef uint64_t lanes __attribute__((vector_size(vector_bytes)));                         \
        lanes first[2];                                                                            \
        lanes second[2];                                                                           \
        memcpy(first, payload->first, sizeof first);                                               \
        memcpy(second, payload->second, sizeof second);                                            \
        for (size_t at = 0; at < bytes; at += sizeof first) {                                      \
            _Pragma("GCC unroll 2") for (size_t i = 0; i < 2; i++)                                 \
            {                                                                                      \
                const lanes output = first[i] + second[i];                                         \
                const lanes mixed = first[i] ^ first[i] << 23;                                     \
                first[i] = second[i];                                                              \
                second[i] = mixed ^ second[i] ^ mixed >> 18 ^ second[i] >> 5;                      \
                store(buffer + at + i * sizeof output, output);                                    \
            }                                                                                      \
        }                                                                                          \
        memcpy(payload->first, first, sizeof first);                                               \
        memcpy(payload->second, second, sizeof second);                                            \
    }

#define STRIDE (PAYLOAD_LANES * sizeof(uint64_t))

#define STORE(to, vector) memcpy(to, &(vector), sizeof(vector))

DEFINE_FILL(fill_baseline, 16, , STORE)
#ifdef __x86_64__
#define STREAM_256(to, vector) _mm256_stream_si256((void *)(to), (__m256i)(vector))
#define STREAM_512(to, vector) _mm512_stream_si512((void *)(to), (__m512i)(vector))
DEFINE_FILL(fill_avx2, 32, __attribute__((target("avx2"))), STORE)
DEFINE_FILL(fill_avx512, 64, __attribute__((target("avx512f"))), STORE)
DEFINE_FILL(stream_avx2, 32, __attribute__((target("avx2"))), STREAM_256)
DEFINE_FILL(stream_avx512, 64, __attribute__((target("avx512f"))), STREAM_512)
#endif

static void fill_strides(struct payload *payload, char *buffer, size_t bytes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        fill_avx512(payload, buffer, bytes);
        return;
    }
    if (__builtin_cpu_supports("avx2")) {
        fill_avx2(payload, buffer, bytes);
        return;
    }
#endif
    fill_baseline(payload, buffer, bytes);
}

void payload_fill(struct payload *payload, void *buffer, size_t bytes)
{
    const size_t rest = bytes % STRIDE;
    fill_strides(payload, buffer, bytes - rest);
    if (rest) {
        char last[STRIDE];
        fill_strides(payload, last, STRIDE);
        memcpy((char *)buffer + bytes - rest, last, rest);
    }
}

void payload_fill_for_device(struct payload *payload, void *buffer, size_t bytes)
{
#ifdef __x86_64__
    if (((uintptr_t)buffer | bytes) % STRIDE == 0 && __builtin_cpu_supports("avx2")) {
        (__builtin_cpu_supports("avx512f") ? stream_avx512 : stream_avx2)(payload, buffer, bytes);
        _mm_sfence();
        return;
    }
#endif
    payload_fill(payload, buffer, bytes);
}
