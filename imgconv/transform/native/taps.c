/* Which source samples each output sample reads, and with what weights. */
#include <math.h>
#include <stdlib.h>

#include "kernel.h"

static double sinc(double t) {
    t *= 3.14159265358979323846;
    return t == 0.0 ? 1.0 : sin(t) / t;
}

static double weight_at(int filter, double t) {
    double distance = fabs(t);
    switch (filter) {
    case BOX:
        return t > -0.5 && t <= 0.5;
    case BILINEAR:
        return distance < 1.0 ? 1.0 - distance : 0.0;
    case BICUBIC: /* Keys' cubic with a = -0.5 */
        if (distance < 1.0) return (1.5 * distance - 2.5) * distance * distance + 1.0;
        return distance < 2.0 ? (((distance - 5.0) * distance + 8.0) * distance - 4.0) * -0.5 : 0.0;
    default:
        return t >= -3.0 && t < 3.0 ? sinc(t) * sinc(t / 3.0) : 0.0;
    }
}

static void weigh(Tap *tap, int filter, double centre, double reach, double shrink, ptrdiff_t source,
                  double *scratch) {
    ptrdiff_t first = (ptrdiff_t)(centre - reach + 0.5), end = (ptrdiff_t)(centre + reach + 0.5);
    double total = 0.0;
    tap->first = first < 0 ? 0 : first;
    tap->count = (end > source ? source : end) - tap->first;
    for (ptrdiff_t k = 0; k < tap->count; k++)
        total += scratch[k] = weight_at(filter, ((double)(tap->first + k) - centre + 0.5) * shrink);
    for (ptrdiff_t k = 0; k < tap->count; k++) {
        double weight = (total != 0.0 ? scratch[k] / total : 0.0) * (1 << PRECISION);
        tap->weights[k] = (int32_t)(weight < 0 ? weight - 0.5 : weight + 0.5);
    }
}

static void pick(Tap *tap, ptrdiff_t index, ptrdiff_t source) {
    tap->first = index < source ? index : source - 1;
    tap->count = 1;
    tap->weights[0] = 1 << PRECISION;
}

static void mirror(Tap *tap, ptrdiff_t source) {
    tap->first = source - tap->first - tap->count;
    for (ptrdiff_t a = 0, b = tap->count - 1; a < b; a++, b--) {
        int32_t weight = tap->weights[a];
        tap->weights[a] = tap->weights[b];
        tap->weights[b] = weight;
    }
}

/* An odd count reads one weight more, which is zero. */
static void split(Tap *tap) {
    const uint32_t low = (1u << LOW_BITS) - 1;
    for (ptrdiff_t k = 0; k < tap->count; k += 2) {
        uint32_t a = (uint32_t)tap->weights[k], b = (uint32_t)tap->weights[k + 1];
        tap->pairs[k] = (a & low) | (b & low) << 16;
        tap->pairs[k + 1] = (a >> LOW_BITS & 0xffff) | b >> LOW_BITS << 16;
    }
}

int make_taps(Taps *taps, int filter, Axis axis, int mirrored) {
    static const double supports[FILTER_COUNT] = {[BOX] = 0.5, [BILINEAR] = 1, [BICUBIC] = 2, [LANCZOS] = 3};
    double step = (double)axis.source / (double)axis.scaled, widen = step < 1.0 ? 1.0 : step;
    double reach = supports[filter] * widen;
    size_t most = (size_t)ceil(reach) * 2 + 2, kept = (size_t)axis.kept;

    double *scratch = calloc(most, sizeof *scratch);
    Tap *all = calloc(kept, sizeof(Tap) + 2 * most * sizeof(int32_t));
    *taps = (Taps){all, axis.kept, axis.source, 0};
    if (!scratch || !all) {
        free(scratch);
        return -1;
    }

    /* Pillow's nearest adds the step again and again, and its rounding errors decide some pixels. */
    double position = step * 0.5;
    for (ptrdiff_t i = 0; filter == NEAREST && i < axis.start; i++) position += step;

    for (size_t n = 0; n < kept; n++, position += step) {
        Tap *tap = all + n;
        ptrdiff_t i = axis.start + (ptrdiff_t)n;
        tap->weights = (int32_t *)(all + kept) + 2 * most * n;
        tap->pairs = (uint32_t *)(tap->weights + most);
        if (axis.source == axis.scaled)
            pick(tap, i, axis.source);
        else if (filter == NEAREST)
            pick(tap, (ptrdiff_t)position, axis.source);
        else if (filter == CV_NEAREST)
            pick(tap, (ptrdiff_t)((double)i * (1.0 / ((double)axis.scaled / (double)axis.source))), axis.source);
        else
            weigh(tap, filter, ((double)i + 0.5) * step, reach, 1.0 / widen, axis.source, scratch);
        if (mirrored) mirror(tap, axis.source);
        split(tap);
        if (tap->first < taps->low) taps->low = tap->first;
        if (tap->first + tap->count > taps->high) taps->high = tap->first + tap->count;
    }
    for (size_t n = 0; n < kept; n++) all[n].first -= taps->low;
    free(scratch);
    return 0;
}
