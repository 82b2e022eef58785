/* The first stage of counting: cuts texts into chunks, and sums the equal ones. See count.py. */

#include <Python.h>

#include "count_cuts.h"
#include "count_table.h"

enum {
    WINDOW = 1024,     /* bytes whose slots are fetched before any of them is probed */
    WORTH_BINS = 4096, /* bytes from which chunks of one byte go to bins, and not to the table */
};

typedef struct {
    Table table;
    Rule rule;
    size_t limit; /* of the table's memory */
} Counter;

typedef struct {
    const uint8_t *text;
    size_t size;
    const uint64_t *marks; /* a bit for each byte that begins a chunk, and one for the end */
} Marked;

typedef enum { DONE, FULL, NO_MEMORY, TOO_LONG } Outcome;

static inline size_t next_mark(const uint64_t *marks, size_t from) {
    size_t word = from / 64, shift = from % 64;
    uint64_t ahead = marks[word] >> shift | marks[word + 1] << 1 << (63 - shift);
    if (ahead) return from + (size_t)lowest_bit(ahead);
    while (!marks[++word]) continue;
    return word * 64 + (size_t)lowest_bit(marks[word]);
}

static Outcome make_room(Counter *counter) {
    Table *table = &counter->table;
    bool crowded = is_crowded(table, WINDOW + 256);
    size_t needed = memory_of(table) + (crowded ? sizeof(Slot) << table->bits : 0);
    if (table->used && needed > counter->limit) return FULL;
    while (is_crowded(table, WINDOW + 256))
        if (!resize(table, table->bits + 1)) return NO_MEMORY;
    return DONE;
}

/* Counts the chunks that begin from *at up to `end`, and moves *at past those that are done. */
static Outcome count_stretch(Counter *counter, Marked in, size_t *at, size_t end, uint64_t times,
                             uint64_t group) {
    Table *table = &counter->table;
    struct { Key key; size_t home, start; } waiting[WINDOW];
    uint64_t bins[4][256]; /* several, so that a run of one byte does not wait on one counter */
    bool has_bins = end - *at >= WORTH_BINS;
    if (has_bins) memset(bins, 0, sizeof bins);
    Outcome outcome = DONE;
    while (*at < end && (outcome = make_room(counter)) == DONE) {
        size_t first = *at / 64 * 64, stop = end - first < WINDOW ? end : first + WINDOW, size = 0;
        for (size_t base = first; base < stop; base += 64) {
            uint64_t starts = in.marks[base / 64];
            uint64_t ends = starts >> 1 | in.marks[base / 64 + 1] << 63;
            if (base < *at) starts &= ~(uint64_t)0 << (*at - base);
            if (stop - base < 64) starts &= ~(~(uint64_t)0 << (stop - base));
            uint64_t singles = has_bins ? starts & ends : 0;
            for (starts ^= singles; starts; starts &= starts - 1) {
                size_t start = base + (size_t)lowest_bit(starts);
                size_t length = next_mark(in.marks, start + 1) - start;
                if (length > UINT32_MAX) return TOO_LONG;
                waiting[size].key = key_of(table, in.text + start, length, in.size - start, group);
                waiting[size].home = home_of(table, &waiting[size].key);
#if defined(__GNUC__)
                __builtin_prefetch(&table->slots[waiting[size].home], 1);
#endif
                waiting[size++].start = start;
            }
            for (; singles; singles &= singles - 1) {
                int place = lowest_bit(singles);
                bins[place & 3][in.text[base + (size_t)place]]++;
            }
        }
        for (size_t i = 0; i < size; i++)
            if (!count_key(table, waiting[i].key, waiting[i].home, in.text + waiting[i].start, times))
                return NO_MEMORY;
        *at = stop;
    }
    for (int byte = 0; has_bins && byte < 256; byte++) {
        uint64_t count = bins[0][byte] + bins[1][byte] + bins[2][byte] + bins[3][byte];
        uint8_t text = (uint8_t)byte;
        Key key = key_of(table, &text, 1, 1, group);
        if (count) count_key(table, key, home_of(table, &key), &text, count * times);
    }
    return outcome;
}

static uint64_t *marks_of(const Rule *rule, const uint8_t *text, const int64_t *offsets,
                          size_t texts) {
    uint64_t *marks = calloc((size_t)offsets[texts] / 64 + 3, sizeof *marks);
    if (!marks) return NULL;
    mark_cuts(rule, text, (size_t)offsets[texts], marks);
    for (size_t i = 0; i <= texts; i++) marks[offsets[i] / 64] |= (uint64_t)1 << offsets[i] % 64;
    return marks;
}

/* Texts end at `offsets[1..texts]`. `times` and `groups` have a value for each, or are NULL. */
static Outcome count_texts(Counter *counter, const uint8_t *text, const int64_t *offsets,
                           size_t texts, const uint64_t *times, const uint32_t *groups, size_t *at) {
    size_t size = (size_t)offsets[texts];
    uint64_t *marks = marks_of(&counter->rule, text, offsets, texts);
    if (!marks) return NO_MEMORY;
    Outcome outcome = DONE;
    for (size_t first = 0, next = 1; first < texts && outcome == DONE; first = next++) {
        while (next < texts && (!times || times[next] == times[first]) &&
               (!groups || groups[next] == groups[first]))
            next++;
        if (*at < (size_t)offsets[next])
            outcome = count_stretch(counter, (Marked){text, size, marks}, at, (size_t)offsets[next],
                                    times ? times[first] : 1, groups ? groups[first] : 0);
    }
    free(marks);
    return outcome;
}

typedef struct {
    uint32_t *numbers; /* of each chunk */
    int64_t *firsts;   /* for each text and for the end, how many chunks stand before it */
    uint8_t *text;     /* of the new chunks */
    int64_t *offsets;
} Numbered;

/* A slot's count is here its chunk's number plus one. */
static Outcome number_texts(Counter *counter, Marked in, const int64_t *offsets, size_t texts,
                            Numbered out) {
    Table *table = &counter->table;
    struct { Key key; size_t home, start; } waiting[WINDOW];
    size_t chunks = 0, text = 0;
    *out.offsets = 0;
    for (size_t at = 0; at < in.size;) {
        if (make_room(counter) != DONE) return NO_MEMORY;
        size_t size = 0;
        for (size_t next; size < WINDOW && at < in.size; size++, at = next) {
            while ((size_t)offsets[text] == at) out.firsts[text++] = (int64_t)(chunks + size);
            next = next_mark(in.marks, at + 1);
            if (next - at > UINT32_MAX || table->used + size >= UINT32_MAX) return TOO_LONG;
            waiting[size].key = key_of(table, in.text + at, next - at, in.size - at, 0);
            waiting[size].home = home_of(table, &waiting[size].key), waiting[size].start = at;
#if defined(__GNUC__)
            __builtin_prefetch(&table->slots[waiting[size].home]);
#endif
        }
        for (size_t i = 0; i < size; i++) {
            const uint8_t *chunk = in.text + waiting[i].start;
            Slot *slot = slot_of(table, waiting[i].key, waiting[i].home, chunk);
            if (!slot) return NO_MEMORY;
            if (!slot->count) {
                slot->count = table->used;
                memcpy(out.text + out.offsets[0], chunk, length_of(&slot->key));
                out.offsets[1] = out.offsets[0] + (int64_t)length_of(&slot->key), out.offsets++;
            }
            out.numbers[chunks++] = (uint32_t)(slot->count - 1);
        }
    }
    while (text <= texts) out.firsts[text++] = (int64_t)chunks;
    return DONE;
}

static void destroy(PyObject *capsule) {
    Counter *counter = PyCapsule_GetPointer(capsule, "counter");
    free(counter->table.allocation), free(counter->table.arena), free(counter);
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *before, *after, *capsule = NULL;
    int joins, spares;
    Py_ssize_t limit;
    unsigned long long seeds[2];
    if (!PyArg_ParseTuple(arguments, "SSppnKK", &before, &after, &joins, &spares, &limit, &seeds[0],
                          &seeds[1]))
        return NULL;
    if (PyBytes_Size(before) != 256 || PyBytes_Size(after) != 256 || limit < 0)
        return PyErr_Format(PyExc_ValueError, "a rule has two tables of 256 bytes");
    Counter *counter = calloc(1, sizeof *counter);
    if (!counter) return PyErr_NoMemory();
    memcpy(counter->rule.before, PyBytes_AsString(before), 256);
    memcpy(counter->rule.after, PyBytes_AsString(after), 256);
    counter->rule.joins = joins, counter->rule.spares_wide_blanks = spares;
    fill_sets(&counter->rule);
    counter->limit = (size_t)limit;
    counter->table.seeds[0] = seeds[0], counter->table.seeds[1] = seeds[1];
    if (!(capsule = PyCapsule_New(counter, "counter", destroy))) free(counter);
    if (!capsule || resize(&counter->table, FIRST_BITS)) return capsule;
    Py_DECREF(capsule);
    return PyErr_NoMemory();
}

static bool fit_together(const Py_buffer *in, size_t texts, size_t at) {
    const int64_t *offsets = in[1].buf;
    if (in[1].len < 8 || offsets[0] || offsets[texts] != in[0].len) return false;
    for (size_t i = 0; i < texts; i++)
        if (offsets[i] > offsets[i + 1]) return false;
    return at <= (size_t)in[0].len && (!in[2].len || (size_t)in[2].len == texts * 8) &&
           (!in[3].len || (size_t)in[3].len == texts * 4);
}

static PyObject *failure(Outcome outcome) {
    if (outcome == NO_MEMORY) return PyErr_NoMemory();
    return PyErr_Format(PyExc_ValueError, "a chunk of 4 GiB or more");
}

static PyObject *add(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *result = NULL;
    Py_buffer in[4];
    Py_ssize_t from;
    if (!PyArg_ParseTuple(arguments, "Oy*y*y*y*n", &capsule, in, in + 1, in + 2, in + 3, &from))
        return NULL;
    Counter *counter = PyCapsule_GetPointer(capsule, "counter");
    size_t at = (size_t)from, texts = (size_t)in[1].len / 8 - 1;
    if (counter && !fit_together(in, texts, at)) {
        PyErr_SetString(PyExc_ValueError, "the text and its offsets do not fit together");
    } else if (counter) {
        Outcome outcome;
        Py_BEGIN_ALLOW_THREADS
        outcome = count_texts(counter, in[0].buf, in[1].buf, texts, in[2].len ? in[2].buf : NULL,
                              in[3].len ? in[3].buf : NULL, &at);
        Py_END_ALLOW_THREADS
        result = outcome == DONE || outcome == FULL ? PyLong_FromSize_t(at) : failure(outcome);
    }
    for (int i = 0; i < 4; i++) PyBuffer_Release(&in[i]);
    return result;
}

/* Cuts by the rule of `cutter`, so that one table can serve several rules. */
static PyObject *number(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsules[2], *result = NULL;
    Py_buffer in[4] = {0}, out[4];
    if (!PyArg_ParseTuple(arguments, "OOy*y*w*w*w*w*", capsules, capsules + 1, in, in + 1, out,
                          out + 1, out + 2, out + 3))
        return NULL;
    Counter *counter = PyCapsule_GetPointer(capsules[0], "counter");
    Counter *cutter = counter ? PyCapsule_GetPointer(capsules[1], "counter") : NULL;
    size_t texts = (size_t)in[1].len / 8 - 1;
    Py_ssize_t size = in[0].len;
    if (cutter && (!fit_together(in, texts, 0) || out[0].len != 4 * size ||
                   out[1].len != in[1].len || out[2].len != size || out[3].len != 8 * size + 8)) {
        PyErr_SetString(PyExc_ValueError, "the text and its arrays do not fit together");
    } else if (cutter) {
        size_t before = counter->table.used;
        Outcome outcome = NO_MEMORY;
        Py_BEGIN_ALLOW_THREADS
        uint64_t *marks = marks_of(&cutter->rule, in[0].buf, in[1].buf, texts);
        if (marks)
            outcome = number_texts(counter, (Marked){in[0].buf, (size_t)size, marks}, in[1].buf, texts,
                                   (Numbered){out[0].buf, out[1].buf, out[2].buf, out[3].buf});
        free(marks);
        Py_END_ALLOW_THREADS
        result = outcome == DONE ? PyLong_FromSize_t(counter->table.used - before) : failure(outcome);
    }
    for (int i = 0; i < 4; i++) PyBuffer_Release(&out[i]);
    PyBuffer_Release(in), PyBuffer_Release(in + 1);
    return result;
}

/* Moves the table's rows into arrays that have room for them. */
static void empty_into(Table *table, char *text, int64_t *offsets, uint64_t *counts,
                       uint32_t *groups) {
    size_t row = 0, size = 0;
    offsets[0] = 0;
    for (Slot *slot = table->slots; row < table->used; slot++) {
        size_t length = length_of(&slot->key);
        if (!length) continue;
        if (length > INLINE) memcpy(text + size, table->arena + slot->key.words[1], length);
        else memcpy(text + size, slot->key.words, INLINE);
        counts[row] = slot->count, groups[row] = (uint32_t)(slot->key.tag >> 32);
        offsets[++row] = (int64_t)(size += length);
        *slot = (Slot){{{0, 0}, 0}, 0};
    }
    free(table->arena);
    table->arena = NULL, table->used = table->arena_used = table->arena_size = 0;
}

static PyObject *drain(PyObject *Py_UNUSED(module), PyObject *capsule) {
    Counter *counter = PyCapsule_GetPointer(capsule, "counter");
    if (!counter) return NULL;
    size_t rows = counter->table.used;
    size_t sizes[4] = {rows * INLINE + counter->table.arena_used, rows * 8 + 8, rows * 8, rows * 4};
    void *out[4];
    PyObject *result = PyTuple_New(4);
    for (int i = 0; result && i < 4; i++) {
        PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)sizes[i]);
        if (!bytes || PyTuple_SetItem(result, i, bytes)) Py_CLEAR(result);
        else out[i] = PyBytes_AsString(bytes);
    }
    if (!result) return NULL;
    Py_BEGIN_ALLOW_THREADS
    empty_into(&counter->table, out[0], out[1], out[2], out[3]);
    Py_END_ALLOW_THREADS
    return result;
}

static PyObject *form(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return PyUnicode_FromString(vector_form() ? vector_form() : "scalar");
}

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS, "(before, after, joins, spares, limit, seed, seed) -> counter"},
    {"add", add, METH_VARARGS,
     "(counter, text, offsets: i64, times: u64, groups: u32, at) -> where it stopped, if full"},
    {"number", number, METH_VARARGS,
     "(counter, cutter, text, offsets, numbers, firsts, new text, new offsets) -> how many are new"},
    {"drain", drain, METH_O, "(counter) -> (text, offsets: i64, counts: u64, groups: u32)"},
    {"form", form, METH_NOARGS, "() -> the instructions in use"},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_count", .m_methods = functions};

PyMODINIT_FUNC PyInit__count(void) { return PyModuleDef_Init(&definition); }
