/* The statistics of a run of floats in one pass, for `inspect`. NumPy needs five. */
#include <string.h>

#include "kernel.h"

enum { LANES = 64, RUN = 1024 };

Summary summarise(const char *data, ptrdiff_t length) {
    /* Sums are taken about the first value, so that a large mean does not swallow a small spread. */
    float values[RUN], first, low[LANES], high[LANES];
    double sums[LANES] = {0}, squares[LANES] = {0};
    memcpy(&first, data, sizeof first);
    for (int k = 0; k < LANES; k++) low[k] = high[k] = first;

    for (ptrdiff_t start = 0; start < length; start += RUN) {
        int run = (int)(length - start < RUN ? length - start : RUN);
        memcpy(values, data + start * sizeof(float), run * sizeof(float)); /* the file may not be aligned */
        while (run % LANES) values[run++] = first;                         /* which adds nothing */
        for (const float *next = values; next < values + run; next += LANES) {
            for (int k = 0; k < LANES; k++) {
                double moved = (double)next[k] - first;
                low[k] = low[k] < next[k] ? low[k] : next[k];
                high[k] = high[k] > next[k] ? high[k] : next[k];
                sums[k] += moved;
                squares[k] += moved * moved;
            }
        }
    }
    for (int k = 1; k < LANES; k++) {
        low[0] = low[0] < low[k] ? low[0] : low[k];
        high[0] = high[0] > high[k] ? high[0] : high[k];
        sums[0] += sums[k];
        squares[0] += squares[k];
    }
    return (Summary){low[0], high[0], first + sums[0] / length, squares[0] - sums[0] * sums[0] / length};
}
