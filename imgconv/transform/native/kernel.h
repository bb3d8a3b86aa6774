/* The kernel's main job is 8-bit resizing in Pillow's and OpenCV's integer arithmetic.
 *
 * One routine, `blend`, does the arithmetic of both passes: it mixes whole lines of bytes. The
 * vertical pass gives it the image's rows. The horizontal pass first turns a strip of rows on its
 * side, so that each column is a line. Neither needs to know how many channels there are. */
#ifndef IMGCONV_KERNEL_H
#define IMGCONV_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define HAVE_AVX2 1
#endif

enum { BILINEAR, NEAREST, BICUBIC, LANCZOS, BOX, CV_LINEAR, CV_NEAREST, FILTER_COUNT };

enum {
    PRECISION = 22, /* weights are fractions of 2^22, as in Pillow */
    LOW_BITS = 11,  /* AVX2 multiplies 16-bit numbers, so a weight is split in two here */
    STRIP = 32,     /* rows that the horizontal pass takes at once */
};

/* Strides are in bytes and may be negative. A pixel's channels are adjacent. */
typedef struct {
    uint8_t *data;
    ptrdiff_t height, width, channels, row_stride, pixel_stride;
} Image;

/* One axis of a resize: `source` samples become `scaled`, of which `kept` from `start` are wanted. */
typedef struct {
    ptrdiff_t source, scaled, start, kept;
} Axis;

/* What one output sample reads: `count` neighbours from `first`. */
typedef struct {
    ptrdiff_t first, count;
    int32_t *weights;
    uint32_t *pairs; /* per two weights: both low halves, then both high halves */
} Tap;

typedef struct {
    Tap *taps;
    ptrdiff_t length;
    ptrdiff_t low, high; /* together the taps read low..high-1; each `first` counts from `low` */
} Taps;

/* The inner loops, in a portable and an AVX2 version. */
typedef struct {
    /* out[i] = the sum over k of weights[k] * in[k * stride + i], rounded and clipped */
    void (*blend)(uint8_t *out, const uint8_t *in, ptrdiff_t stride, const Tap *tap, ptrdiff_t length);
    /* lines[i * STRIP + r] = rows[r][i], for i below length */
    void (*to_lines)(uint8_t *lines, uint8_t *const *rows, ptrdiff_t length);
    /* rows[r][i] = lines[i * STRIP + r] */
    void (*to_rows)(uint8_t *const *rows, const uint8_t *lines, ptrdiff_t length);
} Loops;

extern const Loops portable_loops;
#ifdef HAVE_AVX2
extern const Loops avx2_loops;
int cpu_has_avx2(void);
#endif

/* These return 0, or -1 when memory runs out. free() releases `taps->taps` and all it points to. */
int make_taps(Taps *taps, int filter, Axis axis, int mirrored);
int resample(Image in, Image out, Axis x, Axis y, int filter, int vertical_first, const Loops *loops);
int resample_cv_linear(Image in, Image out, Axis x, Axis y);

/* PNG rows, each led by its filter's number, to pixels of 1 to 4 bytes. Returns -1 for an unknown filter. */
int unfilter(const uint8_t *in, Image out);

/* `squares` is the sum of squared distances from the mean. A NaN or an infinity makes it NaN. */
typedef struct {
    double low, high, mean, squares;
} Summary;

Summary summarise(const char *floats, ptrdiff_t length);

#endif
