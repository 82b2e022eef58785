/* The words of a BPE training and the count of each adjacent pair. merge.py is the plain twin.
 *
 * All words lie in one array of cells, with an EDGE around each. A merge writes its token into
 * the left cell and makes a gap of the right one. Each pair lists the places where it has stood,
 * so a merge visits only those, however long the words are.
 */
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EDGE 0x7FFFFFFFu
#define GAP 0x80000000u /* a gap's first and last cells hold this bit and its length */
#define MOST_CELLS (1u << 30)
#define AHEAD 12 /* places whose cells are fetched early: nearly each one misses the cache */
#if defined(__GNUC__) && !defined(VOCABFRAME_SCALAR)
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address) ((void)0)
#endif

#define LIST(type) struct { type *at; size_t size, room; }
/* Room for `wanted` items in a LIST, or false if there is no memory. */
#define RESERVE(list, wanted) \
    ((wanted) <= (list).room || ((list).at = grown((list).at, &(list).room, wanted, \
                                                   sizeof *(list).at), (wanted) <= (list).room))

/* A key is left << 32 | right, so that the smaller key wins a tie. */
typedef struct { uint64_t key, count; uint32_t first, places; } Pair; /* no places: a free slot */
typedef struct { uint64_t key, count; } Candidate;
typedef struct { uint64_t count; uint32_t end; } Run; /* neighbouring words of equal count */
typedef struct { uint64_t count; uint32_t places; } Sum;
typedef struct { uint32_t symbol, place; } Sighting;

/* What one merge has met on one side. Pairs are then looked up once for each distinct symbol. */
typedef struct {
    LIST(Sum) sums; /* by symbol; all zero between merges */
    LIST(uint32_t) symbols;
    LIST(Sighting) sightings;
} Side;

typedef struct {
    uint32_t *cells;
    LIST(Run) runs;
    LIST(uint32_t) places; /* each pair has a stretch of these, of which some are out of date */
    LIST(Candidate) heap;  /* a count here may be too high, and is corrected on reaching the top */
    uint64_t bar;          /* rarer pairs, which are most, stay off the heap until it is lowered */
    size_t spare, spare_end; /* the stretch of the pair being merged, which new pairs may take */
    Pair *table;
    size_t slots, pairs;
    uint64_t seed;
    Side left, right;
} Words;

static void *grown(void *items, size_t *room, size_t wanted, size_t each) {
    size_t more = wanted + wanted / 2;
    void *moved = more < SIZE_MAX / each ? realloc(items, more * each) : NULL;
    if (!moved) return items;
    *room = more;
    return moved;
}

static uint64_t key_of(uint32_t left, uint32_t right) { return (uint64_t)left << 32 | right; }

/* The table of pairs */

/* The pair's slot, or the free one that it would take. */
static Pair *find(const Words *words, uint64_t key) {
    uint64_t hash = (key ^ words->seed) * 0x9E3779B97F4A7C15u;
    hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15u;
    size_t slot = (size_t)((hash >> 32) * words->slots >> 32);
    while (words->table[slot].places && words->table[slot].key != key)
        if (++slot == words->slots) slot = 0;
    return &words->table[slot];
}

/* Make room for `more` pairs. Those that no longer occur are forgotten on the way. */
static bool reserve_pairs(Words *words, size_t more) {
    if ((words->pairs + more) * 4 < words->slots * 3) return true;
    Pair *old = words->table;
    size_t slots = words->slots, live = 0;
    for (size_t i = 0; i < slots; i++) live += old[i].count > 0;
    size_t wanted = 2 * (live + more) + 16;
    Pair *table = wanted <= UINT32_MAX ? calloc(wanted, sizeof *table) : NULL;
    if (!table) return false;
    words->table = table, words->slots = wanted, words->pairs = live;
    for (size_t i = 0; i < slots; i++)
        if (old[i].count) *find(words, old[i].key) = old[i];
    free(old);
    return true;
}

/* The heap of candidates */

static bool beats(Candidate a, Candidate b) {
    return a.count != b.count ? a.count > b.count : a.key < b.key;
}

/* There must be room. */
static void push(Words *words, const Pair *pair) {
    if (pair->count < words->bar) return;
    Candidate *heap = words->heap.at, item = {pair->key, pair->count};
    size_t i = words->heap.size++;
    for (; i && beats(item, heap[(i - 1) / 2]); i = (i - 1) / 2) heap[i] = heap[(i - 1) / 2];
    heap[i] = item;
}

static Candidate pop(Words *words) {
    size_t size = --words->heap.size, i = 0;
    Candidate *heap = words->heap.at, top = heap[0], item = heap[size];
    for (size_t child; (child = 2 * i + 1) < size; i = child) {
        child += child + 1 < size && beats(heap[child + 1], heap[child]);
        if (!beats(heap[child], item)) break;
        heap[i] = heap[child];
    }
    heap[i] = item;
    return top;
}

static bool lower_bar(Words *words) {
    uint64_t old = words->bar, highest = 0;
    Pair *end = words->table + words->slots;
    for (Pair *pair = words->table; pair < end; pair++)
        if (pair->count < old && pair->count > highest) highest = pair->count;
    words->bar = highest / 16 + 1;
    for (Pair *pair = words->table; pair < end; pair++) {
        if (!RESERVE(words->heap, words->heap.size + 1)) return false;
        if (pair->count < old) push(words, pair);
    }
    return true;
}

/* Merging */

static uint32_t after(const uint32_t *cells, uint32_t place) {
    return place + 1 + (cells[place + 1] & GAP ? cells[place + 1] ^ GAP : 0);
}

static uint32_t before(const uint32_t *cells, uint32_t place) {
    return place - 1 - (cells[place - 1] & GAP ? cells[place - 1] ^ GAP : 0);
}

/* The run that holds a place, which is `run` or a later one. */
static const Run *run_of(const Words *words, const Run *run, uint32_t place) {
    const Run *last = words->runs.at + words->runs.size - 1;
    while (run->end <= place) {
        const Run *middle = run + (last - run) / 2;
        if (middle->end <= place) run = middle + 1;
        else last = middle, run++;
    }
    return run;
}

/* Make room for symbols below `symbols`, and for a merge at so many places. */
static bool reserve_side(Side *side, size_t symbols, size_t places) {
    if (!RESERVE(side->sums, symbols) || !RESERVE(side->symbols, symbols)) return false;
    while (side->sums.size < symbols) side->sums.at[side->sums.size++] = (Sum){0, 0};
    return RESERVE(side->sightings, places);
}

static void sight(Side *side, uint32_t symbol, uint32_t place, uint64_t count) {
    if (symbol == EDGE) return;
    Sum *sum = &side->sums.at[symbol];
    if (!sum->places++) side->symbols.at[side->symbols.size++] = symbol;
    sum->count += count;
    side->sightings.at[side->sightings.size++] = (Sighting){symbol, place};
}

/* Each symbol that was sighted on this side now stands beside `token`, and not beside `old`. */
static bool settle(Words *words, Side *side, uint32_t old, uint32_t token) {
    size_t distinct = side->symbols.size;
    bool left = side == &words->left;
    if (!reserve_pairs(words, distinct) || !RESERVE(words->heap, words->heap.size + distinct))
        return false;
    for (size_t i = 0; i < distinct; i++) {
        uint32_t symbol = side->symbols.at[i];
        Sum *sum = &side->sums.at[symbol];
        find(words, left ? key_of(symbol, old) : key_of(old, symbol))->count -= sum->count;

        /* The pair has places already only if the token is not new. They move along. */
        uint64_t key = left ? key_of(symbol, token) : key_of(token, symbol);
        Pair *pair = find(words, key);
        size_t had = pair->places, size = had + sum->places;
        size_t *from = words->spare + size <= words->spare_end ? &words->spare : &words->places.size;
        size_t first = *from, end = *from += size;
        if (end > UINT32_MAX || !RESERVE(words->places, end)) return false;
        memmove(words->places.at + first, words->places.at + pair->first, had * sizeof(uint32_t));
        words->pairs += !had;
        *pair = (Pair){key, pair->count + sum->count, (uint32_t)first, (uint32_t)size};
        push(words, pair);
        sum->places = (uint32_t)(first + had); /* from here on: where its next place goes */
    }
    for (size_t i = 0; i < side->sightings.size; i++) {
        Sighting seen = side->sightings.at[i];
        words->places.at[side->sums.at[seen.symbol].places++] = seen.place;
    }
    for (size_t i = 0; i < distinct; i++) side->sums.at[side->symbols.at[i]] = (Sum){0, 0};
    side->symbols.size = side->sightings.size = 0;
    return true;
}

static int by_place(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static bool merge_pair(Words *words, uint32_t left, uint32_t right, uint32_t token,
                       uint64_t *made) {
    Pair *pair = find(words, key_of(left, right));
    if (!pair->count) return true;
    size_t size = pair->places;
    if (!reserve_side(&words->left, (size_t)token + 1, size) ||
        !reserve_side(&words->right, (size_t)token + 1, size))
        return false;
    uint32_t *cells = words->cells, *places = words->places.at + pair->first;
    for (size_t i = 1; i < size; i++)
        if (places[i] < places[i - 1]) { /* only after a token was made a second time */
            qsort(places, size, sizeof *places, by_place);
            break;
        }
    const Run *run = words->runs.at;
    for (size_t i = 0; i < size; i++) {
        if (i + AHEAD < size) PREFETCH(cells + places[i + AHEAD]);
        uint32_t place = places[i];
        if (cells[place] != left) continue;
        uint32_t second = after(cells, place);
        if (cells[second] != right) continue;
        uint32_t previous = before(cells, place), next = after(cells, second);
        run = run_of(words, run, place);
        sight(&words->left, cells[previous], previous, run->count);
        sight(&words->right, cells[next], place, run->count);
        cells[place] = token;
        cells[place + 1] = cells[second] = cells[next - 1] = GAP | (next - place - 1);
        *made += run->count;
    }
    pair->count -= *made;
    words->spare = pair->first, words->spare_end = pair->first + size;
    /* The right side first: in a b a b, it makes the pair (ab, a) that the left side takes back. */
    return settle(words, &words->right, right, token) && settle(words, &words->left, left, token);
}

/* Setting up */

/* Symbols of one byte spare a caller who starts from bytes a copy four times their size. */
typedef struct {
    const void *symbols;
    size_t width, total, size; /* of a symbol in bytes; the numbers of symbols and of words */
    const int64_t *lengths;
    const uint64_t *counts;
} Input;

static uint32_t symbol_at(const Input *in, size_t i) {
    return in->width == 1 ? ((const uint8_t *)in->symbols)[i] : ((const uint32_t *)in->symbols)[i];
}

static bool is_consistent(const Input *in) {
    size_t left = in->total;
    for (size_t i = 0; i < in->total; i++)
        if (symbol_at(in, i) >= EDGE) return false;
    for (size_t word = 0; word < in->size; word++) {
        if ((uint64_t)in->lengths[word] > left || !in->counts[word]) return false;
        left -= (size_t)in->lengths[word];
    }
    return left == 0 && in->total + in->size < MOST_CELLS;
}

static bool lay_out(Words *words, Input in) {
    if (!(words->cells = malloc((in.total + in.size + 1) * sizeof(uint32_t)))) return false;
    uint32_t end = 0, highest = 0;
    words->cells[end++] = EDGE;
    for (size_t word = 0, at = 0; word < in.size; word++) {
        for (int64_t i = 0; i < in.lengths[word]; i++) {
            uint32_t symbol = words->cells[end++] = symbol_at(&in, at++);
            if (symbol > highest) highest = symbol;
        }
        words->cells[end++] = EDGE;
        words->runs.size += !word || in.counts[word] != in.counts[word - 1];
        if (!RESERVE(words->runs, words->runs.size)) return false;
        words->runs.at[words->runs.size - 1] = (Run){in.counts[word], end};
    }
    return reserve_side(&words->left, (size_t)highest + 1, 0) &&
           reserve_side(&words->right, (size_t)highest + 1, 0);
}

static bool count_pairs(Words *words, uint32_t size) {
    const uint32_t *cells = words->cells;
    const Run *run = words->runs.at;
    if (!reserve_pairs(words, 1 << 10)) return false;
    for (uint32_t place = 1; place + 1 < size; place++) {
        if (cells[place] == EDGE || cells[place + 1] == EDGE) continue;
        if (!reserve_pairs(words, 1)) return false;
        uint64_t key = key_of(cells[place], cells[place + 1]);
        Pair *pair = find(words, key);
        run = run_of(words, run, place);
        words->pairs += !pair->places++;
        pair->key = key;
        pair->count += run->count;
    }
    if (!RESERVE(words->places, size)) return false;
    for (Pair *pair = words->table; pair < words->table + words->slots; pair++)
        pair->first = (uint32_t)(words->places.size += pair->places); /* filled from the end */
    for (uint32_t place = size - 1; place-- > 1;)
        if (cells[place] != EDGE && cells[place + 1] != EDGE)
            words->places.at[--find(words, key_of(cells[place], cells[place + 1]))->first] = place;
    return true;
}

/* The Python side */

static void destroy(PyObject *capsule) {
    Words *w = PyCapsule_GetPointer(capsule, "words");
    void *all[] = {w->cells, w->runs.at, w->places.at, w->heap.at, w->table,
                   w->left.sums.at, w->left.symbols.at, w->left.sightings.at,
                   w->right.sums.at, w->right.symbols.at, w->right.sightings.at, w};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) free(all[i]);
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer symbols, lengths, counts;
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "y*y*y*K", &symbols, &lengths, &counts, &seed)) return NULL;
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
        words->seed = seed, words->bar = UINT64_MAX;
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

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS, "(symbols: u8|u32, lengths: i64, counts: u64, seed) -> words"},
    {"take_commonest", take_commonest, METH_O, "(words) -> (left, right, count), or None"},
    {"merge", merge, METH_VARARGS, "(words, left, right, token) -> how many tokens were made"},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_merge", .m_methods = functions};

PyMODINIT_FUNC PyInit__merge(void) { return PyModuleDef_Init(&definition); }
