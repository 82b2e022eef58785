/* Finds the texts that hold a character of some class, or one of some strings. See find.py. */

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { POINTS = 0x110000, ALWAYS = 1, AFTER_NARROW = 2 };

typedef struct {
    const uint8_t *bytes;
    const int64_t *offsets;
    size_t size;
} Texts;

static void find_characters(const uint8_t *members, Texts in, uint8_t *found) {
    for (size_t text = 0; text < in.size; text++) {
        uint8_t is_found = 0, counted = ALWAYS | AFTER_NARROW;
        for (int64_t at = in.offsets[text], end = in.offsets[text + 1]; at < end;) {
            uint32_t point = in.bytes[at++];
            if (point >= 0xC0) {
                int more = 1 + (point >= 0xE0) + (point >= 0xF0);
                for (point &= 0x3Fu >> more; more-- && at < end;) point = point << 6 | (in.bytes[at++] & 0x3F);
                if (point >= POINTS) continue;
            }
            is_found |= members[point] & counted;
            counted = point < 0x800 ? ALWAYS | AFTER_NARROW : ALWAYS;
        }
        found[text] |= is_found != 0;
    }
}

/* The strings are sorted and none begins with another, so a binary search meets the one that fits. */
static bool begins_with_one(Texts strings, const uint8_t *text, size_t size) {
    for (size_t low = 0, high = strings.size; low < high;) {
        size_t middle = (low + high) / 2, length = (size_t)(strings.offsets[middle + 1] - strings.offsets[middle]);
        int order = memcmp(strings.bytes + strings.offsets[middle], text, length < size ? length : size);
        if (!order && length <= size) return true;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return false;
}

/* One pass of memchr for each first byte, of which markers have few. */
static void find_strings(Texts strings, Texts in, uint8_t *found) {
    const uint8_t *end = in.bytes + in.offsets[in.size];
    int first = -1;
    for (size_t string = 0; string < strings.size; string++) {
        if (strings.offsets[string] == strings.offsets[string + 1]) continue;
        if (strings.bytes[strings.offsets[string]] == first) continue;
        first = strings.bytes[strings.offsets[string]];
        size_t text = 0;
        for (const uint8_t *at = in.bytes; at < end && (at = memchr(at, first, (size_t)(end - at)));) {
            while (in.bytes + in.offsets[text + 1] <= at) text++;
            const uint8_t *last = in.bytes + in.offsets[text + 1];
            found[text] = found[text] || begins_with_one(strings, at, (size_t)(last - at));
            at = found[text] ? last : at + 1;
        }
    }
}

static bool read_texts(const Py_buffer *in, Texts *texts) {
    *texts = (Texts){in[0].buf, in[1].buf, (size_t)in[1].len / 8 - 1};
    if (in[1].len < 8 || texts->offsets[0] || texts->offsets[texts->size] != in[0].len) return false;
    for (size_t i = 0; i < texts->size; i++)
        if (texts->offsets[i] > texts->offsets[i + 1]) return false;
    return true;
}

static PyObject *find(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer in[6]; /* members, strings and their offsets, texts and theirs; and to be set, found */
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*y*w*", in, in + 1, in + 2, in + 3, in + 4, in + 5))
        return NULL;
    Texts strings, texts;
    bool fits = read_texts(in + 1, &strings) && read_texts(in + 3, &texts) &&
                (size_t)in[5].len == texts.size && (!in[0].len || in[0].len == POINTS);
    Py_BEGIN_ALLOW_THREADS
    if (fits && in[0].len) find_characters(in[0].buf, texts, in[5].buf);
    if (fits && in[3].len) find_strings(strings, texts, in[5].buf);
    Py_END_ALLOW_THREADS
    for (int i = 0; i < 6; i++) PyBuffer_Release(&in[i]);
    if (!fits) return PyErr_Format(PyExc_ValueError, "the texts and their arrays do not fit together");
    return Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"find", find, METH_VARARGS, "(members: u8, strings, offsets: i64, text, offsets: i64, found: bool)"},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_find", .m_methods = functions};

PyMODINIT_FUNC PyInit__find(void) { return PyModuleDef_Init(&definition); }
