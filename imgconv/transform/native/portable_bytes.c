/* The inner loops for bytes in plain C, shaped so that compilers vectorise them for any CPU. */
#include <string.h>

#include "kernel.h"

enum { RUN = 128, SIDE = 16 };

static void blend(void *target, const uint8_t *in, Type type, ptrdiff_t stride, const Tap *tap, ptrdiff_t length) {
    uint8_t *out = target;
    const int32_t *weights = tap->weights;
    (void)type;
    for (ptrdiff_t start = 0; start < length; start += RUN) {
        ptrdiff_t run = length - start < RUN ? length - start : RUN;
        int32_t sums[RUN];
        for (ptrdiff_t i = 0; i < run; i++) sums[i] = 1 << (PRECISION - 1);
        for (ptrdiff_t k = 0; k < tap->count; k++) {
            const uint8_t *line = in + tap->indices[k] * stride + start;
            int32_t weight = weights[k];
            for (ptrdiff_t i = 0; i < run; i++) sums[i] += weight * line[i];
        }
        for (ptrdiff_t i = 0; i < run; i++) {
            int32_t value = sums[i] >> PRECISION;
            out[start + i] = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
        }
    }
}

static inline void riffle(uint8_t *out, const uint8_t *in) {
    for (int i = 0; i < SIDE * SIDE / 2; i++) {
        out[2 * i] = in[i];
        out[2 * i + 1] = in[i + SIDE * SIDE / 2];
    }
}

/* Four perfect shuffles of 256 bytes swap the two halves of each index: rows become columns. */
static inline void transpose(uint8_t *block) {
    uint8_t other[SIDE * SIDE];
    riffle(other, block);
    riffle(block, other);
    riffle(other, block);
    riffle(block, other);
}

static void to_lines(void *target, uint8_t *const *rows, Type type, ptrdiff_t length) {
    uint8_t *lines = target;
    (void)type;
    ptrdiff_t i = 0;
    for (; i + SIDE <= length; i += SIDE) {
        for (int top = 0; top < BYTE_STRIP; top += SIDE) {
            uint8_t block[SIDE * SIDE];
            for (int r = 0; r < SIDE; r++) memcpy(block + r * SIDE, rows[top + r] + i, SIDE);
            transpose(block);
            for (int c = 0; c < SIDE; c++) memcpy(lines + (i + c) * BYTE_STRIP + top, block + c * SIDE, SIDE);
        }
    }
    for (; i < length; i++)
        for (int r = 0; r < BYTE_STRIP; r++) lines[i * BYTE_STRIP + r] = rows[r][i];
}

static void to_rows(uint8_t *const *rows, const void *source, ptrdiff_t length) {
    const uint8_t *lines = source;
    ptrdiff_t i = 0;
    for (; i + SIDE <= length; i += SIDE) {
        for (int top = 0; top < BYTE_STRIP; top += SIDE) {
            uint8_t block[SIDE * SIDE];
            for (int c = 0; c < SIDE; c++) memcpy(block + c * SIDE, lines + (i + c) * BYTE_STRIP + top, SIDE);
            transpose(block);
            for (int r = 0; r < SIDE; r++) memcpy(rows[top + r] + i, block + r * SIDE, SIDE);
        }
    }
    for (; i < length; i++)
        for (int r = 0; r < BYTE_STRIP; r++) rows[r][i] = lines[i * BYTE_STRIP + r];
}

const Loops portable_bytes = {blend, to_lines, to_rows, BYTE_STRIP, NULL};
