/* The Python module. It checks every buffer's size and bounds, so no argument can make a loop leave its memory.
 * runtime/_native.pyi describes the functions.
 */

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "native.h"

/* The buffers that one call holds. */
typedef struct {
    Py_buffer *views;
    size_t count;
} Held;

static bool fail(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) PyErr_NoMemory();
    return memory;
}

static bool hold(Held *held, PyObject *object, size_t alignment, Text *text) {
    Py_buffer *view = &held->views[held->count];
    if (PyObject_GetBuffer(object, view, PyBUF_SIMPLE)) return false;
    held->count++;
    text->start = view->len ? view->buf : (const byte *)"";
    text->end = text->start + view->len;
    return !view->len || (uintptr_t)view->buf % alignment == 0 || fail("a buffer is not aligned");
}

static void release(Held *held) {
    while (held->count) PyBuffer_Release(&held->views[--held->count]);
    free(held->views);
}

static PyObject *bytes_from(const void *start, size_t size) { return PyBytes_FromStringAndSize(start, (Py_ssize_t)size); }

/* It holds up to three buffers. */
static bool read_column(Held *held, PyObject *buffers, size_t rows, Column *column) {
    PyObject *validity, *offsets, *data;
    Py_ssize_t first_bit;
    Text bits, bounds;
    if (!PyArg_Parse(buffers, "(OnOO)", &validity, &first_bit, &offsets, &data)) return false;
    *column = (Column){.first_bit = (size_t)first_bit};
    if (!hold(held, data, 1, &column->data)) return false;
    if (validity != Py_None) {
        if (!hold(held, validity, 1, &bits)) return false;
        if (first_bit < 0 || length_of(bits) * 8 < column->first_bit + rows) return fail("the validity is too short");
        column->validity = bits.start;
    }
    if (offsets == Py_None) return length_of(column->data) / 8 >= rows || fail("there are too few integers");
    if (!hold(held, offsets, 4, &bounds)) return false;
    if (length_of(bounds) / 4 <= rows) return fail("there are too few offsets");
    const int32_t *at = column->offsets = (const int32_t *)bounds.start;
    int is_wrong = at[0] < 0 || (size_t)at[rows] > length_of(column->data);
    for (size_t row = 0; row < rows; row++) is_wrong |= at[row] > at[row + 1];
    return !is_wrong || fail("an offset is out of order, or outside the data");
}

/* It holds three buffers. */
static bool read_records(Held *held, PyObject *data, PyObject *starts, PyObject *ends, Records *records) {
    Text firsts, lasts;
    if (!hold(held, data, 1, &records->data) || !hold(held, starts, 8, &firsts) || !hold(held, ends, 8, &lasts))
        return false;
    if (length_of(firsts) != length_of(lasts)) return fail("there are not as many starts as ends");
    records->starts = (const int64_t *)(const void *)firsts.start;
    records->ends = (const int64_t *)(const void *)lasts.start;
    records->count = length_of(firsts) / 8;
    for (size_t row = 0; row < records->count; row++) {
        int64_t start = records->starts[row], end = records->ends[row];
        if (start < 0 || start > end || (size_t)end > length_of(records->data)) return fail("a record is outside the data");
    }
    return true;
}

static void close_builders(Builder *builders, size_t count) {
    for (size_t number = 0; builders && number < count; number++) builder_close(&builders[number]);
    free(builders);
}

static Builder *open_builders(size_t count, Records records) {
    Builder *builders = zeroed(count, sizeof(Builder));
    for (size_t number = 0; builders && number < count; number++) {
        if (builder_open(&builders[number], records.count, 2 * length_of(records.data) / count)) continue;
        close_builders(builders, count);
        return (Builder *)PyErr_NoMemory();
    }
    return builders;
}

/* The array's three buffers. */
static PyObject *built(const Builder *builder) {
    PyObject *validity = builder->nulls ? bytes_from(builder->validity, builder->rows / 8 + 1) : Py_NewRef(Py_None);
    return Py_BuildValue("(Ny#y#)", validity, builder->offsets, (Py_ssize_t)((builder->rows + 1) * sizeof(int32_t)),
                         builder->data, (Py_ssize_t)builder->size);
}

/* An empty list to fill, None, or an error. */
static PyObject *result_for(Outcome outcome, size_t width) {
    return outcome == DONE ? PyList_New((Py_ssize_t)width) : outcome == DECLINED ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

/* Takes over the item. If that is NULL, so becomes the list. */
static void set_item(PyObject **list, size_t index, PyObject *item) {
    if (!item || PyList_SetItem(*list, (Py_ssize_t)index, item)) Py_CLEAR(*list);
}

/* A column takes four bytes for each record, so short records of a wide table are left to the caller. */
static bool is_too_sparse(Records records, size_t width) {
    return !width || records.count > (length_of(records.data) + 1) / width;
}

static PyObject *py_line_ends(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *given, *result = NULL;
    int is_last;
    Text data;
    if (!PyArg_ParseTuple(arguments, "Op", &given, &is_last)) return NULL;
    Held held = {zeroed(1, sizeof(Py_buffer)), 0};
    if (held.views && hold(&held, given, 1, &data)) {
        LineEnd *found = NULL;
        size_t count = 0;
        bool is_done;
        Py_BEGIN_ALLOW_THREADS
        is_done = find_line_ends(data, is_last, &found, &count);
        Py_END_ALLOW_THREADS
        result = is_done ? bytes_from(found, count * sizeof(LineEnd)) : PyErr_NoMemory();
        free(found);
    }
    release(&held);
    return result;
}

static PyObject *py_pair_quotes(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *given, *result = NULL;
    byte quote, delimiter;
    int is_last;
    Text data;
    if (!PyArg_ParseTuple(arguments, "Obbp", &given, &quote, &delimiter, &is_last)) return NULL;
    Held held = {zeroed(1, sizeof(Py_buffer)), 0};
    if (held.views && hold(&held, given, 1, &data) && (result = bytes_from(NULL, length_of(data) / 64 * 8 + 8))) {
        void *inside = PyBytes_AsString(result);
        bool are_paired;
        Py_BEGIN_ALLOW_THREADS
        are_paired = pair_quotes(data, quote, delimiter, is_last, inside);
        Py_END_ALLOW_THREADS
        if (!are_paired) {
            Py_DECREF(result);
            result = Py_NewRef(Py_None);
        }
    }
    release(&held);
    return result;
}

static PyObject *py_split_csv(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *data, *starts, *ends, *null, *result = NULL;
    Py_ssize_t given_width;
    Dialect dialect;
    Records records;
    if (!PyArg_ParseTuple(arguments, "OOOnbiO", &data, &starts, &ends, &given_width, &dialect.delimiter, &dialect.quote, &null))
        return NULL;
    size_t width = given_width < 0 ? 0 : (size_t)given_width;
    Held held = {zeroed(4, sizeof(Py_buffer)), 0};
    Builder *columns = NULL;
    if (held.views && read_records(&held, data, starts, ends, &records) && hold(&held, null, 1, &dialect.null)) {
        if (is_too_sparse(records, width))
            result = Py_NewRef(Py_None);
        else if ((columns = open_builders(width, records))) {
            Outcome outcome;
            Py_BEGIN_ALLOW_THREADS
            outcome = split_csv(records, dialect, columns, width);
            Py_END_ALLOW_THREADS
            result = result_for(outcome, width);
            for (size_t number = 0; outcome == DONE && result && number < width; number++) {
                set_item(&result, number, built(&columns[number]));
                builder_close(&columns[number]);
            }
        }
    }
    close_builders(columns, width);
    release(&held);
    return result;
}

static PyObject *py_split_json(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *data, *starts, *ends, *names, *result = NULL;
    Records records;
    if (!PyArg_ParseTuple(arguments, "OOOO!", &data, &starts, &ends, &PyList_Type, &names)) return NULL;
    size_t width = (size_t)PyList_Size(names);
    Held held = {zeroed(3 + width, sizeof(Py_buffer)), 0};
    Key *keys = zeroed(width, sizeof(Key));
    Builder *columns = NULL;
    bool is_ready = held.views && keys && read_records(&held, data, starts, ends, &records);
    for (size_t number = 0; is_ready && number < width; number++)
        is_ready = hold(&held, PyList_GetItem(names, (Py_ssize_t)number), 1, &keys[number].name);
    if (is_ready && is_too_sparse(records, 2 * width))
        result = Py_NewRef(Py_None);
    else if (is_ready && (columns = open_builders(2 * width, records))) {
        for (size_t number = 0; number < width; number++)
            keys[number].raw = &columns[2 * number], keys[number].text = &columns[2 * number + 1];
        Outcome outcome;
        Py_BEGIN_ALLOW_THREADS
        outcome = split_json(records, keys, width);
        Py_END_ALLOW_THREADS
        result = result_for(outcome, width);
        for (size_t number = 0; outcome == DONE && result && number < width; number++) {
            Key key = keys[number];
            PyObject *text = key.has_strings ? built(key.text) : Py_NewRef(Py_None);
            set_item(&result, number, Py_BuildValue("(NNO)", built(key.raw), text, key.has_numbers ? Py_True : Py_False));
        }
    }
    close_builders(columns, 2 * width);
    free(keys);
    release(&held);
    return result;
}

static bool read_field(Held *held, PyObject *given, size_t rows, Field *field) {
    static const char *const names[] = {"int2", "int4",      "int8",        "float4", "float8", "numeric", "bool",
                                        "date", "timestamp", "timestamptz", "uuid",   "text",   "jsonb"};
    PyObject *buffers;
    const char *name;
    if (!PyArg_Parse(given, "(Osii)", &buffers, &name, &field->length, &field->scale)) return false;
    while (strcmp(name, names[field->type]))
        if (field->type++ == JSONB) return fail("the type is unknown");
    if (!read_column(held, buffers, rows, &field->column)) return false;
    if (!field->column.offsets && field->type > INT8) return fail("integers fit only an integer type");
    return (field->unverified = zeroed(rows, 1));
}

static PyObject *encoded(Field *fields, size_t width, size_t rows) {
    PyObject *out = bytes_from(NULL, encoded_size(fields, width, rows));
    PyObject *offsets = bytes_from(NULL, (rows + 1) * sizeof(int64_t)), *unverified = NULL;
    if (out && offsets) {
        void *out_start = PyBytes_AsString(out), *offsets_start = PyBytes_AsString(offsets);
        Py_BEGIN_ALLOW_THREADS
        encode_rows(fields, width, rows, out_start, offsets_start);
        Py_END_ALLOW_THREADS
        unverified = PyList_New((Py_ssize_t)width);
    }
    for (size_t number = 0; unverified && number < width; number++)
        set_item(&unverified, number, bytes_from(fields[number].unverified, fields[number].unverified_count ? rows : 0));
    return Py_BuildValue("(NNN)", out, offsets, unverified);
}

static PyObject *py_encode_rows(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *given;
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyList_Type, &given, &rows)) return NULL;
    size_t width = (size_t)PyList_Size(given);
    Held held = {zeroed(3 * width, sizeof(Py_buffer)), 0};
    Field *fields = zeroed(width, sizeof(Field));
    bool is_ready = held.views && fields && ((width && rows >= 0) || fail("there is nothing to encode"));
    for (size_t number = 0; is_ready && number < width; number++)
        is_ready = read_field(&held, PyList_GetItem(given, (Py_ssize_t)number), (size_t)rows, &fields[number]);
    PyObject *result = is_ready ? encoded(fields, width, (size_t)rows) : NULL;
    for (size_t number = 0; fields && number < width; number++) free(fields[number].unverified);
    free(fields);
    release(&held);
    return result;
}

static PyObject *as_text(TextField *fields, size_t width, size_t rows) {
    size_t size;
    Py_BEGIN_ALLOW_THREADS
    size = text_size(fields, width, rows);
    Py_END_ALLOW_THREADS
    PyObject *out = bytes_from(NULL, size), *offsets = bytes_from(NULL, (rows + 1) * sizeof(int64_t));
    if (out && offsets) {
        void *out_start = PyBytes_AsString(out), *offsets_start = PyBytes_AsString(offsets);
        Py_BEGIN_ALLOW_THREADS
        text_rows(fields, width, rows, out_start, offsets_start);
        Py_END_ALLOW_THREADS
    }
    return Py_BuildValue("(NN)", out, offsets);
}

static PyObject *py_text_rows(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *given;
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyList_Type, &given, &rows)) return NULL;
    size_t width = (size_t)PyList_Size(given);
    Held held = {zeroed(3 * width, sizeof(Py_buffer)), 0};
    TextField *fields = zeroed(width, sizeof(TextField));
    bool is_ready = held.views && fields && ((width && rows >= 0) || fail("there is nothing to encode"));
    for (size_t number = 0; is_ready && number < width; number++)
        is_ready = read_column(&held, PyList_GetItem(given, (Py_ssize_t)number), (size_t)rows, &fields[number].column);
    PyObject *result = is_ready ? as_text(fields, width, (size_t)rows) : NULL;
    free(fields);
    release(&held);
    return result;
}

static PyObject *py_shapes_of(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *buffers, *result = NULL;
    Py_ssize_t rows;
    Column column;
    if (!PyArg_ParseTuple(arguments, "On", &buffers, &rows)) return NULL;
    Held held = {zeroed(3, sizeof(Py_buffer)), 0};
    if (held.views && read_column(&held, buffers, (size_t)rows, &column) && (column.offsets || fail("it is not text"))) {
        int shapes;
        Py_BEGIN_ALLOW_THREADS
        shapes = shapes_of(&column, (size_t)rows);
        Py_END_ALLOW_THREADS
        result = PyLong_FromLong(shapes);
    }
    release(&held);
    return result;
}

static PyObject *py_hash_rows(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *given;
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyList_Type, &given, &rows)) return NULL;
    size_t width = (size_t)PyList_Size(given);
    Held held = {zeroed(3 * width, sizeof(Py_buffer)), 0};
    Column *columns = zeroed(width, sizeof(Column));
    unsigned int *seeds = zeroed(width, sizeof(unsigned int));
    bool is_ready = held.views && columns && seeds && (rows >= 0 || fail("the count is negative"));
    for (size_t number = 0; is_ready && number < width; number++) {
        PyObject *buffers;
        is_ready = PyArg_Parse(PyList_GetItem(given, (Py_ssize_t)number), "(OI)", &buffers, &seeds[number]) &&
                   read_column(&held, buffers, (size_t)rows, &columns[number]) &&
                   (columns[number].offsets || fail("it is not text"));
    }
    uint64_t *hashes = is_ready ? zeroed((size_t)rows, sizeof(uint64_t)) : NULL;
    if (hashes) {
        Py_BEGIN_ALLOW_THREADS
        hash_rows(columns, seeds, width, (size_t)rows, hashes);
        Py_END_ALLOW_THREADS
    }
    PyObject *result = hashes ? bytes_from(hashes, (size_t)rows * sizeof(uint64_t)) : NULL;
    free(hashes);
    free(seeds);
    free(columns);
    release(&held);
    return result;
}

static PyObject *sum_as_tuple(Sum sum) {
    return Py_BuildValue("(ddnddnKd)", sum.sum + sum.error, sum.magnitude, (Py_ssize_t)sum.parts, sum.least, sum.most,
                         (Py_ssize_t)sum.misfits, (unsigned long long)sum.step, sum.last);
}

static PyObject *py_add_up(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *buffers, *result = NULL;
    Py_ssize_t rows;
    Column column;
    if (!PyArg_ParseTuple(arguments, "On", &buffers, &rows)) return NULL;
    Held held = {zeroed(3, sizeof(Py_buffer)), 0};
    byte *unread = NULL;
    if (held.views && read_column(&held, buffers, (size_t)rows, &column) && (column.offsets || fail("it is not text")) &&
        (unread = zeroed((size_t)rows, 1))) {
        Sum sums[2];
        /* A few rows take less time than handing the interpreter to another thread. */
        PyThreadState *state = rows > 1000 ? PyEval_SaveThread() : NULL;
        size_t unread_count = add_up(&column, (size_t)rows, sums, unread);
        if (state) PyEval_RestoreThread(state);
        result = Py_BuildValue("((NN)N)", sum_as_tuple(sums[0]), sum_as_tuple(sums[1]),
                               bytes_from(unread, unread_count ? (size_t)rows : 0));
    }
    free(unread);
    release(&held);
    return result;
}

static PyMethodDef functions[] = {
    {"line_ends", py_line_ends, METH_VARARGS, NULL},
    {"pair_quotes", py_pair_quotes, METH_VARARGS, NULL},
    {"split_csv", py_split_csv, METH_VARARGS, NULL},
    {"split_json", py_split_json, METH_VARARGS, NULL},
    {"encode_rows", py_encode_rows, METH_VARARGS, NULL},
    {"text_rows", py_text_rows, METH_VARARGS, NULL},
    {"shapes_of", py_shapes_of, METH_VARARGS, NULL},
    {"hash_rows", py_hash_rows, METH_VARARGS, NULL},
    {"add_up", py_add_up, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "loadstone.runtime._native", .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
