/* For tables whose look-ups wait for memory. */

#include <stdlib.h>
#if defined(__linux__)
#include <sys/mman.h>
#endif

#if defined(__GNUC__) && !defined(VOCABFRAME_SCALAR)
#define PREFETCH(address) __builtin_prefetch((const void *)(address))
#else
#define PREFETCH(address) ((void)(address))
#endif

/* As malloc. With small pages, most look-ups in a large table would miss the address cache. */
static void *allocate_table(size_t size) {
#if defined(MADV_HUGEPAGE)
    size_t page = 2 << 20, whole = (size + page - 1) / page * page;
    if (size > page / 4) {
        void *table = aligned_alloc(page, whole);
        if (table) madvise(table, whole, MADV_HUGEPAGE);
        return table;
    }
#endif
    return malloc(size);
}
