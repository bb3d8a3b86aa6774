/* The two passes of a resize, over only the rows and columns that the output needs. */
#include <math.h>
#include <stdlib.h>

#include "kernel.h"

static void vertical(Image in, Image out, const Taps *y, const Loops *loops) {
    for (ptrdiff_t row = 0; row < out.height; row++) {
        const Tap *tap = y->taps + row;
        loops->blend(out.data + row * out.row_stride, in.data + tap->first * in.row_stride, in.row_stride, tap,
                     out.width * out.channels);
    }
}

static int horizontal(Image in, Image out, const Taps *x, const Loops *loops) {
    ptrdiff_t column = in.channels * STRIP;
    uint8_t *before = malloc((size_t)(in.width + out.width) * (size_t)column);
    if (!before) return -1;
    uint8_t *after = before + in.width * column;
    for (ptrdiff_t top = 0; top < in.height; top += STRIP) {
        uint8_t *from[STRIP], *to[STRIP];
        for (int r = 0; r < STRIP; r++) { /* a short last strip repeats its last row */
            ptrdiff_t row = top + r < in.height ? top + r : in.height - 1;
            from[r] = in.data + row * in.row_stride;
            to[r] = out.data + row * out.row_stride;
        }
        loops->to_lines(before, from, in.width * in.channels);
        for (ptrdiff_t i = 0; i < out.width; i++)
            loops->blend(after + i * column, before + x->taps[i].first * column, column, x->taps + i, column);
        loops->to_rows(to, after, out.width * out.channels);
    }
    free(before);
    return 0;
}

static int both_passes(Image in, Image out, const Taps *x, const Taps *y, int vertical_first, const Loops *loops) {
    in.data += y->low * in.row_stride + x->low * in.channels;
    in.height = y->high - y->low;
    in.width = x->high - x->low;

    Image between = in;
    between.height = vertical_first ? out.height : in.height;
    between.width = vertical_first ? in.width : out.width;
    between.row_stride = between.width * between.channels;
    between.data = malloc((size_t)between.height * (size_t)between.row_stride);
    if (!between.data) return -1;

    if (vertical_first) vertical(in, between, y, loops);
    int status = vertical_first ? horizontal(between, out, x, loops) : horizontal(in, between, x, loops);
    if (!vertical_first && status == 0) vertical(between, out, y, loops);
    free(between.data);
    return status;
}

int resample(Image in, Image out, Axis x, Axis y, int filter, int vertical_first, const Loops *loops) {
    /* A mirrored view (a rotated photo) is read as it lies in memory, with mirrored weights. */
    int mirrored = in.pixel_stride < 0;
    if (mirrored) in.data += (in.width - 1) * in.pixel_stride;

    Taps across = {0}, down = {0};
    int status = make_taps(&across, filter, x, mirrored);
    if (status == 0) status = make_taps(&down, filter, y, 0);
    if (status == 0) status = both_passes(in, out, &across, &down, vertical_first, loops);
    free(across.taps);
    free(down.taps);
    return status;
}

/* OpenCV's two neighbours of one output sample, with weights in 2048ths. */
typedef struct {
    ptrdiff_t near, far;
    int32_t near_weight, far_weight;
} Neighbours;

static ptrdiff_t clamp(ptrdiff_t index, ptrdiff_t length) {
    return index < 0 ? 0 : index < length ? index : length - 1;
}

static Neighbours neighbours(Axis axis, ptrdiff_t i, int flat_at_edges) {
    double step = 1.0 / ((double)axis.scaled / (double)axis.source);
    float position = (float)(((double)(axis.start + i) + 0.5) * step - 0.5);
    ptrdiff_t near = (ptrdiff_t)floorf(position);
    float t = flat_at_edges && (near < 0 || near >= axis.source - 1) ? 0.0f : position - floorf(position);
    return (Neighbours){clamp(near, axis.source), clamp(near + 1, axis.source),
                        (int32_t)lrintf((1.0f - t) * 2048.0f), (int32_t)lrintf(t * 2048.0f)};
}

int resample_cv_linear(Image in, Image out, Axis x, Axis y) {
    Neighbours *columns = calloc((size_t)out.width, sizeof *columns);
    if (!columns) return -1;
    for (ptrdiff_t i = 0; i < out.width; i++) columns[i] = neighbours(x, i, 1);
    for (ptrdiff_t row = 0; row < out.height; row++) {
        Neighbours v = neighbours(y, row, 0);
        const uint8_t *upper = in.data + v.near * in.row_stride, *lower = in.data + v.far * in.row_stride;
        uint8_t *target = out.data + row * out.row_stride;
        for (ptrdiff_t i = 0; i < out.width; i++) {
            Neighbours h = columns[i];
            ptrdiff_t near = h.near * in.pixel_stride, far = h.far * in.pixel_stride;
            for (ptrdiff_t c = 0; c < in.channels; c++) {
                int32_t a = (h.near_weight * upper[near + c] + h.far_weight * upper[far + c]) >> 4;
                int32_t b = (h.near_weight * lower[near + c] + h.far_weight * lower[far + c]) >> 4;
                *target++ = (uint8_t)(((v.near_weight * a >> 16) + (v.far_weight * b >> 16) + 2) >> 2);
            }
        }
    }
    free(columns);
    return 0;
}
