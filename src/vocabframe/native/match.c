/* Cuts words of code points into the pieces of a WordPiece or a Unigram. See match.py. */

#include <Python.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "encode_memory.h"

#define NONE UINT32_MAX
enum { BLOCK = 256, DEPTH = 16 }; /* places whose pieces are looked up together, and how far */

/* A trie in a hash table. A node is the number of its slot, and the root is `ROOT`. */
#define ROOT (NONE - 1)
typedef struct {
    uint32_t parent, point; /* the parent is NONE in an empty slot */
    uint32_t id;
    uint32_t children; /* has the `bit_of` each child's point, which spares most vain look-ups */
} Node;

typedef struct {
    uint64_t seed;
    size_t size;
    Node nodes[];
} Trie;

typedef struct {
    const Trie *trie;
    const double *scores; /* by ID, then of an unknown character and of no piece; NULL for WordPiece */
    uint32_t unk, mark, inner; /* `inner` is the node from which a word's later pieces go on */
    size_t longest_word, unknown_score;
} Model;

static inline uint32_t bit_of(uint32_t point) { return (uint32_t)1 << (point & 31); }

static inline uint32_t home_of(const Trie *trie, uint32_t parent, uint32_t point) {
    uint64_t mixed = ((uint64_t)parent << 32 | point) * trie->seed;
    return (uint32_t)(((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15 >> 32) * trie->size >> 32);
}

/* The child's slot, or the empty one where it would be. */
static inline uint32_t slot_from(const Trie *trie, size_t at, uint32_t parent, uint32_t point) {
    for (;; at = at + 1 < trie->size ? at + 1 : 0) {
        const Node *node = trie->nodes + at;
        if (node->parent == NONE || (node->parent == parent && node->point == point))
            return (uint32_t)at;
    }
}

static inline uint32_t slot_of(const Trie *trie, uint32_t parent, uint32_t point) {
    return slot_from(trie, home_of(trie, parent, point), parent, point);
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
            if (at + 1 < size && !(node->children & bit_of(word[at + 1]))) break;
        }
        if (end == start) break;
        used++, start = end;
    }
    return start == size ? used : (ids[0] = model->unk, 1);
}

static void cut_longest_first(const Model *model, const uint32_t *points, const int64_t *offsets,
                              size_t texts, uint32_t *ids, int64_t *ends) {
    for (size_t text = 0, used = 0; ends[text] = (int64_t)used, text < texts; text++) {
        for (size_t at = (size_t)offsets[text], last = (size_t)offsets[text + 1], end; at < last; at = end + 1) {
            for (end = at; end < last && points[end] != ' ';) end++;
            if (end > at) used += longest_first(model, points + at, end - at, ids + used);
        }
    }
}

/* The pieces that begin at each place of a block. A step down the trie waits for memory, so all
   the walks take one step in turn, and their waits overlap. */
typedef struct {
    const uint32_t *line; /* words, with NONE after each */
    size_t size, first, end;
    uint32_t ids[BLOCK][DEPTH]; /* by length less one; NONE for what only begins a piece */
    uint32_t last_node[BLOCK];
    uint8_t depth[BLOCK];
} Found;

static void find_pieces(const Model *model, Found *found, size_t first) {
    const Trie *trie = model->trie;
    const uint32_t *line = found->line + first;
    size_t size = found->size - first < BLOCK ? found->size - first : BLOCK, going = 0;
    struct { uint32_t start, parent, home; } walks[BLOCK];
    found->first = first, found->end = first + size;
    for (uint32_t start = 0; start < size; start++) {
        walks[going].start = start, walks[going].parent = ROOT, found->depth[start] = 0;
        going += line[start] != NONE;
    }
    for (size_t depth = 0; going && depth < DEPTH; depth++) {
        for (size_t i = 0; i < going; i++) {
            walks[i].home = home_of(trie, walks[i].parent, line[walks[i].start + depth]);
            PREFETCH(trie->nodes + walks[i].home);
        }
        size_t kept = 0;
        for (size_t i = 0; i < going; i++) {
            uint32_t start = walks[i].start, next = line[start + depth + 1];
            uint32_t slot = slot_from(trie, walks[i].home, walks[i].parent, line[start + depth]);
            const Node *node = trie->nodes + slot; /* an empty one has no ID and no children */
            found->ids[start][depth] = node->id, found->depth[start] = (uint8_t)(depth + 1);
            PREFETCH(model->scores + (node->id == NONE ? 0 : node->id));
            walks[kept].start = start, walks[kept].parent = found->last_node[start] = slot;
            kept += (next != NONE) & ((node->children & bit_of(next)) != 0);
        }
        going = kept;
    }
}

typedef struct {
    double score;
    uint64_t piece; /* the last one: its length above, and its ID below */
} Best;

/* Without a branch, which would be hard to predict. */
static inline void offer(Best *best, double score, uint32_t id, size_t length) {
    uint64_t is_better = (uint64_t)0 - (score > best->score);
    best->piece ^= (best->piece ^ ((uint64_t)length << 32 | id)) & is_better;
    best->score = score > best->score ? score : best->score;
}

static inline double score_of(const Model *model, uint32_t id) {
    return model->scores[id <= model->unknown_score ? id : model->unknown_score + 1];
}

/* The cutting of the highest score, of the word at `first`. Unknowns in a row are one. */
static size_t likeliest(const Model *model, Found *found, size_t first, size_t size, uint32_t *ids,
                        Best *best) {
    for (size_t end = 1; end <= size; end++) best[end] = (Best){-INFINITY, (uint64_t)1 << 32 | model->unk};
    best[0].score = 0;
    for (size_t start = 0; start < size; start++) {
        if (first + start >= found->end) find_pieces(model, found, first + start);
        size_t row = first + start - found->first, depth = found->depth[row];
        const uint32_t *pieces = found->ids[row];
        double score = best[start].score;
        for (size_t length = 1; length <= depth; length++)
            offer(best + start + length, score + score_of(model, pieces[length - 1]), pieces[length - 1], length);
        if (pieces[0] == NONE) offer(best + start + 1, score + model->scores[model->unknown_score], model->unk, 1);
        if (depth < DEPTH) continue;
        for (uint32_t slot = found->last_node[row]; model->trie->nodes[slot].children && start + depth < size;) {
            slot = slot_of(model->trie, slot, found->line[first + start + depth++]);
            uint32_t id = model->trie->nodes[slot].id;
            offer(best + start + depth, score + score_of(model, id), id, depth);
        }
    }
    size_t kept = size;
    for (size_t end = size; end; end -= best[end].piece >> 32)
        if ((uint32_t)best[end].piece != model->unk || kept == size || ids[kept] != model->unk)
            ids[--kept] = (uint32_t)best[end].piece;
    memmove(ids, ids + kept, (size - kept) * sizeof *ids);
    return size - kept;
}

/* Writes the words, each after any mark and before NONE. `ends` gets where each text's end. */
static void lay_out(uint32_t mark, const uint32_t *points, const int64_t *offsets, size_t texts,
                    uint32_t *line, int64_t *ends) {
    uint32_t space = mark == NONE ? NONE : ' ';
    for (size_t text = 0, size = 0; ends[text] = (int64_t)size, text < texts; text++) {
        for (size_t at = (size_t)offsets[text], last = (size_t)offsets[text + 1]; at < last;) {
            if (points[at] != space) {
                if (mark != NONE) line[size++] = mark, at += points[at] == mark;
                while (at < last && points[at] != space && points[at] != mark) line[size++] = points[at++];
                line[size++] = NONE;
            } else {
                at++;
            }
        }
    }
}

/* `ids` has room for twice the code points. False if memory ran out. */
static bool cut_likeliest(const Model *model, const uint32_t *points, const int64_t *offsets,
                          size_t texts, uint32_t *ids, int64_t *ends) {
    uint32_t *line = malloc((3 * (size_t)offsets[texts] + 1) * sizeof *line);
    if (!line) return false;
    lay_out(model->mark, points, offsets, texts, line, ends);
    Found found = {.line = line, .size = (size_t)ends[texts]};
    Best *best = NULL;
    for (size_t text = 1, at = 0, used = 0, room = 0; text <= texts; ends[text++] = (int64_t)used) {
        for (size_t size; at < (size_t)ends[text]; at += size + 1) {
            for (size = 0; line[at + size] != NONE;) size++;
            if (size >= room) {
                free(best);
                if (!(best = malloc((room = size + 256) * sizeof *best))) return free(line), false;
            }
            used += likeliest(model, &found, at, size, ids + used, best);
        }
    }
    free(best), free(line);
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

/* False if over half the slots would be taken. */
static bool fill(Trie *trie, const Py_buffer *in) {
    const uint32_t *points = in[0].buf, *ids = in[2].buf;
    const int64_t *offsets = in[1].buf;
    for (size_t slot = 0; slot < trie->size; slot++) trie->nodes[slot] = (Node){NONE, NONE, NONE, 0};
    for (size_t piece = 0, nodes = 0; piece < (size_t)in[2].len / 4; piece++) {
        uint32_t parent = ROOT;
        for (int64_t at = offsets[piece]; at < offsets[piece + 1]; at++) {
            uint32_t slot = slot_of(trie, parent, points[at]);
            if (trie->nodes[slot].parent == NONE) {
                if (++nodes > trie->size / 2) return false;
                trie->nodes[slot] = (Node){parent, points[at], NONE, 0};
            }
            if (parent != ROOT) trie->nodes[parent].children |= bit_of(points[at]);
            parent = slot;
        }
        if (parent != ROOT) trie->nodes[parent].id = ids[piece];
    }
    return true;
}

/* A vocabulary seldom has more than two nodes for each piece. */
static Trie *trie_of(const Py_buffer *in, uint64_t seed) {
    for (size_t size = (size_t)in[2].len + 16;; size *= 2) {
        Trie *trie = allocate_table(sizeof *trie + size * sizeof(Node));
        if (!trie) return NULL;
        trie->seed = seed | 1, trie->size = size;
        if (fill(trie, in)) return trie;
        free(trie);
    }
}

static void destroy(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, "trie")); }

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer in[3]; /* points, offsets, ids */
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "y*y*y*K", in, in + 1, in + 2, &seed)) return NULL;
    PyObject *capsule = NULL;
    if (!are_offsets(in + 1, in[0].len / 4) || in[1].len != 2 * in[2].len + 8 ||
        (in[0].len | in[2].len) >> 30) {
        PyErr_SetString(PyExc_ValueError, "the pieces and their IDs do not fit together");
    } else {
        Trie *trie;
        Py_BEGIN_ALLOW_THREADS
        trie = trie_of(in, seed);
        Py_END_ALLOW_THREADS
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
                       in[5].len != in[3].len || (in[0].len && in[0].len < 16))) {
        PyErr_SetString(PyExc_ValueError, "the texts and their arrays do not fit together");
    } else if (model.trie) {
        model.scores = in[0].len ? in[0].buf : NULL;
        model.unknown_score = (size_t)in[0].len / 8 - 2, model.longest_word = (size_t)longest_word;
        for (Py_ssize_t i = 0; i < in[1].len / 4 && model.inner != NONE; i++) {
            model.inner = slot_of(model.trie, model.inner, ((const uint32_t *)in[1].buf)[i]);
            if (model.trie->nodes[model.inner].parent == NONE) model.inner = NONE;
        }
        Py_BEGIN_ALLOW_THREADS
        size_t texts = (size_t)in[3].len / 8 - 1;
        if (model.scores) done = cut_likeliest(&model, in[2].buf, in[3].buf, texts, in[4].buf, in[5].buf);
        else cut_longest_first(&model, in[2].buf, in[3].buf, texts, in[4].buf, in[5].buf), done = true;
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
