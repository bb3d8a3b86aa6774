/* Bilinear resizes of bytes that are not two weighted sums, because each library rounds in its own way. */
#include "kernel.h"

void interpolate_as_opencv(Image in, Image out, Taps across, Taps down) {
    const int32_t *x = (const int32_t *)across.weights, *y = (const int32_t *)down.weights; /* in 2048ths */
    for (ptrdiff_t row = 0; row < out.height; row++) {
        const uint8_t *upper = in.data + down.indices[2 * row] * in.row_stride;
        const uint8_t *lower = in.data + down.indices[2 * row + 1] * in.row_stride;
        const int32_t upper_weight = y[2 * row], lower_weight = y[2 * row + 1];
        uint8_t *target = out.data + row * out.row_stride;
        for (ptrdiff_t i = 0; i < out.width; i++) {
            ptrdiff_t left = across.indices[2 * i] * in.pixel_stride, right = across.indices[2 * i + 1] * in.pixel_stride;
            const int32_t left_weight = x[2 * i], right_weight = x[2 * i + 1];
            for (ptrdiff_t c = 0; c < in.channels; c++) {
                int32_t a = (left_weight * upper[left + c] + right_weight * upper[right + c]) >> 4;
                int32_t b = (left_weight * lower[left + c] + right_weight * lower[right + c]) >> 4;
                *target++ = (uint8_t)(((upper_weight * a >> 16) + (lower_weight * b >> 16) + 2) >> 2);
            }
        }
    }
}

static inline float between(float a, float b, float share) { return a + (b - a) * share; }

void interpolate_as_tensorflow(Image in, Image out, Taps across, Taps down) {
    const float *x = (const float *)across.weights, *y = (const float *)down.weights;
    for (ptrdiff_t row = 0; row < out.height; row++) {
        const uint8_t *upper = in.data + down.indices[2 * row] * in.row_stride;
        const uint8_t *lower = in.data + down.indices[2 * row + 1] * in.row_stride;
        const float lower_share = y[2 * row + 1];
        float *target = (float *)(out.data + row * out.row_stride);
        for (ptrdiff_t i = 0; i < out.width; i++) {
            ptrdiff_t left = across.indices[2 * i] * in.pixel_stride, right = across.indices[2 * i + 1] * in.pixel_stride;
            const float right_share = x[2 * i + 1];
            for (ptrdiff_t c = 0; c < in.channels; c++)
                *target++ = between(between(upper[left + c], upper[right + c], right_share),
                                    between(lower[left + c], lower[right + c], right_share), lower_share);
        }
    }
}
