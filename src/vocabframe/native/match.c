/* Cuts words of code points into the pieces of a WordPiece or a Unigram. See match.py. */

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define NONE UINT32_MAX

/* A trie in a hash table. A node is the number of its slot, and the root is `ROOT`. */
#define ROOT (NONE - 1)
typedef struct {
    uint32_t parent, point; /* the parent is NONE in an empty slot */
    uint32_t id, has_children;
} Node;

typedef struct {
    uint64_t seed;
    size_t size;
    Node nodes[];
} Trie;

typedef struct {
    const Trie *trie;
    const double *scores; /* by ID, and then that of an unknown character; NULL for WordPiece */
    uint32_t unk, mark, inner; /* `inner` is the node from which a word's later pieces go on */
    size_t longest_word, unknown_score;
} Model;

/* The child's slot, or the empty one where it would be. */
static inline uint32_t slot_of(const Trie *trie, uint32_t parent, uint32_t point) {
    uint64_t mixed = ((uint64_t)parent << 32 | point) * trie->seed;
    size_t at = (size_t)(((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15 >> 32) * trie->size >> 32);
    for (;; at = at + 1 < trie->size ? at + 1 : 0) {
        const Node *node = trie->nodes + at;
        if (node->parent == NONE || (node->parent == parent && node->point == point))
            return (uint32_t)at;
    }
}

/* Each piece in turn is the longest that fits. If none does, the whole word is unknown. */
static size_t longest_first(const Model *model, const uint32_t *word, size_t size, uint32_t *ids) {
    size_t used = 0, start = 0;
    for (uint32_t from = ROOT; start < size && size <= model->longest_word; from = model->inner) {
        size_t end = start;
        for (size_t at = start; at < size && from != NONE; at++) {
            const Node *node = model->trie->nodes + (from = slot_of(model->trie, from, word[at]));
            if (node->parent == NONE) break;
            if (node->id != NONE) ids[used] = node->id, end = at + 1;
            if (!node->has_children) break;
        }
        if (end == start) break;
        used++, start = end;
    }
    return start == size ? used : (ids[0] = model->unk, 1);
}

typedef struct {
    double score;
    uint32_t id, size; /* of the last piece; the size is 0 until there is one */
} Best;

static inline void offer(Best *best, double score, uint32_t id, size_t size) {
    if (!best->size || score > best->score) *best = (Best){score, id, (uint32_t)size};
}

/* The cutting of the highest score, of any mark and then `word`. Unknowns in a row are one. */
static size_t likeliest(const Model *model, const uint32_t *word, size_t size, uint32_t *ids,
                        Best *best) {
    size_t marks = model->mark != NONE;
    memset(best, 0, ((size += marks) + 1) * sizeof *best);
    for (size_t start = 0; start < size; start++) {
        uint32_t from = ROOT;
        bool is_known = false;
        for (size_t at = start; at < size; at++) {
            from = slot_of(model->trie, from, at < marks ? model->mark : word[at - marks]);
            const Node *node = model->trie->nodes + from;
            if (node->parent == NONE) break;
            if (node->id != NONE) {
                offer(best + at + 1, best[start].score + model->scores[node->id], node->id, at + 1 - start);
                is_known |= at == start;
            }
            if (!node->has_children) break;
        }
        if (!is_known)
            offer(best + start + 1, best[start].score + model->scores[model->unknown_score], model->unk, 1);
    }
    size_t first = size;
    for (size_t end = size; end; end -= best[end].size)
        if (best[end].id != model->unk || first == size || ids[first] != model->unk)
            ids[--first] = best[end].id;
    memmove(ids, ids + first, (size - first) * sizeof *ids);
    return size - first;
}

/* `ids` has room for twice the code points. False if memory ran out. */
static bool cut_texts(const Model *model, const uint32_t *points, const int64_t *offsets,
                      size_t texts, uint32_t *ids, int64_t *ends) {
    size_t used = 0, room = 0;
    uint32_t space = model->scores && model->mark == NONE ? NONE : ' ';
    Best *best = NULL;
    for (size_t text = 0; ends[text] = (int64_t)used, text < texts; text++) {
        for (size_t at = (size_t)offsets[text], last = (size_t)offsets[text + 1], end; at < last; at = end) {
            end = at + 1;
            if (points[at] == space) continue;
            at += points[at] == model->mark;
            while (end < last && points[end] != space && points[end] != model->mark) end++;
            if (!model->scores) {
                used += longest_first(model, points + at, end - at, ids + used);
                continue;
            }
            if (end - at + 2 > room) {
                free(best);
                if (!(best = malloc((room = end - at + 256) * sizeof *best))) return false;
            }
            used += likeliest(model, points + at, end - at, ids + used, best);
        }
    }
    free(best);
    return true;
}

static bool are_offsets(const Py_buffer *in, Py_ssize_t end) {
    const int64_t *offsets = in->buf;
    size_t last = (size_t)in->len / 8 - 1;
    if (in->len < 8 || offsets[0] < 0 || offsets[last] > end) return false;
    for (size_t i = 0; i < last; i++)
        if (offsets[i] > offsets[i + 1]) return false;
    return true;
}

/* With room for `nodes`, and gives in it how many there were. */
static Trie *trie_of(const Py_buffer *in, uint64_t seed, size_t *nodes) {
    const uint32_t *points = in[0].buf, *ids = in[2].buf;
    const int64_t *offsets = in[1].buf;
    size_t size = *nodes * 3 / 2 + 2;
    Trie *trie = malloc(sizeof *trie + size * sizeof(Node));
    if (!trie) return NULL;
    trie->seed = seed | 1, trie->size = size, *nodes = 0;
    memset(trie->nodes, 255, size * sizeof(Node));
    for (Py_ssize_t piece = 0; piece < in[2].len / 4; piece++) {
        uint32_t parent = ROOT;
        for (int64_t at = offsets[piece]; at < offsets[piece + 1]; at++) {
            uint32_t slot = slot_of(trie, parent, points[at]);
            if (trie->nodes[slot].parent == NONE)
                trie->nodes[slot] = (Node){parent, points[at], NONE, false}, ++*nodes;
            if (parent != ROOT) trie->nodes[parent].has_children = true;
            parent = slot;
        }
        if (parent != ROOT) trie->nodes[parent].id = ids[piece];
    }
    return trie;
}

static void destroy(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, "trie")); }

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer in[3]; /* points, offsets, ids */
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "y*y*y*K", in, in + 1, in + 2, &seed)) return NULL;
    PyObject *capsule = NULL;
    size_t nodes = (size_t)in[0].len / 4;
    if (!are_offsets(in + 1, in[0].len / 4) || in[1].len != 2 * in[2].len + 8 || nodes >> 30) {
        PyErr_SetString(PyExc_ValueError, "the pieces and their IDs do not fit together");
    } else {
        Trie *trie = trie_of(in, seed, &nodes);
        if (trie) free(trie), trie = trie_of(in, seed, &nodes); /* smaller, for the cache */
        if (!trie) PyErr_NoMemory();
        else if (!(capsule = PyCapsule_New(trie, "trie", destroy))) free(trie);
    }
    for (int i = 0; i < 3; i++) PyBuffer_Release(&in[i]);
    return capsule;
}

static PyObject *cut(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    Py_buffer in[6]; /* scores, prefix, points, offsets; and to be filled, ids and their offsets */
    Model model = {.inner = ROOT};
    Py_ssize_t longest_word;
    if (!PyArg_ParseTuple(arguments, "OIIny*y*y*y*w*w*", &capsule, &model.unk, &model.mark,
                          &longest_word, in, in + 1, in + 2, in + 3, in + 4, in + 5))
        return NULL;
    bool done = false;
    model.trie = PyCapsule_GetPointer(capsule, "trie");
    if (model.trie && (!are_offsets(in + 3, in[2].len / 4) || in[4].len != 2 * in[2].len ||
                       in[5].len != in[3].len)) {
        PyErr_SetString(PyExc_ValueError, "the texts and their arrays do not fit together");
    } else if (model.trie) {
        model.scores = in[0].len ? in[0].buf : NULL;
        model.unknown_score = (size_t)in[0].len / 8 - 1, model.longest_word = (size_t)longest_word;
        for (Py_ssize_t i = 0; i < in[1].len / 4 && model.inner != NONE; i++) {
            model.inner = slot_of(model.trie, model.inner, ((const uint32_t *)in[1].buf)[i]);
            if (model.trie->nodes[model.inner].parent == NONE) model.inner = NONE;
        }
        Py_BEGIN_ALLOW_THREADS
        done = cut_texts(&model, in[2].buf, in[3].buf, (size_t)in[3].len / 8 - 1, in[4].buf, in[5].buf);
        Py_END_ALLOW_THREADS
        if (!done) PyErr_NoMemory();
    }
    for (int i = 0; i < 6; i++) PyBuffer_Release(&in[i]);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS, "(points: u32, offsets: i64, ids: u32, seed) -> trie"},
    {"cut", cut, METH_VARARGS,
     "(trie, unk, mark, longest_word, scores: f64, prefix: u32, points: u32, offsets: i64, ids, ends)"},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_match", .m_methods = functions};

PyMODINIT_FUNC PyInit__match(void) { return PyModuleDef_Init(&definition); }
