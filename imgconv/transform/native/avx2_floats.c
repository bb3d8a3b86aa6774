/* The inner loops for floats, on x86-64 CPUs that have AVX2. Each sum is added up in the order of its taps,
 * with no fused multiply-add, so that it has the bits of the plain C.
 * A last step that would pass the end of a row is moved back to overlap the one before it. */
#include "kernel.h"

#ifdef HAVE_AVX2
#include <immintrin.h>

enum { ROWS = 4 };

AVX2 static inline __m256 load_eight(const uint8_t *in, Type type) {
    if (type == FLOAT32) return _mm256_loadu_ps((const float *)in);
    if (type == UINT8) return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)in)));
    __m128i words = _mm_loadu_si128((const __m128i *)in);
    return _mm256_cvtepi32_ps(type == UINT16 ? _mm256_cvtepu16_epi32(words) : _mm256_cvtepi16_epi32(words));
}

AVX2 static inline __m256d load_four(const uint8_t *in, Type type) {
    if (type == FLOAT32) return _mm256_cvtps_pd(_mm_loadu_ps((const float *)in));
    if (type == UINT8) return _mm256_cvtepi32_pd(_mm_setr_epi32(in[0], in[1], in[2], in[3]));
    __m128i words = _mm_loadl_epi64((const __m128i *)in);
    return _mm256_cvtepi32_pd(type == UINT16 ? _mm_cvtepu16_epi32(words) : _mm_cvtepi16_epi32(words));
}

AVX2 static inline void sixteen_in_singles(float *out, const uint8_t *in, Type type, ptrdiff_t stride, const Tap *tap) {
    __m256 sums[2] = {_mm256_setzero_ps(), _mm256_setzero_ps()};
    for (ptrdiff_t k = 0; k < tap->count; k++) {
        __m256 weight = _mm256_set1_ps(((const float *)tap->weights)[k]);
        for (int half = 0; half < 2; half++) {
            __m256 eight = load_eight(in + tap->indices[k] * stride + 8 * half * size_of(type), type);
            sums[half] = _mm256_add_ps(sums[half], _mm256_mul_ps(weight, eight));
        }
    }
    for (int half = 0; half < 2; half++) _mm256_storeu_ps(out + 8 * half, sums[half]);
}

AVX2 static inline void sixteen_in_doubles(float *out, const uint8_t *in, Type type, ptrdiff_t stride, const Tap *tap) {
    __m256d sums[4] = {_mm256_setzero_pd(), _mm256_setzero_pd(), _mm256_setzero_pd(), _mm256_setzero_pd()};
    for (ptrdiff_t k = 0; k < tap->count; k++) {
        __m256d weight = _mm256_set1_pd(((const double *)tap->weights)[k]);
        for (int q = 0; q < 4; q++) {
            __m256d four = load_four(in + tap->indices[k] * stride + 4 * q * size_of(type), type);
            sums[q] = _mm256_add_pd(sums[q], _mm256_mul_pd(weight, four));
        }
    }
    for (int q = 0; q < 4; q++) _mm_storeu_ps(out + 4 * q, _mm256_cvtpd_ps(sums[q]));
}

AVX2 static void blend(void *target, const uint8_t *in, Type type, ptrdiff_t stride, const Tap *tap, ptrdiff_t length) {
    float *out = target;
    if (length < 16) {
        portable_floats.blend(out, in, type, stride, tap, length);
        return;
    }
    for (ptrdiff_t i = 0; i < length; i += 16) {
        if (i + 16 > length) i = length - 16;
        const uint8_t *from = in + i * size_of(type);
        if (tap->type == FLOAT32) sixteen_in_singles(out + i, from, type, stride, tap);
        else if (type == FLOAT32) sixteen_in_doubles(out + i, from, FLOAT32, stride, tap); /* the usual case */
        else sixteen_in_doubles(out + i, from, type, stride, tap);
    }
}

/* Within each half of the registers, four rows of four become four columns. */
AVX2 static inline void transpose_fours(__m256 *out, const __m256 *in) {
    __m256 a = _mm256_unpacklo_ps(in[0], in[2]), b = _mm256_unpacklo_ps(in[1], in[3]);
    __m256 c = _mm256_unpackhi_ps(in[0], in[2]), d = _mm256_unpackhi_ps(in[1], in[3]);
    out[0] = _mm256_unpacklo_ps(a, b), out[1] = _mm256_unpackhi_ps(a, b);
    out[2] = _mm256_unpacklo_ps(c, d), out[3] = _mm256_unpackhi_ps(c, d);
}

AVX2 static inline void transpose(__m256 *block) {
    __m256 upper[4], lower[4];
    transpose_fours(upper, block);
    transpose_fours(lower, block + 4);
    for (int c = 0; c < 4; c++) {
        block[c] = _mm256_permute2f128_ps(upper[c], lower[c], 0x20);
        block[c + 4] = _mm256_permute2f128_ps(upper[c], lower[c], 0x31);
    }
}

AVX2 static inline void turn(float *lines, uint8_t *const *rows, Type type, ptrdiff_t length) {
    for (ptrdiff_t i = 0; i < length; i += 8) {
        if (i + 8 > length) i = length - 8;
        for (int top = 0; top < FLOAT_STRIP; top += 8) {
            __m256 block[8];
            for (int r = 0; r < 8; r++) block[r] = load_eight(rows[top + r] + i * size_of(type), type);
            transpose(block);
            for (int c = 0; c < 8; c++) _mm256_storeu_ps(lines + (i + c) * FLOAT_STRIP + top, block[c]);
        }
    }
}

AVX2 static void to_lines(void *lines, uint8_t *const *rows, Type type, ptrdiff_t length) {
    if (length < 8) portable_floats.to_lines(lines, rows, type, length);
    else if (type == UINT16) turn(lines, rows, UINT16, length); /* a constant type is faster */
    else turn(lines, rows, type, length);
}

AVX2 static void to_rows(uint8_t *const *rows, const void *source, ptrdiff_t length) {
    const float *lines = source;
    if (length < 8) {
        portable_floats.to_rows(rows, lines, length);
        return;
    }
    for (int top = 0; top < FLOAT_STRIP; top += 8) {
        for (ptrdiff_t i = 0; i < length; i += 8) {
            if (i + 8 > length) i = length - 8;
            __m256 block[8];
            for (int c = 0; c < 8; c++) block[c] = _mm256_loadu_ps(lines + (i + c) * FLOAT_STRIP + top);
            transpose(block);
            for (int r = 0; r < 8; r++) _mm256_storeu_ps((float *)rows[top + r] + i, block[r]);
        }
    }
}

/* Four doubles fill a register, so such pixels need no turning. Several rows at once hide the latency of a sum. */
AVX2 static inline void rows_of_fours(uint8_t *const *to, uint8_t *const *from, Type type, const Tap *taps,
                                      ptrdiff_t width, Ahead ahead) {
    for (ptrdiff_t i = 0; i < width; i++) {
        prefetch(ahead, i);
        __m256d sums[ROWS];
        for (int r = 0; r < ROWS; r++) sums[r] = _mm256_setzero_pd();
        for (ptrdiff_t k = 0; k < taps[i].count; k++) {
            __m256d weight = _mm256_set1_pd(((const double *)taps[i].weights)[k]);
            ptrdiff_t offset = taps[i].indices[k] * (4 * size_of(type));
            for (int r = 0; r < ROWS; r++)
                sums[r] = _mm256_add_pd(sums[r], _mm256_mul_pd(weight, load_four(from[r] + offset, type)));
        }
        for (int r = 0; r < ROWS; r++) _mm_storeu_ps((float *)to[r] + 4 * i, _mm256_cvtpd_ps(sums[r]));
    }
}

AVX2 static void across_fours(Image in, Image out, const Tap *taps) {
    for (ptrdiff_t top = 0; top < in.height; top += ROWS) {
        uint8_t *from[ROWS], *to[ROWS];
        strip_of(from, in, top, ROWS);
        strip_of(to, out, top, ROWS);
        Ahead ahead = strip_ahead(in, top, ROWS, out.width);
        if (in.type == UINT16) rows_of_fours(to, from, UINT16, taps, out.width, ahead); /* a constant type is faster */
        else if (in.type == FLOAT32) rows_of_fours(to, from, FLOAT32, taps, out.width, ahead);
        else rows_of_fours(to, from, in.type, taps, out.width, ahead);
    }
}

const Loops avx2_floats = {blend, to_lines, to_rows, FLOAT_STRIP, across_fours};
#endif
