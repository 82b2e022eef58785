/* The state of merge.c, its table of pairs, and the heap from which the next merge comes. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#if defined(__linux__)
#include <sys/mman.h>
#endif

#define EDGE 0x7FFFFFFFu
#define GAP 0x80000000u /* a gap's first and last cells hold this bit and its length */
#define MOST_CELLS (1u << 30)
#define BYTE_PAIRS (1u << 16)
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
    uint64_t floor; /* a new pair that is rarer can never be merged, and stays out of the table */
    Side left, right;
} Words;

static void *grown(void *items, size_t *room, size_t wanted, size_t each) {
    size_t more = wanted + wanted / 2;
    void *moved = more < SIZE_MAX / each ? realloc(items, more * each) : NULL;
    if (!moved) return items;
    *room = more;
    return moved;
}

/* With small pages, most of these scattered visits would miss the address cache. */
static void advise_huge_pages(void *items, size_t size) {
#if defined(MADV_HUGEPAGE)
    uintptr_t page = 2 << 20, first = ((uintptr_t)items + page - 1) / page * page;
    uintptr_t end = ((uintptr_t)items + size) / page * page;
    if (first < end) madvise((void *)first, end - first, MADV_HUGEPAGE);
#else
    (void)items, (void)size;
#endif
}

static uint64_t key_of(uint32_t left, uint32_t right) { return (uint64_t)left << 32 | right; }

/* The table of pairs */

static size_t slot_of(const Words *words, uint64_t key) {
    uint64_t hash = (key ^ words->seed) * 0x9E3779B97F4A7C15u;
    hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15u;
    return (size_t)((hash >> 32) * words->slots >> 32);
}

/* The pair's slot, or the free one that it would take. */
static Pair *find(const Words *words, uint64_t key) {
    size_t slot = slot_of(words, key);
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
    advise_huge_pages(table, wanted * sizeof *table);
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

/* Put the next rarer pairs on the heap. */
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
