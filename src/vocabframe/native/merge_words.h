/* Laying out the words of merge.c, and merging a pair in them. */
#include "merge_pairs.h"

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
        if (i + AHEAD < distinct) {
            uint32_t later = side->symbols.at[i + AHEAD];
            PREFETCH(words->table + slot_of(words, left ? key_of(later, old) : key_of(old, later)));
            if (side->sums.at[later].count >= words->floor)
                PREFETCH(words->table +
                         slot_of(words, left ? key_of(later, token) : key_of(token, later)));
        }
        Pair *was = find(words, left ? key_of(symbol, old) : key_of(old, symbol));
        if (was->places) was->count -= sum->count;
        if (sum->count < words->floor) continue;

        /* The pair has places already only if the token is not new. They move along; if its
         * stretch was given away, they are other pairs' places, which do no harm. */
        uint64_t key = left ? key_of(symbol, token) : key_of(token, symbol);
        Pair *pair = find(words, key);
        size_t had = pair->places, size = had + sum->places;
        bool fits = words->spare + size <= words->spare_end;
        size_t *from = fits ? &words->spare : &words->places.size;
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
        Sum *sum = &side->sums.at[seen.symbol];
        if (sum->count >= words->floor) words->places.at[sum->places++] = seen.place;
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
    advise_huge_pages(words->cells, (in.total + in.size) * sizeof(uint32_t));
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

/* A pair's entry while the words are first gone through. Those of bytes need no hashing. */
static inline Pair *first_entry(Words *words, Pair *of_bytes, const uint32_t *cells) {
    if (of_bytes) return &of_bytes[cells[0] << 8 | cells[1]];
    return reserve_pairs(words, 1) ? find(words, key_of(cells[0], cells[1])) : NULL;
}

static bool count_pairs_in(Words *words, Pair *of_bytes, uint32_t size) {
    const uint32_t *cells = words->cells;
    const Run *run = words->runs.at;
    for (uint32_t place = 1; place + 1 < size; place++) {
        if (cells[place] == EDGE || cells[place + 1] == EDGE) continue;
        Pair *pair = first_entry(words, of_bytes, cells + place);
        if (!pair) return false;
        if (run->end <= place) run = run_of(words, run, place);
        if (!pair->places++) pair->key = key_of(cells[place], cells[place + 1]), words->pairs += !of_bytes;
        pair->count += run->count;
    }
    if (!RESERVE(words->places, size) || !reserve_pairs(words, of_bytes ? BYTE_PAIRS : 1)) return false;
    advise_huge_pages(words->places.at, words->places.room * sizeof(uint32_t));
    Pair *pairs = of_bytes ? of_bytes : words->table;
    for (Pair *pair = pairs; pair < pairs + (of_bytes ? BYTE_PAIRS : words->slots); pair++)
        pair->first = (uint32_t)(words->places.size += pair->places); /* filled from the end */
    for (uint32_t place = size - 1; place-- > 1;)
        if (cells[place] != EDGE && cells[place + 1] != EDGE)
            words->places.at[--first_entry(words, of_bytes, cells + place)->first] = place;
    for (size_t i = 0; of_bytes && i < BYTE_PAIRS; i++)
        if (pairs[i].places) *find(words, pairs[i].key) = pairs[i], words->pairs++;
    return true;
}

static bool count_pairs(Words *words, uint32_t size) {
    /* Without memory for these, the table serves. */
    bool are_bytes = words->left.sums.size <= 256 && size > BYTE_PAIRS / 64;
    Pair *of_bytes = are_bytes ? calloc(BYTE_PAIRS, sizeof(Pair)) : NULL;
    bool done = reserve_pairs(words, 1 << 10) && count_pairs_in(words, of_bytes, size);
    free(of_bytes);
    return done;
}
