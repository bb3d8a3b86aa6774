/* The Python face of the kernel. Every size is checked here, then the GIL is released. */
#include <Python.h>
#include <string.h>

#include "kernel.h"

static int has_avx2;

static PyObject *refuse(const char *why) {
    PyErr_SetString(PyExc_ValueError, why);
    return NULL;
}

static int is_image(const Py_buffer *view) {
    return view->ndim == 3 && view->shape[0] > 0 && view->shape[1] > 0 && view->shape[2] > 0;
}

static Type type_of(const Py_buffer *view) {
    const char *format = view->format ? view->format : "B";
    if (format[1] != '\0') return OTHER_TYPE; /* another byte order, or not aligned */
    switch (format[0]) {
    case 'B': return UINT8;
    case 'H': return UINT16;
    case 'h': return INT16;
    case 'i':
    case 'l': return view->itemsize == 4 ? INT32 : OTHER_TYPE;
    case 'f': return FLOAT32;
    case 'd': return FLOAT64;
    default: return OTHER_TYPE;
    }
}

static Image image_of(const Py_buffer *view) {
    /* The stride of an axis of length 1 means nothing, and NumPy may put anything there. */
    return (Image){view->buf, view->shape[0], view->shape[1], view->shape[2],
                   view->shape[0] > 1 ? view->strides[0] : 0,
                   view->shape[1] > 1 ? view->strides[1] : view->shape[2] * view->itemsize, type_of(view)};
}

static int has_packed_pixels(const Py_buffer *view) {
    return is_image(view) && (view->shape[2] == 1 || view->strides[2] == view->itemsize);
}

static int has_packed_rows(const Py_buffer *view) {
    return has_packed_pixels(view) && image_of(view).pixel_stride == view->shape[2] * view->itemsize;
}

/* Fills `taps` from the views of its indices, weights and counts, if they lead from `source` samples to `length`. */
static int read_taps(Taps *taps, const Py_buffer views[3], ptrdiff_t source, ptrdiff_t length) {
    for (int n = 0; n < 3; n++)
        if (views[n].ndim != (n < 2 ? 2 : 1) || views[n].shape[0] != length || !PyBuffer_IsContiguous(views + n, 'C'))
            return 0;
    if (type_of(views) != INT32 || type_of(views + 2) != INT32 || views[0].shape[1] != views[1].shape[1]) return 0;
    *taps = (Taps){length, views[0].shape[1], views[0].buf, views[2].buf, views[1].buf, type_of(views + 1)};
    int valid = taps->type == INT32 || taps->type == FLOAT32 || taps->type == FLOAT64;
    for (ptrdiff_t i = 0; i < length; i++) valid &= taps->counts[i] >= 0 && taps->counts[i] <= taps->most;
    for (ptrdiff_t k = 0; k < length * taps->most; k++) valid &= taps->indices[k] >= 0 && taps->indices[k] < source;
    return valid;
}

static const Loops *loops_for(Type sums, int simd) {
#ifdef HAVE_AVX2
    if (simd && has_avx2) return sums == INT32 ? &avx2_bytes : &avx2_floats;
#endif
    (void)simd;
    return sums == INT32 ? &portable_bytes : &portable_floats;
}

static PyObject *blend_views(const Py_buffer *views, int horizontal, int simd) {
    if (!has_packed_rows(views) || !has_packed_rows(views + 1) || views[1].readonly)
        return refuse("source and target must be H x W x C, not empty, with no gaps within a row");
    Image in = image_of(views), out = image_of(views + 1);
    Taps taps;
    if (in.channels != out.channels || (horizontal ? in.height != out.height : in.width != out.width) ||
        !read_taps(&taps, views + 2, views[0].shape[horizontal], views[1].shape[horizontal]))
        return refuse("the taps must lead from the source to the target");
    int in_floats = in.type == UINT8 || in.type == UINT16 || in.type == INT16 || in.type == FLOAT32;
    if (taps.type == INT32 ? in.type != UINT8 || out.type != UINT8 : !in_floats || out.type != FLOAT32)
        return refuse("integer weights take bytes to bytes, and float weights take 8 or 16 bits or float32 to float32");

    int status;
    Py_BEGIN_ALLOW_THREADS
    status = blend_pass(in, out, taps, horizontal, loops_for(taps.type, simd));
    Py_END_ALLOW_THREADS
    return status == 0 ? Py_BuildValue("") : PyErr_NoMemory();
}

static PyObject *interpolate_views(const Py_buffer *views) {
    if (!has_packed_pixels(views) || !has_packed_rows(views + 1) || views[1].readonly)
        return refuse("source and target must be H x W x C, not empty, with no gaps within a pixel");
    Image in = image_of(views), out = image_of(views + 1);
    Taps across, down;
    if (in.channels != out.channels || !read_taps(&across, views + 2, in.width, out.width) ||
        !read_taps(&down, views + 5, in.height, out.height) || across.most != 2 || down.most != 2)
        return refuse("the taps must lead from the source to the target, with two neighbours each");
    Type sums = out.type == UINT8 ? INT32 : FLOAT32;
    if (in.type != UINT8 || (out.type != UINT8 && out.type != FLOAT32) || across.type != sums || down.type != sums)
        return refuse("integer weights take bytes to bytes, and float32 weights take bytes to float32");

    Py_BEGIN_ALLOW_THREADS
    (sums == INT32 ? interpolate_as_opencv : interpolate_as_tensorflow)(in, out, across, down);
    Py_END_ALLOW_THREADS
    return Py_BuildValue("");
}

static void release_views(Py_buffer *views, int count) {
    while (count--) PyBuffer_Release(views + count);
}

/* Returns 0 with an error set, and nothing held, unless every object has a buffer. */
static int get_views(PyObject *const *objects, Py_buffer *views, int count) {
    for (int n = 0; n < count; n++) {
        if (PyObject_GetBuffer(objects[n], views + n, PyBUF_RECORDS_RO) != 0) {
            release_views(views, n);
            return 0;
        }
    }
    return 1;
}

static PyObject *blend(PyObject *module, PyObject *args) {
    PyObject *arrays[5];
    Py_buffer views[5];
    int horizontal, simd;
    (void)module;
    if (!PyArg_ParseTuple(args, "OO(OOO)pp", arrays, arrays + 1, arrays + 2, arrays + 3, arrays + 4, &horizontal, &simd) ||
        !get_views(arrays, views, 5))
        return NULL;
    PyObject *result = blend_views(views, horizontal, simd);
    release_views(views, 5);
    return result;
}

static PyObject *interpolate(PyObject *module, PyObject *args) {
    PyObject *arrays[8];
    Py_buffer views[8];
    (void)module;
    if (!PyArg_ParseTuple(args, "OO(OOO)(OOO)", arrays, arrays + 1, arrays + 2, arrays + 3, arrays + 4, arrays + 5,
                          arrays + 6, arrays + 7) ||
        !get_views(arrays, views, 8))
        return NULL;
    PyObject *result = interpolate_views(views);
    release_views(views, 8);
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
    if (!has_packed_rows(to) || to->itemsize != 1 || to->shape[2] > 4)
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
    {"blend", blend, METH_VARARGS,
     "blend(source, target, taps, horizontal, simd)\n\nOne pass of a resize. Taps are (indices, weights, counts)."},
    {"interpolate", interpolate, METH_VARARGS,
     "interpolate(source, target, across, down)\n\nBytes to bytes as OpenCV, or to float32 as TensorFlow."},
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
    has_avx2 = cpu_has_avx2() != 0;
#endif
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED); /* the kernel keeps no state */
#endif
    if (module && PyModule_AddIntConstant(module, "AVX2", has_avx2) < 0) Py_CLEAR(module);
    return module;
}
