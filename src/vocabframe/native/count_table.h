/* A hash table from a chunk and its group to a count, with open addressing. */

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#if defined(__linux__)
#include <sys/mman.h>
#endif

enum { INLINE = 16, FIRST_BITS = 10, HUGE_PAGE = 2 << 20, RESERVES_AT = 4 << 20, RESERVED = 128 << 20 };

typedef struct {
    /* A chunk of up to INLINE bytes, padded with zeros. Else its hash and its place in `arena`. */
    uint64_t words[2];
    uint64_t tag; /* the group above, the length below; 0 in an empty slot */
} Key;

typedef struct {
    Key key;
    uint64_t count;
} Slot;

typedef struct {
    Slot *slots;
    void *allocation;
    size_t reserved; /* bytes from `slots` on, which take memory only once they are written */
    int bits; /* there are 2^bits slots */
    size_t used;
    uint8_t *arena;
    size_t arena_used, arena_size;
    uint64_t seeds[2]; /* unknown to any corpus, which therefore cannot aim at one slot */
} Table;

static inline size_t length_of(const Key *key) { return (uint32_t)key->tag; }

/* The two halves of a 128-bit product, combined. */
static inline uint64_t fold(uint64_t a, uint64_t b) {
#if defined(__SIZEOF_INT128__) && !defined(VOCABFRAME_SCALAR)
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    uint64_t middle = (a >> 32) * (uint32_t)b, other = (b >> 32) * (uint32_t)a;
    return a * b ^ ((a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32));
#endif
}

static inline size_t home_of(const Table *table, const Key *key) {
    uint64_t second = length_of(key) > INLINE ? 0 : key->words[1];
    uint64_t mixed = fold(key->words[0] ^ table->seeds[0], second ^ table->seeds[1]);
    return (size_t)(fold(mixed ^ key->tag, 0x9E3779B97F4A7C15) >> (64 - table->bits));
}

/* `readable` bytes may be read at `text`, of which the chunk is the first `length`. */
static inline Key key_of(const Table *table, const uint8_t *text, size_t length, size_t readable,
                         uint64_t group) {
    static const uint8_t ONES[2 * INLINE] = {255, 255, 255, 255, 255, 255, 255, 255,
                                             255, 255, 255, 255, 255, 255, 255, 255};
    Key key = {{0, 0}, group << 32 | length};
    uint64_t part[2];
    if (length > INLINE) {
        for (size_t at = 0; at < length; at += INLINE) {
            memcpy(part, text + (at + INLINE > length ? length - INLINE : at), INLINE);
            key.words[0] = fold(part[0] ^ table->seeds[0], part[1] ^ table->seeds[1] ^ key.words[0]);
        }
    } else if (readable >= INLINE) { /* two loads and two masks, where a copy would branch */
        memcpy(key.words, text, INLINE);
        memcpy(part, ONES + INLINE - length, INLINE);
        key.words[0] &= part[0], key.words[1] &= part[1];
    } else {
        memcpy(key.words, text, length);
    }
    return key;
}

static size_t memory_of(const Table *table) {
    return (sizeof(Slot) << table->bits) + table->arena_used;
}

static bool is_crowded(const Table *table, size_t more) {
    return (table->used + more) * 10 > (size_t)7 << table->bits;
}

static inline void settle(Table *table, Slot slot) {
    size_t last = ((size_t)1 << table->bits) - 1, place = home_of(table, &slot.key);
    while (table->slots[place].key.tag) place = (place + 1) & last;
    table->slots[place] = slot;
}

/* Fresh pages are most of what growing costs, and this takes half as many. A home h becomes 2h or
 * 2h + 1. So the slots are spread out, and then each settles among those before it. The first run
 * of slots waits aside, since it may hold keys whose home is at the end. */
static bool double_in_place(Table *table) {
    const Slot empty = {{{0, 0}, 0}, 0};
    Slot *slots = table->slots;
    size_t size = (size_t)1 << table->bits, run = 0;
    while (slots[run].key.tag) run++;
    Slot *aside = malloc((run + 1) * sizeof *aside);
    if (!aside) return false;
    for (size_t i = 0; i < run; i++) aside[i] = slots[i], slots[i] = empty;
    for (size_t i = size; i--;) slots[2 * i + 1] = slots[i], slots[2 * i] = empty;
    table->bits++;
    for (size_t i = 1; i < 2 * size; i += 2) {
        Slot slot = slots[i];
        if (slot.key.tag) slots[i] = empty, settle(table, slot);
    }
    for (size_t i = 0; i < run; i++) settle(table, aside[i]);
    free(aside);
    return true;
}

/* To its first size, or to twice the slots. */
static bool resize(Table *table, int bits) {
    Table old = *table;
    size_t size = sizeof(Slot) << bits, alignment = size < HUGE_PAGE ? sizeof(Slot) : HUGE_PAGE;
    if (size <= table->reserved) return double_in_place(table);
    size_t reserved = size == RESERVES_AT ? RESERVED : size;
    uint8_t *allocation = calloc(1, reserved + alignment);
    if (!allocation) return false;
    table->allocation = allocation, table->reserved = reserved, table->bits = bits;
    table->slots = (Slot *)(allocation + (-(uintptr_t)allocation & (alignment - 1)));
#if defined(MADV_HUGEPAGE) /* with small pages, most probes would miss the address cache */
    if (alignment == HUGE_PAGE) madvise(table->slots, reserved, MADV_HUGEPAGE);
#endif
    for (size_t i = 0; old.slots && i < (size_t)1 << old.bits; i++)
        if (old.slots[i].key.tag) settle(table, old.slots[i]);
    free(old.allocation);
    return true;
}

static bool keep_in_arena(Table *table, Key *key, const uint8_t *text) {
    size_t needed = table->arena_used + length_of(key);
    if (needed > table->arena_size) {
        uint8_t *larger = realloc(table->arena, needed + needed / 2);
        if (!larger) return false;
        table->arena = larger, table->arena_size = needed + needed / 2;
    }
    memcpy(table->arena + table->arena_used, text, length_of(key));
    key->words[1] = table->arena_used, table->arena_used = needed;
    return true;
}

/* The key's slot, which is made with a count of 0 if need be. The table must have room. NULL if
 * memory ran out. */
static inline Slot *slot_of(Table *table, Key key, size_t place, const uint8_t *text) {
    size_t last = ((size_t)1 << table->bits) - 1, length = length_of(&key);
    for (;; place = (place + 1) & last) {
        Slot *slot = &table->slots[place];
        if (slot->key.words[0] == key.words[0] && slot->key.tag == key.tag &&
            (length <= INLINE ? slot->key.words[1] == key.words[1]
                              : !memcmp(table->arena + slot->key.words[1], text, length)))
            return slot;
        if (!slot->key.tag) {
            if (length > INLINE && !keep_in_arena(table, &key, text)) return NULL;
            *slot = (Slot){key, 0};
            table->used++;
            return slot;
        }
    }
}

static inline bool count_key(Table *table, Key key, size_t place, const uint8_t *text,
                             uint64_t count) {
    Slot *slot = slot_of(table, key, place, text);
    if (slot) slot->count += count;
    return slot;
}
