/* Applies a BPE's merges to words of bytes or of IDs, and gathers rows of IDs. See encode.py. */

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "encode_memory.h"

#if defined(__GNUC__) && defined(__x86_64__) && !defined(VOCABFRAME_SCALAR)
#define WITH_AVX2 /* if the processor has it, which is asked at run time */
#define INLINE inline __attribute__((always_inline))
#else
#define INLINE inline
#endif
#define NONE UINT32_MAX
enum {
    LANES = 16,  /* pairs that a scan for the best one takes at a time */
    WIDTHS = 5,  /* of such scans: 16, 32 and so on */
    SHORT = 254, /* the longest word for which a scan beats a tournament */
    TEAM = 32,   /* words that are merged side by side */
    AHEAD = 48,  /* rows that are fetched early */
    ID_BITS = 21,
    RANK_BITS = 22,
    EDGE = (1 << ID_BITS) - 1, /* stands at both ends of a word, and is in no merge */
    UNRANKED = (1 << RANK_BITS) - 1,
};

/* Look-ups are nearly all the work. A pair has one of two slots (cuckoo hashing), so that finding
   it takes no branch. */
typedef struct {
    uint32_t of_byte[256];
    uint32_t of_two_bytes[256][256]; /* the rank of their pair */
    uint32_t *tokens;                /* by rank */
    uint64_t seed, size;
    uint64_t slots[]; /* left, right and rank; all ones in an empty slot */
} Merges;

static INLINE uint64_t pair_of(uint32_t left, uint32_t right) { return (uint64_t)left << ID_BITS | right; }

/* A pair, with its two slots. */
typedef struct {
    uint64_t pair;
    uint32_t places[2];
} Sought;

static INLINE Sought seek(const Merges *merges, uint64_t pair) {
    uint64_t mixed = pair * merges->seed;
    mixed = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15;
    return (Sought){pair, {(uint32_t)((mixed >> 32) * merges->size >> 32),
                           (uint32_t)((uint32_t)mixed * merges->size >> 32)}};
}

static INLINE uint32_t rank_at(const Merges *merges, Sought sought) {
    /* What is left of a slot is its rank if it holds this pair, and larger if not. */
    uint64_t a = merges->slots[sought.places[0]] ^ sought.pair << RANK_BITS;
    uint64_t b = merges->slots[sought.places[1]] ^ sought.pair << RANK_BITS;
    a = a < b ? a : b;
    return (uint32_t)(a < UNRANKED ? a : UNRANKED);
}

static INLINE uint32_t rank_of(const Merges *merges, uint64_t pair) { return rank_at(merges, seek(merges, pair)); }

/* Of a word that is not merged yet. `bytes` has its bytes, unless it was given as IDs. */
static INLINE uint32_t first_rank(const Merges *merges, const uint8_t *bytes, const uint32_t *ids,
                                  size_t i) {
    return bytes ? merges->of_two_bytes[bytes[i]][bytes[i + 1]] : rank_of(merges, pair_of(ids[i], ids[i + 1]));
}

/* Each merge of a word waits for the look-ups of the one before. So several words of like length
   take turns, and the processor works on many look-ups at once. Places count from 1. */
typedef struct {
    int32_t pairs[SHORT + 2];     /* the rank of the pair that begins here, and then the place */
    uint32_t ids[SHORT + 2];      /* of the token that begins here */
    uint8_t other_end[SHORT + 2]; /* of the token that begins or ends here */
    uint32_t *out;
    int64_t *size;
} Word;

typedef struct {
    Word words[TEAM];
    size_t used;
} Team;

/* Both ways merge the pair of the lowest rank, the leftmost of equals, until none is left. */
static INLINE void merge_in_turns(const Merges *merges, Team *team, size_t width) {
    struct { Word *word; uint32_t rank, left, at; Sought before, after; } turns[TEAM];
    size_t going = team->used;
    for (size_t i = 0; i < going; i++) turns[i].word = team->words + i;
    while (going) {
        size_t kept = 0;
        for (size_t i = 0; i < going; i++) {
            Word *word = turns[i].word;
            int32_t best = INT32_MAX;
            for (size_t at = 0; at < width; at++) best = word->pairs[at] < best ? word->pairs[at] : best;
            turns[kept].word = word, turns[kept].rank = (uint32_t)best >> 8, turns[kept].at = (uint8_t)best;
            PREFETCH((uintptr_t)merges->tokens + 4 * (uintptr_t)turns[kept].rank);
            kept += best >> 8 < UNRANKED;
        }
        going = kept;
        for (size_t i = 0; i < going; i++) {
            Word *word = turns[i].word;
            size_t at = turns[i].at, right = word->other_end[at] + (size_t)1, last = word->other_end[right];
            uint32_t id = merges->tokens[turns[i].rank], left = word->other_end[at - 1];
            word->ids[at] = id, word->pairs[right] = INT32_MAX;
            word->other_end[at] = (uint8_t)last, word->other_end[last] = (uint8_t)at;
            Sought before = seek(merges, pair_of(word->ids[left], id));
            Sought after = seek(merges, pair_of(id, word->ids[last + 1]));
            PREFETCH(merges->slots + before.places[0]), PREFETCH(merges->slots + before.places[1]);
            PREFETCH(merges->slots + after.places[0]), PREFETCH(merges->slots + after.places[1]);
            turns[i].left = left, turns[i].before = before, turns[i].after = after;
        }
        for (size_t i = 0; i < going; i++) {
            uint32_t at = turns[i].at, left = turns[i].left;
            turns[i].word->pairs[left] = (int32_t)(rank_at(merges, turns[i].before) << 8 | left);
            turns[i].word->pairs[at] = (int32_t)(rank_at(merges, turns[i].after) << 8 | at);
        }
    }
    for (Word *word = team->words; word < team->words + team->used; word++) {
        int64_t size = 0;
        for (size_t at = 1; word->ids[at] != EDGE; at = word->other_end[at] + (size_t)1)
            word->out[size++] = word->ids[at];
        *word->size = size;
    }
    team->used = 0;
}

static INLINE void join(const Merges *merges, Team *team, size_t width, const uint8_t *bytes,
                        uint32_t *ids, int64_t *size) {
    Word *word = team->words + team->used++;
    size_t last = (size_t)*size;
    word->out = ids, word->size = size;
    for (size_t at = 0; at < width; at++) word->pairs[at] = INT32_MAX, word->other_end[at] = (uint8_t)at;
    for (size_t at = 1; at < last; at++) {
        word->ids[at] = bytes ? merges->of_byte[bytes[at - 1]] : ids[at - 1];
        word->pairs[at] = (int32_t)(first_rank(merges, bytes, ids, at - 1) << 8 | at);
    }
    word->ids[last] = bytes ? merges->of_byte[bytes[last - 1]] : ids[last - 1];
    word->ids[0] = word->ids[last + 1] = EDGE;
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
static size_t merge_long(const Merges *merges, const uint8_t *bytes, uint32_t *ids, size_t size) {
    for (size_t i = 0; bytes && i < size; i++) ids[i] = merges->of_byte[bytes[i]];
    uint64_t *tree = malloc(2 * size * sizeof *tree);
    uint32_t *other_end = malloc(size * sizeof *other_end);
    size_t kept = 0;
    if (tree && other_end) {
        memset(tree, 255, 2 * size * sizeof *tree);
        for (size_t i = 0; i < size; i++) {
            other_end[i] = (uint32_t)i;
            if (i + 1 < size) enter(tree, size, i, first_rank(merges, bytes, ids, i));
        }
        while (tree[1] >> 32 < UNRANKED) {
            size_t at = (uint32_t)tree[1], right = other_end[at] + (size_t)1, last = other_end[right];
            ids[at] = merges->tokens[tree[1] >> 32];
            other_end[at] = (uint32_t)last, other_end[last] = (uint32_t)at;
            enter(tree, size, right, UNRANKED);
            enter(tree, size, at, last + 1 < size ? rank_of(merges, pair_of(ids[at], ids[last + 1])) : UNRANKED);
            if (!at) continue;
            size_t left = other_end[at - 1];
            enter(tree, size, left, rank_of(merges, pair_of(ids[left], ids[at])));
        }
        for (size_t at = 0; at < size; at = other_end[at] + (size_t)1) ids[kept++] = ids[at];
    }
    free(tree), free(other_end);
    return kept;
}

static void destroy(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, "merges")); }

static bool are_small(const Py_buffer *ids) {
    for (Py_ssize_t i = 0; i < ids->len / 4; i++)
        if (((const uint32_t *)ids->buf)[i] >= EDGE) return false;
    return true;
}

/* False if the pairs keep pushing each other out, which another seed mends. */
static bool fill(Merges *merges, const uint32_t *rows, size_t size) {
    memset(merges->slots, 255, 8 * merges->size);
    for (size_t rank = size; rank--;) { /* of a repeated pair, the last holds */
        uint64_t pair = pair_of(rows[3 * rank], rows[3 * rank + 1]), slot = pair << RANK_BITS | rank;
        merges->tokens[rank] = rows[3 * rank + 2];
        if (rank_of(merges, pair) != UNRANKED) continue;
        for (size_t at = seek(merges, pair).places[0], pushes = 0; slot != UINT64_MAX; pushes++) {
            if (pushes > 500) return false;
            uint64_t pushed = merges->slots[at];
            merges->slots[at] = slot, slot = pushed;
            Sought other = seek(merges, slot >> RANK_BITS);
            at ^= other.places[0] ^ other.places[1];
        }
    }
    return true;
}

static Merges *merges_of(const uint32_t *of_byte, const uint32_t *rows, size_t size, uint64_t seed) {
    size_t slots = size * 5 / 2 + 16;
    Merges *merges = allocate_table(sizeof *merges + 8 * slots + 4 * size);
    if (!merges) return NULL;
    memcpy(merges->of_byte, of_byte, sizeof merges->of_byte);
    merges->tokens = (uint32_t *)(merges->slots + slots), merges->size = slots;
    for (merges->seed = seed | 1; !fill(merges, rows, size);) merges->seed += 0x9E3779B97F4A7C16;
    for (int i = 0; i < 256 * 256; i++)
        merges->of_two_bytes[i >> 8][i & 255] = rank_of(merges, pair_of(of_byte[i >> 8], of_byte[i & 255]));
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

typedef struct {
    const uint8_t *text; /* NULL if the words are given as IDs */
    const int64_t *offsets;
    size_t words;
    uint32_t *ids;
    int64_t *ends;
} Work;

/* A word may only shrink, so it is merged where it lies and then moved up. False if memory ran out. */
static INLINE bool merge_plainly(const Merges *merges, Work in) {
    Team *teams = malloc(WIDTHS * sizeof *teams);
    if (!teams) return false;
    for (size_t i = 0; i < WIDTHS; i++) teams[i].used = 0;
    bool done = true;
    for (size_t word = 0; done && word < in.words; word++) {
        const uint8_t *bytes = in.text ? in.text + in.offsets[word] : NULL;
        uint32_t *ids = in.ids + in.offsets[word];
        int64_t *size = in.ends + word + 1;
        *size = in.offsets[word + 1] - in.offsets[word];
        if (*size < 2) {
            if (*size && bytes) *ids = merges->of_byte[*bytes];
        } else if (*size < LANES) { /* most are, and a constant width makes a faster scan */
            join(merges, teams, LANES, bytes, ids, size);
            if (teams->used == TEAM) merge_in_turns(merges, teams, LANES);
        } else if (*size <= SHORT) {
            size_t n = 1 + (size_t)(*size >= 32) + (*size >= 64) + (*size >= 128);
            join(merges, teams + n, LANES << n, bytes, ids, size);
            if (teams[n].used == TEAM) merge_in_turns(merges, teams + n, LANES << n);
        } else {
            done = (*size = (int64_t)merge_long(merges, bytes, ids, (size_t)*size));
        }
    }
    for (size_t n = 0; n < WIDTHS; n++) merge_in_turns(merges, teams + n, LANES << n);
    free(teams);
    in.ends[0] = 0;
    for (size_t word = 0; done && word < in.words; word++) {
        size_t size = (size_t)in.ends[word + 1];
        if (size) memmove(in.ids + in.ends[word], in.ids + in.offsets[word], 4 * size);
        in.ends[word + 1] += in.ends[word];
    }
    return done;
}

#if defined(WITH_AVX2)
__attribute__((target("avx2"))) static bool merge_with_avx2(const Merges *merges, Work in) {
    return merge_plainly(merges, in);
}
#endif

static bool merge_words(const Merges *merges, Work in) {
#if defined(WITH_AVX2)
    if (__builtin_cpu_supports("avx2")) return merge_with_avx2(merges, in);
#endif
    return merge_plainly(merges, in);
}

static PyObject *merge(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    Py_buffer in[4]; /* text, offsets; and to be filled, ids and their offsets */
    if (!PyArg_ParseTuple(arguments, "Oy*y*w*w*", &capsule, in, in + 1, in + 2, in + 3)) return NULL;
    const Merges *merges = PyCapsule_GetPointer(capsule, "merges");
    bool done = false, has_units = in[0].len ? in[2].len == 4 * in[0].len : are_small(in + 2);
    if (merges && (!has_units || !are_offsets(in + 1, (size_t)in[2].len / 4) || in[3].len != in[1].len)) {
        PyErr_SetString(PyExc_ValueError, "the words and their arrays do not fit together");
    } else if (merges) {
        Work work = {in[0].len ? in[0].buf : NULL, in[1].buf, (size_t)in[1].len / 8 - 1, in[2].buf, in[3].buf};
        Py_BEGIN_ALLOW_THREADS
        done = merge_words(merges, work);
        Py_END_ALLOW_THREADS
        if (!done) PyErr_NoMemory();
    }
    for (int i = 0; i < 4; i++) PyBuffer_Release(&in[i]);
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
                uintptr_t row = (uintptr_t)ids + 4 * (uintptr_t)offsets[numbers[i + AHEAD]];
                PREFETCH(row), PREFETCH(row + 63);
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
    {"merge", merge, METH_VARARGS,
     "(merges, text, offsets: i64, ids: u32, ends: i64); without text, ids has the words"},
    {"gather", gather, METH_VARARGS,
     "(ids: u32, offsets: i64, numbers: u32, firsts: i64, out: u32, ends: i64) -> the size needed"},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_encode", .m_methods = functions};

PyMODINIT_FUNC PyInit__encode(void) { return PyModuleDef_Init(&definition); }
