/* Undoes PNG's row filters, so that libdeflate, which is faster than libpng's zlib, can do the inflating. */
#include <string.h>

#include "kernel.h"

enum { NONE, SUB, UP, AVERAGE, PAETH };

/* Of left, above and corner, the nearest to left + above - corner. Comparing the lesser and the greater of the
 * first two with one threshold picks the same, with fewer steps that wait for `left`, and with no branch. */
static inline int paeth(int left, int above, int corner) {
    int threshold = 3 * corner - above - left;
    int lesser = left < above ? left : above, greater = left < above ? above : left;
    int unless_low = greater <= threshold ? lesser : corner;
    return threshold <= lesser ? greater : unless_low;
}

/* Inlined with a constant `step`, the pixel to the left stays in registers. */
static inline void unfilter_row(uint8_t *out, const uint8_t *in, const uint8_t *above, ptrdiff_t length, int kind,
                                int step) {
    int left[4] = {0}, corner[4] = {0};
    if (kind == NONE) memcpy(out, in, (size_t)length);
    for (ptrdiff_t i = 0; kind == UP && i < length; i++) out[i] = (uint8_t)(in[i] + above[i]);
    for (ptrdiff_t i = 0; kind == SUB && i < length; i += step)
        for (int c = 0; c < step; c++) left[c] = out[i + c] = (uint8_t)(in[i + c] + left[c]);
    for (ptrdiff_t i = 0; kind == AVERAGE && i < length; i += step)
        for (int c = 0; c < step; c++) left[c] = out[i + c] = (uint8_t)(in[i + c] + (left[c] + above[i + c]) / 2);
    for (ptrdiff_t i = 0; kind == PAETH && i < length; i += step) {
        for (int c = 0; c < step; c++) {
            int up = above[i + c];
            left[c] = out[i + c] = (uint8_t)(in[i + c] + paeth(left[c], up, corner[c]));
            corner[c] = up;
        }
    }
}

int unfilter(const uint8_t *in, Image out) {
    ptrdiff_t length = out.width * out.channels;
    memset(out.data, 0, (size_t)length); /* the first row is read as the zeros above itself */
    for (ptrdiff_t row = 0; row < out.height; row++, in += length + 1) {
        uint8_t *target = out.data + row * out.row_stride, *above = row ? target - out.row_stride : target;
        if (in[0] > PAETH) return -1;
        if (out.channels == 1) unfilter_row(target, in + 1, above, length, in[0], 1);
        if (out.channels == 2) unfilter_row(target, in + 1, above, length, in[0], 2);
        if (out.channels == 3) unfilter_row(target, in + 1, above, length, in[0], 3);
        if (out.channels == 4) unfilter_row(target, in + 1, above, length, in[0], 4);
    }
    return 0;
}
