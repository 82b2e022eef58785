/* Applies a BPE's merges to words of bytes or of IDs, and gathers rows of IDs. See encode.py. */

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GNUC__) && !defined(VOCABFRAME_SCALAR)
#define PREFETCH(address) __builtin_prefetch((const void *)(address))
#else
#define PREFETCH(address) ((void)0)
#endif
#define NONE UINT32_MAX
enum {
    SHORT = 64, /* bytes up to which a scan for the best pair beats a tournament */
    AHEAD = 16, /* rows that are fetched early */
    ID_BITS = 21,
    RANK_BITS = 22,
    UNRANKED = (1 << RANK_BITS) - 1,
};

/* Look-ups are nearly all the work, so the tables are kept small enough for the cache. */
typedef struct {
    uint32_t of_byte[256];
    uint32_t of_two_bytes[256][256]; /* the rank of their pair */
    uint32_t *tokens;                /* by rank */
    uint64_t seed;
    int bits;
    uint64_t slots[]; /* left, right and rank; all ones in an empty slot */
} Merges;

static inline size_t place_of(const Merges *merges, uint64_t pair) {
    uint64_t mixed = pair * merges->seed;
    size_t place = (size_t)((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15 >> (64 - merges->bits));
    while (merges->slots[place] != UINT64_MAX && merges->slots[place] >> RANK_BITS != pair)
        place = (place + 1) & (((size_t)1 << merges->bits) - 1);
    return place;
}

static inline uint32_t rank_of(const Merges *merges, uint32_t left, uint32_t right) {
    return merges->slots[place_of(merges, (uint64_t)left << ID_BITS | right)] & UNRANKED;
}

/* Of a word that is not merged yet. `word` has its bytes, unless it was given as IDs. */
static inline uint32_t first_rank(const Merges *merges, const uint8_t *word, const uint32_t *ids,
                                  size_t i) {
    return word ? merges->of_two_bytes[word[i]][word[i + 1]] : rank_of(merges, ids[i], ids[i + 1]);
}

/* Both merge the pair of the lowest rank, the leftmost of equals, and give the new size. */
static size_t merge_short(const Merges *merges, const uint8_t *word, uint32_t *ids, size_t size) {
    int32_t pairs[SHORT];     /* the rank of the pair that begins here, and then the place */
    uint8_t other_end[SHORT]; /* of the token that begins or ends here */
    for (size_t i = 0; i < size; i++) {
        uint32_t rank = i + 1 < size ? first_rank(merges, word, ids, i) : UNRANKED;
        pairs[i] = (int32_t)(rank << 8 | i), other_end[i] = (uint8_t)i;
    }
    for (;;) {
        int32_t best = INT32_MAX;
        for (size_t i = 0; i < size; i++) best = pairs[i] < best ? pairs[i] : best;
        if (best >> 8 >= UNRANKED) break;
        size_t at = (uint8_t)best, right = other_end[at] + (size_t)1, last = other_end[right];
        ids[at] = merges->tokens[best >> 8];
        other_end[at] = (uint8_t)last, other_end[last] = (uint8_t)at;
        pairs[at] = pairs[right] = INT32_MAX;
        if (last + 1 < size) pairs[at] = (int32_t)(rank_of(merges, ids[at], ids[last + 1]) << 8 | at);
        if (!at) continue;
        size_t left = other_end[at - 1];
        pairs[left] = (int32_t)(rank_of(merges, ids[left], ids[at]) << 8 | left);
    }
    size_t kept = 0;
    for (size_t at = 0; at < size; at = other_end[at] + (size_t)1) ids[kept++] = ids[at];
    return kept;
}

/* A tournament: leaf `size + i` has the rank and place of pair i, and a node the least below. */
static inline void enter(uint64_t *tree, size_t size, size_t at, uint32_t rank) {
    tree[size + at] = (uint64_t)rank << 32 | at;
    for (size_t node = (size + at) / 2; node; node /= 2) {
        uint64_t least = tree[2 * node] < tree[2 * node + 1] ? tree[2 * node] : tree[2 * node + 1];
        if (tree[node] == least) break;
        tree[node] = least;
    }
}

/* 0 if memory ran out. */
static size_t merge_long(const Merges *merges, const uint8_t *word, uint32_t *ids, size_t size) {
    uint64_t *tree = malloc(2 * size * sizeof *tree);
    uint32_t *other_end = malloc(size * sizeof *other_end);
    size_t kept = 0;
    if (tree && other_end) {
        memset(tree, 255, 2 * size * sizeof *tree);
        for (size_t i = 0; i < size; i++) {
            other_end[i] = (uint32_t)i;
            if (i + 1 < size) enter(tree, size, i, first_rank(merges, word, ids, i));
        }
        while (tree[1] >> 32 < UNRANKED) {
            size_t at = (uint32_t)tree[1], right = other_end[at] + (size_t)1, last = other_end[right];
            ids[at] = merges->tokens[tree[1] >> 32];
            other_end[at] = (uint32_t)last, other_end[last] = (uint32_t)at;
            enter(tree, size, right, UNRANKED);
            enter(tree, size, at, last + 1 < size ? rank_of(merges, ids[at], ids[last + 1]) : UNRANKED);
            if (!at) continue;
            size_t left = other_end[at - 1];
            enter(tree, size, left, rank_of(merges, ids[left], ids[at]));
        }
        for (size_t at = 0; at < size; at = other_end[at] + (size_t)1) ids[kept++] = ids[at];
    }
    free(tree), free(other_end);
    return kept;
}

static void destroy(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, "merges")); }

static bool are_small(const Py_buffer *ids) {
    for (Py_ssize_t i = 0; i < ids->len / 4; i++)
        if (((const uint32_t *)ids->buf)[i] >> ID_BITS) return false;
    return true;
}

static Merges *merges_of(const uint32_t *of_byte, const uint32_t *rows, size_t size, uint64_t seed) {
    int bits = 4;
    while ((size_t)1 << bits < 2 * size) bits++;
    Merges *merges = malloc(sizeof *merges + ((size_t)8 << bits) + 4 * size);
    if (!merges) return NULL;
    memcpy(merges->of_byte, of_byte, sizeof merges->of_byte);
    memset(merges->slots, 255, (size_t)8 << bits);
    merges->tokens = (uint32_t *)(merges->slots + ((size_t)1 << bits));
    merges->seed = seed | 1, merges->bits = bits;
    for (size_t rank = 0; rank < size; rank++, rows += 3) {
        uint64_t pair = (uint64_t)rows[0] << ID_BITS | rows[1];
        merges->slots[place_of(merges, pair)] = pair << RANK_BITS | rank;
        merges->tokens[rank] = rows[2];
    }
    for (int i = 0; i < 256 * 256; i++)
        merges->of_two_bytes[i >> 8][i & 255] = rank_of(merges, of_byte[i >> 8], of_byte[i & 255]);
    return merges;
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer of_byte, rows;
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "y*y*K", &of_byte, &rows, &seed)) return NULL;
    PyObject *capsule = NULL;
    Merges *merges = NULL;
    if (of_byte.len != 4 * 256 || rows.len % 12 || rows.len / 12 > UNRANKED ||
        !are_small(&of_byte) || !are_small(&rows))
        PyErr_SetString(PyExc_ValueError, "the bytes or the merges are too many or too few");
    else if (!(merges = merges_of(of_byte.buf, rows.buf, (size_t)rows.len / 12, seed)))
        PyErr_NoMemory();
    else if (!(capsule = PyCapsule_New(merges, "merges", destroy)))
        free(merges);
    PyBuffer_Release(&of_byte), PyBuffer_Release(&rows);
    return capsule;
}

static bool are_offsets(const Py_buffer *in, size_t end) {
    const int64_t *offsets = in->buf;
    size_t last = (size_t)in->len / 8 - 1;
    if (in->len < 8 || offsets[0] < 0 || (size_t)offsets[last] > end) return false;
    for (size_t i = 0; i < last; i++)
        if (offsets[i] > offsets[i + 1] || offsets[i + 1] - offsets[i] > NONE) return false;
    return true;
}

static bool merge_words(const Merges *merges, const uint8_t *text, const int64_t *offsets,
                        size_t words, const uint32_t *whole, uint32_t *ids, int64_t *ends) {
    size_t used = 0;
    for (size_t word = 0; ends[word] = (int64_t)used, word < words; word++) {
        size_t size = (size_t)(offsets[word + 1] - offsets[word]);
        if (size && whole && whole[word] != NONE) {
            ids[used++] = whole[word];
        } else if (size) {
            for (size_t i = 0; i < size; i++) ids[used + i] = merges->of_byte[text[offsets[word] + i]];
            size = (size <= SHORT ? merge_short : merge_long)(merges, text + offsets[word], ids + used, size);
            if (!size) return false;
            used += size;
        }
    }
    return true;
}

static PyObject *merge(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    Py_buffer in[5]; /* text, offsets, whole; and to be filled, ids and their offsets */
    if (!PyArg_ParseTuple(arguments, "Oy*y*y*w*w*", &capsule, in, in + 1, in + 2, in + 3, in + 4))
        return NULL;
    const Merges *merges = PyCapsule_GetPointer(capsule, "merges");
    size_t words = (size_t)in[1].len / 8 - 1;
    bool done = false;
    if (merges && (!are_offsets(in + 1, (size_t)in[0].len) || in[3].len != 4 * in[0].len ||
                   in[4].len != in[1].len || (in[2].len && (size_t)in[2].len != 4 * words))) {
        PyErr_SetString(PyExc_ValueError, "the words and their arrays do not fit together");
    } else if (merges) {
        Py_BEGIN_ALLOW_THREADS
        done = merge_words(merges, in[0].buf, in[1].buf, words, in[2].len ? in[2].buf : NULL,
                           in[3].buf, in[4].buf);
        Py_END_ALLOW_THREADS
        if (!done) PyErr_NoMemory();
    }
    for (int i = 0; i < 5; i++) PyBuffer_Release(&in[i]);
    return done ? Py_NewRef(Py_None) : NULL;
}

/* A row may only shrink, so it is merged where it lies and then moved up. */
static bool merge_rows(const Merges *merges, uint32_t *ids, int64_t *offsets, size_t rows) {
    size_t used = 0, start = (size_t)offsets[0];
    offsets[0] = 0;
    for (size_t row = 1; row <= rows; row++) {
        size_t size = (size_t)offsets[row] - start;
        if (size > 1 && !(size = (size <= SHORT ? merge_short : merge_long)(merges, NULL, ids + start, size)))
            return false;
        if (size) memmove(ids + used, ids + start, size * sizeof *ids);
        start = (size_t)offsets[row], offsets[row] = (int64_t)(used += size);
    }
    return true;
}

static PyObject *merge_on(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    Py_buffer ids, offsets;
    if (!PyArg_ParseTuple(arguments, "Ow*w*", &capsule, &ids, &offsets)) return NULL;
    const Merges *merges = PyCapsule_GetPointer(capsule, "merges");
    bool done = false;
    if (merges && (!are_offsets(&offsets, (size_t)ids.len / 4) || !are_small(&ids))) {
        PyErr_SetString(PyExc_ValueError, "the IDs and their offsets do not fit together");
    } else if (merges) {
        Py_BEGIN_ALLOW_THREADS
        done = merge_rows(merges, ids.buf, offsets.buf, (size_t)offsets.len / 8 - 1);
        Py_END_ALLOW_THREADS
        if (!done) PyErr_NoMemory();
    }
    PyBuffer_Release(&ids), PyBuffer_Release(&offsets);
    return done ? Py_NewRef(Py_None) : NULL;
}

/* Copies as much as there is room for, and gives the whole size: -1 if a row is not there. */
static int64_t copy_rows(const Py_buffer *in) {
    const uint32_t *ids = in[0].buf, *numbers = in[2].buf;
    const int64_t *offsets = in[1].buf, *firsts = in[3].buf;
    uint32_t *out = in[4].buf;
    int64_t *ends = in[5].buf, used = 0, room = in[4].len / 4, held = in[0].len / 4;
    size_t rows = (size_t)in[1].len / 8 - 1, size = (size_t)in[2].len / 4;
    for (size_t group = 0; ends[group] = used, group + 1 < (size_t)in[3].len / 8; group++) {
        for (size_t i = (size_t)firsts[group], end = (size_t)firsts[group + 1]; i < end; i++) {
            if (i + 2 * AHEAD < size && numbers[i + 2 * AHEAD] < rows && numbers[i + AHEAD] < rows) {
                PREFETCH((uintptr_t)(offsets + numbers[i + 2 * AHEAD]));
                PREFETCH((uintptr_t)ids + 4 * (uintptr_t)offsets[numbers[i + AHEAD]]);
            }
            if (numbers[i] >= rows) return -1;
            int64_t from = offsets[numbers[i]], to = offsets[numbers[i] + 1];
            if (from < 0 || to < from || to > held) return -1;
            /* Most rows are short, and a copy of a fixed size needs no branch on theirs. */
            if (to - from <= 16 && from + 16 <= held && used + 16 <= room)
                memcpy(out + used, ids + from, 64);
            else if (to > from && used + to - from <= room)
                memcpy(out + used, ids + from, (size_t)(to - from) * 4);
            used += to - from;
        }
    }
    return used;
}

static PyObject *gather(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer in[6]; /* ids, offsets, numbers, firsts; and to be filled, ids and their offsets */
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*w*w*", in, in + 1, in + 2, in + 3, in + 4, in + 5))
        return NULL;
    int64_t size = -1;
    Py_BEGIN_ALLOW_THREADS
    if (in[1].len >= 8 && in[5].len == in[3].len && are_offsets(in + 3, (size_t)in[2].len / 4))
        size = copy_rows(in);
    Py_END_ALLOW_THREADS
    for (int i = 0; i < 6; i++) PyBuffer_Release(&in[i]);
    if (size < 0) return PyErr_Format(PyExc_ValueError, "the rows and numbers do not fit together");
    return PyLong_FromLongLong(size);
}

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS, "(of_byte: u32, (left, right, token): u32, seed) -> merges"},
    {"merge", merge, METH_VARARGS, "(merges, text, offsets: i64, whole: u32, ids: u32, ends: i64)"},
    {"merge_on", merge_on, METH_VARARGS, "(merges, ids: u32, offsets: i64), both changed in place"},
    {"gather", gather, METH_VARARGS,
     "(ids: u32, offsets: i64, numbers: u32, firsts: i64, out: u32, ends: i64) -> the size needed"},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_encode", .m_methods = functions};

PyMODINIT_FUNC PyInit__encode(void) { return PyModuleDef_Init(&definition); }
