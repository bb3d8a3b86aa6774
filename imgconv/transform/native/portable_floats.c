/* The inner loops for floats in plain C, shaped so that compilers vectorise them for any CPU. */
#include "kernel.h"

enum { RUN = 64 };

static inline void widen(float *out, const void *in, Type type, ptrdiff_t length) {
    if (type == FLOAT32)
        for (ptrdiff_t i = 0; i < length; i++) out[i] = ((const float *)in)[i];
    else if (type == UINT16)
        for (ptrdiff_t i = 0; i < length; i++) out[i] = ((const uint16_t *)in)[i];
    else if (type == INT16)
        for (ptrdiff_t i = 0; i < length; i++) out[i] = ((const int16_t *)in)[i];
    else
        for (ptrdiff_t i = 0; i < length; i++) out[i] = ((const uint8_t *)in)[i];
}

static inline void blend_run(float *out, const uint8_t *in, Type type, ptrdiff_t stride, const Tap *tap, ptrdiff_t run) {
    float line[FLOAT_STRIP], singles[FLOAT_STRIP];
    double doubles[FLOAT_STRIP];
    for (ptrdiff_t i = 0; i < run; i++) singles[i] = 0, doubles[i] = 0;
    for (ptrdiff_t k = 0; k < tap->count; k++) {
        widen(line, in + tap->indices[k] * stride, type, run);
        if (tap->type == FLOAT64)
            for (ptrdiff_t i = 0; i < run; i++) doubles[i] += ((const double *)tap->weights)[k] * line[i];
        else
            for (ptrdiff_t i = 0; i < run; i++) singles[i] += ((const float *)tap->weights)[k] * line[i];
    }
    for (ptrdiff_t i = 0; i < run; i++) out[i] = tap->type == FLOAT64 ? (float)doubles[i] : singles[i];
}

static void blend(void *target, const uint8_t *in, Type type, ptrdiff_t stride, const Tap *tap, ptrdiff_t length) {
    float *out = target;
    ptrdiff_t i = 0;
    for (; i + FLOAT_STRIP <= length; i += FLOAT_STRIP) /* a constant length keeps the sums in registers */
        blend_run(out + i, in + i * size_of(type), type, stride, tap, FLOAT_STRIP);
    if (i < length) blend_run(out + i, in + i * size_of(type), type, stride, tap, length - i);
}

static void to_lines(void *target, uint8_t *const *rows, Type type, ptrdiff_t length) {
    float *lines = target, block[FLOAT_STRIP][RUN];
    for (ptrdiff_t start = 0; start < length; start += RUN) {
        ptrdiff_t run = length - start < RUN ? length - start : RUN;
        for (int r = 0; r < FLOAT_STRIP; r++) widen(block[r], rows[r] + start * size_of(type), type, run);
        for (ptrdiff_t i = 0; i < run; i++)
            for (int r = 0; r < FLOAT_STRIP; r++) *lines++ = block[r][i];
    }
}

static void to_rows(uint8_t *const *rows, const void *source, ptrdiff_t length) {
    const float *lines = source;
    for (int r = 0; r < FLOAT_STRIP; r++)
        for (ptrdiff_t i = 0; i < length; i++) ((float *)rows[r])[i] = lines[i * FLOAT_STRIP + r];
}

const Loops portable_floats = {blend, to_lines, to_rows, FLOAT_STRIP, NULL};
