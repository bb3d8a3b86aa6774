/* The kernel's main job is the two passes of a resize, with taps that transform/resamplers/ works out.
 *
 * One routine, `blend`, does the arithmetic of both passes: it mixes whole lines of samples. The
 * vertical pass gives it the image's rows. The horizontal pass first turns a strip of rows on its
 * side, so that each column is a line. Neither needs to know how many channels there are. */
#ifndef IMGCONV_KERNEL_H
#define IMGCONV_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define HAVE_AVX2 1
#endif

typedef enum { UINT8, UINT16, INT16, INT32, FLOAT32, FLOAT64, OTHER_TYPE } Type;

static inline ptrdiff_t size_of(Type type) {
    return type == UINT8 ? 1 : type == UINT16 || type == INT16 ? 2 : type == FLOAT64 ? 8 : 4;
}

enum {
    PRECISION = 22,   /* integer weights are fractions of 2^22, as in Pillow */
    LOW_BITS = 11,    /* AVX2 multiplies 16-bit numbers, so such a weight is split in two here */
    BYTE_STRIP = 32,  /* rows that the horizontal pass takes at once, in integers */
    FLOAT_STRIP = 16, /* and in floats */
};

/* Strides are in bytes and may be negative. A pixel's channels are adjacent. */
typedef struct {
    uint8_t *data;
    ptrdiff_t height, width, channels, row_stride, pixel_stride;
    Type type;
} Image;

/* Where `count` rows begin, from `top` on. A strip that would pass the bottom repeats the last row. */
static inline void strip_of(uint8_t **rows, Image image, ptrdiff_t top, int count) {
    for (int r = 0; r < count; r++)
        rows[r] = image.data + (top + r < image.height ? top + r : image.height - 1) * image.row_stride;
}

/* The strip after the one that is being summed. Unless it is asked for meanwhile, the CPU waits for it. */
typedef struct {
    uintptr_t start;
    ptrdiff_t share; /* the bytes to ask for at each of the steps */
} Ahead;

static inline Ahead strip_ahead(Image image, ptrdiff_t top, int count, ptrdiff_t steps) {
    ptrdiff_t row = image.width * image.channels * size_of(image.type);
    if (top + count >= image.height || image.row_stride < row || image.row_stride > 2 * row) return (Ahead){0, 0};
    return (Ahead){(uintptr_t)(image.data + (top + count) * image.row_stride), count * image.row_stride / steps};
}

static inline void prefetch(Ahead ahead, ptrdiff_t step) {
#ifdef __GNUC__
    for (ptrdiff_t at = 0; at < ahead.share; at += 64)
        __builtin_prefetch((const void *)(ahead.start + (uintptr_t)(step * ahead.share + at)));
#endif
}

/* For each of `length` outputs, a row of `most` indices and weights, of which the first `counts[i]` are used. */
typedef struct {
    ptrdiff_t length, most;
    const int32_t *indices, *counts;
    const char *weights;
    Type type; /* of the weights, and of the sums */
} Taps;

/* One output's row of Taps. */
typedef struct {
    ptrdiff_t count;
    const int32_t *indices;
    const void *weights;
    Type type;
    const uint32_t *pairs; /* per two integer weights: both low halves, then both high halves */
} Tap;

/* The inner loops: from bytes to bytes, or from samples of `type` to floats. */
typedef struct {
    /* out[i] = the sum over k of weights[k] * line[indices[k]][i]; bytes are rounded and clipped */
    void (*blend)(void *out, const uint8_t *in, Type type, ptrdiff_t stride, const Tap *tap, ptrdiff_t length);
    /* lines[i * strip + r] = rows[r][i], for i below length */
    void (*to_lines)(void *lines, uint8_t *const *rows, Type type, ptrdiff_t length);
    /* rows[r][i] = lines[i * strip + r] */
    void (*to_rows)(uint8_t *const *rows, const void *lines, ptrdiff_t length);
    int strip;
    /* A short cut, or NULL: the whole horizontal pass, for pixels of four channels and sums in doubles. */
    void (*across_fours)(Image in, Image out, const Tap *taps);
} Loops;

extern const Loops portable_bytes, portable_floats;
#ifdef HAVE_AVX2
extern const Loops avx2_bytes, avx2_floats;
int cpu_has_avx2(void);
#if defined(_MSC_VER) && !defined(__clang__)
#define AVX2
#else
#define AVX2 __attribute__((target("avx2")))
#endif
#endif

/* One pass. Returns 0, or -1 when memory runs out. */
int blend_pass(Image in, Image out, Taps taps, int horizontal, const Loops *loops);

/* Both axes of an image of bytes at once, from two neighbours on each. */
void interpolate_as_opencv(Image in, Image out, Taps across, Taps down);
void interpolate_as_tensorflow(Image in, Image out, Taps across, Taps down);

/* PNG rows, each led by its filter's number, to pixels of 1 to 4 bytes. Returns -1 for an unknown filter. */
int unfilter(const uint8_t *in, Image out);

/* `squares` is the sum of squared distances from the mean. A NaN or an infinity makes it NaN. */
typedef struct {
    double low, high, mean, squares;
} Summary;

Summary summarise(const char *floats, ptrdiff_t length);

#endif
