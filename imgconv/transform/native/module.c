/* The Python face of the kernel. Every size is checked here, then the GIL is released. */
#include <Python.h>
#include <string.h>

#include "kernel.h"

static const Loops *best_loops = &portable_loops;

static PyObject *refuse(const char *why) {
    PyErr_SetString(PyExc_ValueError, why);
    return NULL;
}

static int is_image(const Py_buffer *view) {
    return view->ndim == 3 && view->shape[0] > 0 && view->shape[1] > 0 && view->shape[2] > 0;
}

static Image image_of(const Py_buffer *view) {
    /* The stride of an axis of length 1 means nothing, and NumPy may put anything there. */
    return (Image){view->buf, view->shape[0], view->shape[1], view->shape[2],
                   view->shape[0] > 1 ? view->strides[0] : 0,
                   view->shape[1] > 1 ? view->strides[1] : view->shape[2]};
}

static int has_packed_rows(const Py_buffer *view, int may_mirror) {
    Image image = image_of(view);
    return view->itemsize == 1 && (image.channels == 1 || view->strides[2] == 1) &&
           (image.pixel_stride == image.channels || (may_mirror && image.pixel_stride == -image.channels));
}

static int is_valid(Axis axis) {
    return axis.source <= INT32_MAX && axis.scaled <= INT32_MAX && axis.start >= 0 && axis.kept <= axis.scaled &&
           axis.start <= axis.scaled - axis.kept;
}

static PyObject *resize_views(const Py_buffer *from, const Py_buffer *to, Axis x, Axis y, int filter,
                              int vertical_first, int simd) {
    if (!is_image(from) || !is_image(to) || from->shape[2] != to->shape[2])
        return refuse("source and target must be H x W x C, not empty, with the same C");
    if (!has_packed_rows(from, 1) || !has_packed_rows(to, 0))
        return refuse("source and target must be bytes, with no gaps within a row");
    Image in = image_of(from), out = image_of(to);
    x.source = in.width, x.kept = out.width;
    y.source = in.height, y.kept = out.height;
    if (!is_valid(x) || !is_valid(y)) return refuse("the target must lie inside the scaled image");
    if (filter < 0 || filter >= FILTER_COUNT) return refuse("unknown filter");

    int status;
    Py_BEGIN_ALLOW_THREADS
    status = filter == CV_LINEAR ? resample_cv_linear(in, out, x, y)
                                 : resample(in, out, x, y, filter, vertical_first, simd ? best_loops : &portable_loops);
    Py_END_ALLOW_THREADS
    return status == 0 ? Py_BuildValue("") : PyErr_NoMemory();
}

static PyObject *resize(PyObject *module, PyObject *args) {
    PyObject *source, *target, *result = NULL;
    Py_ssize_t width, height, left, top;
    int filter, vertical_first, simd;
    Py_buffer from = {0}, to = {0};
    (void)module;
    if (PyArg_ParseTuple(args, "OO(nn)(nn)ipp", &source, &target, &width, &height, &left, &top, &filter,
                         &vertical_first, &simd) &&
        PyObject_GetBuffer(source, &from, PyBUF_STRIDES) == 0 && PyObject_GetBuffer(target, &to, PyBUF_STRIDED) == 0)
        result = resize_views(&from, &to, (Axis){0, width, left, 0}, (Axis){0, height, top, 0}, filter,
                              vertical_first, simd);
    PyBuffer_Release(&from);
    PyBuffer_Release(&to);
    return result;
}

typedef struct {
    const uint8_t *in;
    const char *entries;
    char *out;
    Py_ssize_t width;
} Line;

/* Inlined with constant steps and size, each memcpy is one move and each address one addition. */
static inline void look_up_line(Line line, Py_ssize_t in_step, Py_ssize_t out_step, size_t size) {
    for (; line.width >= 8; line.width -= 8, line.in += 8 * in_step, line.out += 8 * out_step)
        for (int k = 0; k < 8; k++) memcpy(line.out + k * out_step, line.entries + line.in[k * in_step] * size, size);
    for (Py_ssize_t k = 0; k < line.width; k++)
        memcpy(line.out + k * out_step, line.entries + line.in[k * in_step] * size, size);
}

static void look_up_all(const Py_buffer *from, const char *table, const Py_buffer *to) {
    const Py_ssize_t size = to->itemsize, in_step = from->strides[1], out_step = to->strides[1];
    for (Py_ssize_t row = 0; row < from->shape[0]; row++) {
        for (Py_ssize_t c = 0; c < from->shape[2]; c++) {
            Line line = {(const uint8_t *)from->buf + row * from->strides[0] + c * from->strides[2],
                         table + c * 256 * size, (char *)to->buf + row * to->strides[0] + c * to->strides[2],
                         from->shape[1]};
            if (size == 4 && in_step == 3 && out_step == 4) look_up_line(line, 3, 4, 4); /* RGB to float planes */
            else if (size == 4) look_up_line(line, in_step, out_step, 4);
            else if (size == 1) look_up_line(line, in_step, out_step, 1);
            else if (size == 2) look_up_line(line, in_step, out_step, 2);
            else look_up_line(line, in_step, out_step, 8);
        }
    }
}

static PyObject *look_up_views(const Py_buffer *from, const Py_buffer *table, const Py_buffer *to) {
    if (!is_image(from) || !is_image(to) || memcmp(from->shape, to->shape, 3 * sizeof(Py_ssize_t)) != 0)
        return refuse("source and target must have the same H x W x C, not empty");
    Py_ssize_t size = to->itemsize;
    if (from->itemsize != 1 || (size != 1 && size != 2 && size != 4 && size != 8))
        return refuse("the source must be bytes, and the target's items 1, 2, 4 or 8 bytes");
    if (table->len / (256 * size) != from->shape[2]) return refuse("the table must have 256 items per channel");

    Py_BEGIN_ALLOW_THREADS
    look_up_all(from, table->buf, to);
    Py_END_ALLOW_THREADS
    return Py_BuildValue("");
}

static PyObject *look_up(PyObject *module, PyObject *args) {
    PyObject *source, *entries, *target, *result = NULL;
    Py_buffer from = {0}, table = {0}, to = {0};
    (void)module;
    if (PyArg_ParseTuple(args, "OOO", &source, &entries, &target) &&
        PyObject_GetBuffer(source, &from, PyBUF_STRIDES) == 0 && PyObject_GetBuffer(entries, &table, PyBUF_SIMPLE) == 0 &&
        PyObject_GetBuffer(target, &to, PyBUF_STRIDED) == 0)
        result = look_up_views(&from, &table, &to);
    PyBuffer_Release(&from);
    PyBuffer_Release(&table);
    PyBuffer_Release(&to);
    return result;
}

static PyObject *unfilter_views(const Py_buffer *from, const Py_buffer *to) {
    if (!is_image(to) || !has_packed_rows(to, 0) || to->shape[2] > 4)
        return refuse("the target must be H x W x C bytes, not empty, with C up to 4");
    if (from->len != to->len + to->shape[0]) return refuse("the rows do not have the target's size");
    int status;
    Py_BEGIN_ALLOW_THREADS
    status = unfilter(from->buf, image_of(to));
    Py_END_ALLOW_THREADS
    return status == 0 ? Py_BuildValue("") : refuse("a row has an unknown filter");
}

static PyObject *summarise_views(const Py_buffer *from, const Py_buffer *to) {
    Py_ssize_t count = to->len / (Py_ssize_t)sizeof(Summary), floats = from->len / (Py_ssize_t)sizeof(float);
    if (count < 1 || floats < count || floats % count != 0)
        return refuse("the source must be one equal run of float32 for every four float64 of the target");
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t run = 0; run < count; run++) {
        Summary found = summarise((const char *)from->buf + run * (floats / count) * sizeof(float), floats / count);
        memcpy((char *)to->buf + run * sizeof found, &found, sizeof found);
    }
    Py_END_ALLOW_THREADS
    return Py_BuildValue("");
}

/* Calls `work` with a contiguous source and a writable target. */
static PyObject *with_views(PyObject *args, int target_flags, PyObject *(*work)(const Py_buffer *, const Py_buffer *)) {
    PyObject *source, *target, *result = NULL;
    Py_buffer from = {0}, to = {0};
    if (PyArg_ParseTuple(args, "OO", &source, &target) && PyObject_GetBuffer(source, &from, PyBUF_SIMPLE) == 0 &&
        PyObject_GetBuffer(target, &to, target_flags) == 0)
        result = work(&from, &to);
    PyBuffer_Release(&from);
    PyBuffer_Release(&to);
    return result;
}

static PyObject *unfilter_png(PyObject *module, PyObject *args) {
    (void)module;
    return with_views(args, PyBUF_STRIDED, unfilter_views);
}

static PyObject *summarise_runs(PyObject *module, PyObject *args) {
    (void)module;
    return with_views(args, PyBUF_WRITABLE, summarise_views);
}

static PyMethodDef methods[] = {
    {"resize", resize, METH_VARARGS,
     "resize(source, target, scaled, corner, filter, vertical_first, simd)\n\n"
     "Fill target with the window at corner (x, y) of source scaled to (width, height)."},
    {"look_up", look_up, METH_VARARGS,
     "look_up(source, table, target)\n\ntarget[y, x, c] = table[c, source[y, x, c]]"},
    {"unfilter_png", unfilter_png, METH_VARARGS,
     "unfilter_png(rows, target)\n\nFill target from the inflated rows of an 8-bit PNG."},
    {"summarise", summarise_runs, METH_VARARGS,
     "summarise(source, target)\n\nThe least, greatest, mean and summed squares of each run of float32."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_kernel", .m_methods = methods};

PyMODINIT_FUNC PyInit__kernel(void) {
#ifdef HAVE_AVX2
    if (cpu_has_avx2()) best_loops = &avx2_loops;
#endif
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddIntConstant(module, "AVX2", best_loops != &portable_loops) < 0) Py_CLEAR(module);
    return module;
}
