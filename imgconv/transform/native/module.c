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

/* Inlined with a constant `size`, so that each memcpy is one move. */
static inline void look_up_all(const Py_buffer *from, const char *table, const Py_buffer *to, size_t size) {
    const Py_ssize_t width = from->shape[1], in_step = from->strides[1], out_step = to->strides[1];
    for (Py_ssize_t row = 0; row < from->shape[0]; row++) {
        for (Py_ssize_t c = 0; c < from->shape[2]; c++) {
            const uint8_t *in = (const uint8_t *)from->buf + row * from->strides[0] + c * from->strides[2];
            char *out = (char *)to->buf + row * to->strides[0] + c * to->strides[2];
            const char *entries = table + (size_t)c * 256 * size;
            Py_ssize_t i = 0;
            for (; i + 8 <= width; i += 8)
                for (int k = 0; k < 8; k++)
                    memcpy(out + (i + k) * out_step, entries + in[(i + k) * in_step] * size, size);
            for (; i < width; i++) memcpy(out + i * out_step, entries + in[i * in_step] * size, size);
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
    if (size == 1) look_up_all(from, table->buf, to, 1);
    if (size == 2) look_up_all(from, table->buf, to, 2);
    if (size == 4) look_up_all(from, table->buf, to, 4);
    if (size == 8) look_up_all(from, table->buf, to, 8);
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

static PyMethodDef methods[] = {
    {"resize", resize, METH_VARARGS,
     "resize(source, target, scaled, corner, filter, vertical_first, simd)\n\n"
     "Fill target with the window at corner (x, y) of source scaled to (width, height)."},
    {"look_up", look_up, METH_VARARGS,
     "look_up(source, table, target)\n\ntarget[y, x, c] = table[c, source[y, x, c]]"},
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
