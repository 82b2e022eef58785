/* Marks where chunks begin: a bit for each byte of the text. count.py has the rule in words. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(VOCABFRAME_SCALAR) || !defined(__GNUC__)
#elif defined(__x86_64__)
#define WITH_AVX2 /* if the processor has it, which is asked at run time */
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define WITH_NEON
#include <arm_neon.h>
#endif

enum { MOST_PAIRS = 8 };

/* A set of bytes, laid out for a vector's table look-up: the low four bits and the top one choose
   a row, and the other three a bit in it. */
typedef struct { uint8_t rows[32]; } Set;

typedef struct {
    uint8_t before[256], after[256]; /* bit p: the byte is in that set of pair p */
    Set sets[MOST_PAIRS][2];
    int pairs;
    bool joins, spares_wide_blanks;
} Rule;

static inline int lowest_bit(uint64_t bits) {
#if defined(__GNUC__) && !defined(VOCABFRAME_SCALAR)
    return __builtin_ctzll(bits);
#else
    int place = 0;
    for (; !(bits & 1); bits >>= 1) place++;
    return place;
#endif
}

static void fill_sets(Rule *rule) {
    for (int pair = 0; pair < MOST_PAIRS; pair++)
        for (int side = 0; side < 2; side++)
            for (int byte = 0; byte < 256; byte++)
                if ((side ? rule->after : rule->before)[byte] >> pair & 1) {
                    rule->sets[pair][side].rows[(byte & 15) | (byte >> 7) << 4] |=
                        (uint8_t)(1 << (byte >> 4 & 7));
                    rule->pairs = pair + 1;
                }
}

/* Each form of `meetings` sets bit i if text[i - 1] and text[i] are in the sets of some pair. */

static uint64_t meetings_plain(const Rule *rule, const uint8_t *text, size_t first, size_t end) {
    uint64_t found = 0;
    for (size_t i = first; i < end; i++)
        found |= (uint64_t)((rule->before[*(text + i - 1)] & rule->after[text[i]]) != 0) << i;
    return found;
}

#if defined(WITH_AVX2)
#define AVX2 __attribute__((target("avx2")))

AVX2 static inline __m256i members(const Set *set, __m256i bytes) {
    __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set->rows));
    __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set->rows + 1));
    /* A shuffle gives zero where the top bit is set, so just one of the two answers. */
    __m256i flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(-128));
    __m256i row =
        _mm256_or_si256(_mm256_shuffle_epi8(low, bytes), _mm256_shuffle_epi8(high, flipped));
    __m256i place = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(7));
    __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x((int64_t)0x8040201008040201), place);
    return _mm256_cmpeq_epi8(_mm256_and_si256(row, bit), bit);
}

AVX2 static uint64_t meetings(const Rule *rule, const uint8_t *text) {
    uint64_t found = 0;
    for (int half = 0; half < 64; half += 32) {
        __m256i before = _mm256_loadu_si256((const __m256i *)(text + half - 1));
        __m256i after = _mm256_loadu_si256((const __m256i *)(text + half));
        __m256i met = _mm256_setzero_si256();
        for (int pair = 0; pair < rule->pairs; pair++)
            met = _mm256_or_si256(met, _mm256_and_si256(members(&rule->sets[pair][0], before),
                                                        members(&rule->sets[pair][1], after)));
        found |= (uint64_t)(uint32_t)_mm256_movemask_epi8(met) << half;
    }
    return found;
}

static const char *vector_form(void) { return __builtin_cpu_supports("avx2") ? "AVX2" : NULL; }

#elif defined(WITH_NEON)

static inline uint8x16_t members(const Set *set, uint8x16_t bytes) {
    uint8x16x2_t rows = {{vld1q_u8(set->rows), vld1q_u8(set->rows + 16)}};
    uint8x16_t row = vqtbl2q_u8(rows, vsliq_n_u8(bytes, vshrq_n_u8(bytes, 7), 4));
    uint8x16_t place = vandq_u8(vshrq_n_u8(bytes, 4), vdupq_n_u8(7));
    return vtstq_u8(row, vshlq_u8(vdupq_n_u8(1), vreinterpretq_s8_u8(place)));
}

static uint64_t meetings(const Rule *rule, const uint8_t *text) {
    uint8x16_t quarters[4], bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    for (int q = 0; q < 4; q++) {
        uint8x16_t before = vld1q_u8(text + 16 * q - 1), after = vld1q_u8(text + 16 * q);
        uint8x16_t met = vdupq_n_u8(0);
        for (int pair = 0; pair < rule->pairs; pair++)
            met = vorrq_u8(met, vandq_u8(members(&rule->sets[pair][0], before),
                                         members(&rule->sets[pair][1], after)));
        quarters[q] = vandq_u8(met, bits);
    }
    /* Three rounds of adding neighbours gather each eight lanes into a byte. */
    uint8x16_t sum =
        vpaddq_u8(vpaddq_u8(quarters[0], quarters[1]), vpaddq_u8(quarters[2], quarters[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sum, sum)), 0);
}

static const char *vector_form(void) { return "NEON"; }

#else

static uint64_t meetings(const Rule *rule, const uint8_t *text) {
    return meetings_plain(rule, text, 0, 64);
}

static const char *vector_form(void) { return NULL; }

#endif

/* Whether the bytes before `at` spell white space beyond ASCII. */
static bool follows_wide_blank(const uint8_t *text, size_t at) {
    if (at < 2 || text[at - 1] < 0x80) return false;
    uint32_t last = (uint32_t)text[at - 2] << 8 | text[at - 1];
    if (last >= 0xC000 || at < 3) return last == 0xC285 || last == 0xC2A0;
    last |= (uint32_t)text[at - 3] << 16;
    return (last >= 0xE28080 && last <= 0xE2808A) || last == 0xE19A80 || last == 0xE280A8 ||
           last == 0xE280A9 || last == 0xE280AF || last == 0xE2819F || last == 0xE38080;
}

/* Fills (size + 63) / 64 words of `marks`. */
static void mark_cuts(const Rule *rule, const uint8_t *text, size_t size, uint64_t *marks) {
    bool has_vectors = vector_form() != NULL;
    for (size_t at = 0; at < size; at += 64) {
        size_t length = size - at < 64 ? size - at : 64;
        uint64_t cuts = has_vectors && at && length == 64
                            ? meetings(rule, text + at)
                            : meetings_plain(rule, text + at, at == 0, length);
        if (rule->joins) cuts = ~cuts & ~(uint64_t)0 >> (64 - length);
        if (rule->spares_wide_blanks)
            for (uint64_t rest = cuts; rest; rest &= rest - 1)
                if (follows_wide_blank(text, at + (size_t)lowest_bit(rest)))
                    cuts ^= (uint64_t)1 << lowest_bit(rest);
        marks[at / 64] = cuts;
    }
}
