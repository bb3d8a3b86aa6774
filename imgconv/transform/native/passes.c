/* The vertical and the horizontal pass of a resize. */
#include <stdlib.h>

#include "kernel.h"

static void split(uint32_t *pairs, const int32_t *weights, ptrdiff_t count) {
    const uint32_t low = (1u << LOW_BITS) - 1;
    for (ptrdiff_t k = 0; k < count; k += 2) {
        uint32_t a = (uint32_t)weights[k], b = k + 1 < count ? (uint32_t)weights[k + 1] : 0;
        pairs[k] = (a & low) | (b & low) << 16;
        pairs[k + 1] = (a >> LOW_BITS & 0xffff) | b >> LOW_BITS << 16;
    }
}

/* A Tap for each output, in one block with the pairs that they point to. */
static Tap *each_tap(Taps taps) {
    ptrdiff_t room = taps.type == INT32 ? taps.most + 1 : 0;
    Tap *all = malloc((size_t)taps.length * (sizeof(Tap) + (size_t)room * sizeof(uint32_t)));
    for (ptrdiff_t i = 0; all && i < taps.length; i++) {
        uint32_t *pairs = (uint32_t *)(all + taps.length) + i * room;
        const void *weights = taps.weights + i * taps.most * size_of(taps.type);
        all[i] = (Tap){taps.counts[i], taps.indices + i * taps.most, weights, taps.type, pairs};
        if (taps.type == INT32) split(pairs, weights, taps.counts[i]);
    }
    return all;
}

static int vertical_pass(Image in, Image out, const Tap *taps, const Loops *loops) {
    for (ptrdiff_t row = 0; row < out.height; row++)
        loops->blend(out.data + row * out.row_stride, in.data, in.type, in.row_stride, taps + row,
                     out.width * out.channels);
    return 0;
}

static int horizontal_pass(Image in, Image out, const Tap *taps, const Loops *loops) {
    if (loops->across_fours && in.channels == 4 && taps->type == FLOAT64) {
        loops->across_fours(in, out, taps);
        return 0;
    }
    ptrdiff_t samples = in.channels * loops->strip, column = samples * size_of(out.type);
    uint8_t *memory = malloc((size_t)(in.width + out.width) * (size_t)column + 64);
    if (!memory) return -1;
    uint8_t *before = memory + (64 - (uintptr_t)memory % 64); /* so that no load straddles two cache lines */
    uint8_t *after = before + in.width * column;
    for (ptrdiff_t top = 0; top < in.height; top += loops->strip) {
        uint8_t *from[BYTE_STRIP], *to[BYTE_STRIP];
        strip_of(from, in, top, loops->strip);
        strip_of(to, out, top, loops->strip);
        loops->to_lines(before, from, in.type, in.width * in.channels);
        Ahead ahead = strip_ahead(in, top, loops->strip, out.width);
        for (ptrdiff_t i = 0; i < out.width; i++) {
            prefetch(ahead, i);
            loops->blend(after + i * column, before, out.type, column, taps + i, samples);
        }
        loops->to_rows(to, after, out.width * out.channels);
    }
    free(memory);
    return 0;
}

int blend_pass(Image in, Image out, Taps taps, int horizontal, const Loops *loops) {
    Tap *all = each_tap(taps);
    if (!all) return -1;
    int status = (horizontal ? horizontal_pass : vertical_pass)(in, out, all, loops);
    free(all);
    return status;
}
