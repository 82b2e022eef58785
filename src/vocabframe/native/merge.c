/* The words of a BPE training and the count of each adjacent pair. merge.py is the plain twin.
 *
 * All words lie in one array of cells, with an EDGE around each. A merge writes its token into
 * the left cell and makes a gap of the right one. Each pair lists the places where it has stood,
 * so a merge visits only those, however long the words are.
 */
#include <Python.h>

#include "merge_words.h"

static void destroy(PyObject *capsule) {
    Words *w = PyCapsule_GetPointer(capsule, "words");
    void *all[] = {w->cells, w->runs.at, w->places.at, w->heap.at, w->table,
                   w->left.sums.at, w->left.symbols.at, w->left.sightings.at,
                   w->right.sums.at, w->right.symbols.at, w->right.sightings.at, w};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) free(all[i]);
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer symbols, lengths, counts;
    unsigned long long seed, floor = 0;
    if (!PyArg_ParseTuple(arguments, "y*y*y*K|K", &symbols, &lengths, &counts, &seed, &floor))
        return NULL;
    size_t width = symbols.itemsize == 1 ? 1 : 4;
    Input in = {symbols.buf, width, (size_t)symbols.len / width, (size_t)lengths.len / 8,
                lengths.buf, counts.buf};
    PyObject *capsule = NULL;
    Words *words = NULL;
    if (lengths.len != counts.len || !is_consistent(&in)) {
        PyErr_SetString(PyExc_ValueError, "the symbols, lengths and counts do not fit together");
    } else if (!(words = calloc(1, sizeof *words))) {
        PyErr_NoMemory();
    } else if (!(capsule = PyCapsule_New(words, "words", destroy))) {
        free(words);
    } else {
        bool done;
        words->seed = seed, words->floor = floor, words->bar = UINT64_MAX;
        Py_BEGIN_ALLOW_THREADS
        done = lay_out(words, in) && count_pairs(words, (uint32_t)(in.total + in.size + 1));
        Py_END_ALLOW_THREADS
        if (!done) {
            Py_CLEAR(capsule);
            PyErr_NoMemory();
        }
    }
    PyBuffer_Release(&symbols), PyBuffer_Release(&lengths), PyBuffer_Release(&counts);
    return capsule;
}

static PyObject *take_commonest(PyObject *Py_UNUSED(module), PyObject *capsule) {
    Words *words = PyCapsule_GetPointer(capsule, "words");
    if (!words) return NULL;
    while (words->heap.size || words->bar > 1) {
        if (!words->heap.size) {
            if (!lower_bar(words)) return PyErr_NoMemory();
            continue;
        }
        Candidate top = pop(words);
        const Pair *pair = find(words, top.key);
        if (pair->count == top.count)
            return Py_BuildValue("IIK", (unsigned)(top.key >> 32), (unsigned)top.key,
                                 (unsigned long long)top.count);
        push(words, pair);
    }
    Py_RETURN_NONE;
}

static PyObject *places_of(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    unsigned left, right;
    unsigned long long most;
    if (!PyArg_ParseTuple(arguments, "OIIK", &capsule, &left, &right, &most)) return NULL;
    const Words *words = PyCapsule_GetPointer(capsule, "words");
    if (!words) return NULL;
    const Pair *pair = find(words, key_of(left, right));
    PyObject *found = PySet_New(NULL); /* since a place may be listed twice */
    for (size_t i = 0; found && i < pair->places && (size_t)PySet_Size(found) < most; i++) {
        uint32_t place = words->places.at[pair->first + i];
        if (words->cells[place] != left || words->cells[after(words->cells, place)] != right)
            continue;
        PyObject *number = PyLong_FromUnsignedLong(place);
        if (!number || PySet_Add(found, number)) Py_CLEAR(found);
        Py_XDECREF(number);
    }
    return found;
}

static PyObject *requeue(PyObject *Py_UNUSED(module), PyObject *capsule) {
    Words *words = PyCapsule_GetPointer(capsule, "words");
    if (!words) return NULL;
    words->heap.size = 0, words->bar = UINT64_MAX;
    Py_RETURN_NONE;
}

static PyObject *merge(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    unsigned left, right, token;
    if (!PyArg_ParseTuple(arguments, "OIII", &capsule, &left, &right, &token)) return NULL;
    Words *words = PyCapsule_GetPointer(capsule, "words");
    if (!words) return NULL;
    if (token >= EDGE || token == left || token == right)
        return PyErr_Format(PyExc_ValueError, "%u cannot be the token of this merge", token);
    uint64_t made = 0;
    bool done;
    Py_BEGIN_ALLOW_THREADS
    done = merge_pair(words, left, right, token, &made);
    Py_END_ALLOW_THREADS
    return done ? PyLong_FromUnsignedLongLong(made) : PyErr_NoMemory();
}

static PyObject *add_uses(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    Py_buffer totals;
    if (!PyArg_ParseTuple(arguments, "Ow*", &capsule, &totals)) return NULL;
    const Words *words = PyCapsule_GetPointer(capsule, "words");
    uint32_t place = 0;
    for (size_t run = 0; words && run < words->runs.size; run++)
        while (place + 1 < words->runs.at[run].end) {
            uint32_t symbol = words->cells[place = after(words->cells, place)];
            if (symbol != EDGE && symbol < (size_t)totals.len / 8)
                ((uint64_t *)totals.buf)[symbol] += words->runs.at[run].count;
        }
    PyBuffer_Release(&totals);
    return words ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS,
     "(symbols: u8|u32, lengths: i64, counts: u64, seed, floor=0) -> words"},
    {"take_commonest", take_commonest, METH_O, "(words) -> (left, right, count), or None"},
    {"places_of", places_of, METH_VARARGS, "(words, left, right, most) -> a set of places"},
    {"requeue", requeue, METH_O, "(words): the pairs that were passed over come up again"},
    {"merge", merge, METH_VARARGS, "(words, left, right, token) -> how many tokens were made"},
    {"add_uses", add_uses, METH_VARARGS, "(words, totals: u64): adds each symbol's count"},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_merge", .m_methods = functions};

PyMODINIT_FUNC PyInit__merge(void) { return PyModuleDef_Init(&definition); }
