/* The inner loops for bytes, on x86-64 CPUs that have AVX2.
 * A last step that would pass the end of a row is moved back to overlap the one before it. */
#include "kernel.h"

#ifdef HAVE_AVX2
#include <immintrin.h>

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
int cpu_has_avx2(void) {
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    return (basic[2] >> 27 & 1) && (_xgetbv(0) & 6) == 6 && (extended[1] >> 5 & 1);
}
#else
int cpu_has_avx2(void) { return __builtin_cpu_supports("avx2"); }
#endif

#define LOAD(address) _mm256_loadu_si256((const __m256i *)(address))
#define STORE(address, value) _mm256_storeu_si256((__m256i *)(address), value)

AVX2 static void blend(void *target, const uint8_t *in, Type type, ptrdiff_t stride, const Tap *tap, ptrdiff_t length) {
    uint8_t *out = target;
    if (length < 32) {
        portable_bytes.blend(out, in, type, stride, tap, length);
        return;
    }
    const __m256i zero = _mm256_setzero_si256();
    const ptrdiff_t count = tap->count;
    const int32_t *indices = tap->indices;
    const uint32_t *pairs = tap->pairs;
    for (ptrdiff_t i = 0; i < length; i += 32) {
        if (i + 32 > length) i = length - 32;
        __m256i low[4], high[4];
        for (int q = 0; q < 4; q++) {
            low[q] = _mm256_set1_epi32(1 << (PRECISION - 1));
            high[q] = zero;
        }
        for (ptrdiff_t k = 0; k < count; k += 2) {
            __m256i a = LOAD(in + indices[k] * stride + i);
            __m256i b = k + 1 < count ? LOAD(in + indices[k + 1] * stride + i) : zero;
            __m256i left = _mm256_unpacklo_epi8(a, b), right = _mm256_unpackhi_epi8(a, b);
            __m256i both[4] = {_mm256_unpacklo_epi8(left, zero), _mm256_unpackhi_epi8(left, zero),
                               _mm256_unpacklo_epi8(right, zero), _mm256_unpackhi_epi8(right, zero)};
            __m256i lows = _mm256_set1_epi32((int)pairs[k]), highs = _mm256_set1_epi32((int)pairs[k + 1]);
            for (int q = 0; q < 4; q++) {
                low[q] = _mm256_add_epi32(low[q], _mm256_madd_epi16(both[q], lows));
                high[q] = _mm256_add_epi32(high[q], _mm256_madd_epi16(both[q], highs));
            }
        }
        for (int q = 0; q < 4; q++)
            low[q] = _mm256_srai_epi32(_mm256_add_epi32(low[q], _mm256_slli_epi32(high[q], LOW_BITS)), PRECISION);
        STORE(out + i, _mm256_packus_epi16(_mm256_packs_epi32(low[0], low[1]), _mm256_packs_epi32(low[2], low[3])));
    }
}

AVX2 static inline void riffle(__m256i *out, const __m256i *in) {
    for (int i = 0; i < 8; i++) {
        out[2 * i] = _mm256_unpacklo_epi8(in[i], in[i + 8]);
        out[2 * i + 1] = _mm256_unpackhi_epi8(in[i], in[i + 8]);
    }
}

/* Two 16 x 16 blocks at once, one in each half of the registers. */
AVX2 static inline void transpose(__m256i *block) {
    __m256i other[16];
    riffle(other, block);
    riffle(block, other);
    riffle(other, block);
    riffle(block, other);
}

AVX2 static void to_lines(void *target, uint8_t *const *rows, Type type, ptrdiff_t length) {
    uint8_t *lines = target;
    if (length < 16) {
        portable_bytes.to_lines(lines, rows, type, length);
        return;
    }
    for (ptrdiff_t i = 0; i < length; i += 16) {
        if (i + 16 > length) i = length - 16;
        __m256i block[16];
        for (int r = 0; r < 16; r++) {
            __m128i upper = _mm_loadu_si128((const __m128i *)(rows[r] + i));
            __m128i lower = _mm_loadu_si128((const __m128i *)(rows[r + 16] + i));
            block[r] = _mm256_inserti128_si256(_mm256_castsi128_si256(upper), lower, 1);
        }
        transpose(block);
        for (int c = 0; c < 16; c++) STORE(lines + (i + c) * BYTE_STRIP, block[c]);
    }
}

AVX2 static void to_rows(uint8_t *const *rows, const void *source, ptrdiff_t length) {
    const uint8_t *lines = source;
    if (length < 16) {
        portable_bytes.to_rows(rows, lines, length);
        return;
    }
    for (ptrdiff_t i = 0; i < length; i += 16) {
        if (i + 16 > length) i = length - 16;
        __m256i block[16];
        for (int c = 0; c < 16; c++) block[c] = LOAD(lines + (i + c) * BYTE_STRIP);
        transpose(block);
        for (int r = 0; r < 16; r++) {
            _mm_storeu_si128((__m128i *)(rows[r] + i), _mm256_castsi256_si128(block[r]));
            _mm_storeu_si128((__m128i *)(rows[r + 16] + i), _mm256_extracti128_si256(block[r], 1));
        }
    }
}

const Loops avx2_bytes = {blend, to_lines, to_rows, BYTE_STRIP, NULL};
#endif
