/* Finds the pre-tokens of texts by the rules of common tokenizers, or their phrases. See split.py. */

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { SYMBOL, LETTER, NUMBER, BLANK, UPPER, LOWER, MARK, CONTROL, END, POINTS = 0x110000 };
enum { GPT2, GPT4, PHRASES, WORDS, NUMBERS, O200K, TEKKEN, DEEPSEEK };

typedef struct {
    const uint8_t *kinds, *text;
    size_t end;    /* of the text at hand */
    size_t digits; /* the most in a pre-token */
    size_t number; /* where the latest run of ASCII digits ends */
} Reader;

/* The kind of the character at `at`. `next` is set to its end. */
static inline int kind_at(Reader *in, size_t at, size_t *next) {
    *next = at;
    if (at >= in->end) return END;
    uint32_t point = in->text[(*next)++];
    if (point >= 0xC0) {
        int more = 1 + (point >= 0xE0) + (point >= 0xF0);
        for (point &= 0x3Fu >> more; more-- && *next < in->end;)
            point = point << 6 | (in->text[(*next)++] & 0x3F);
        point %= POINTS;
    }
    return in->kinds[point];
}

static inline size_t after_run(Reader *in, size_t at, int kind) {
    size_t next, most = kind == NUMBER ? in->digits : SIZE_MAX;
    while (most-- && kind_at(in, at, &next) == kind) at = next;
    return at;
}

/* 0 if none begins at `at`. */
static size_t after_contraction(const Reader *in, size_t at, bool any_case) {
    if (in->text[at] != '\'' || at + 1 == in->end) return 0;
    int a = in->text[at + 1], b = at + 2 < in->end ? in->text[at + 2] : 0;
    if (any_case && a == 0xC5 && b == 0xBF) return at + 3; /* the long s */
    if (any_case) a |= (a & 64) >> 1, b |= (b & 64) >> 1;
    if (a == 's' || a == 't' || a == 'm' || a == 'd') return at + 2;
    return ((a == 'r' || a == 'v') && b == 'e') || (a == 'l' && b == 'l') ? at + 3 : 0;
}

static bool ends_line(uint8_t byte) { return byte == '\n' || byte == '\r'; }

/* Blanks leave their last one to what follows. Under GPT-4's rule they end at their last line end. */
static size_t after_blanks(Reader *in, size_t start, bool is_gpt4) {
    size_t at = start, last = start, line = 0;
    for (size_t next; kind_at(in, at, &next) == BLANK; last = at, at = next)
        if (is_gpt4 && ends_line(in->text[at])) line = next;
    return line ? line : at < in->end && last > start ? last : at;
}

static inline size_t after_pretoken(Reader *in, size_t at, bool is_gpt4) {
    size_t second, third, end = after_contraction(in, at, is_gpt4);
    if (end) return end;
    int kind = kind_at(in, at, &second);
    if (kind == BLANK || (is_gpt4 && kind == SYMBOL)) {
        int follows = kind_at(in, second, &third);
        bool joins = in->text[at] == ' ' && follows != BLANK && follows != END;
        if (is_gpt4) joins = follows == LETTER ? !ends_line(in->text[at]) : joins && follows == SYMBOL;
        if (joins) kind = follows, at = second;
    }
    if (kind == BLANK) return after_blanks(in, at, is_gpt4);
    end = after_run(in, at, kind);
    while (is_gpt4 && kind == SYMBOL && end < in->end && ends_line(in->text[end])) end++;
    return end;
}

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

static size_t after_phrase(Reader *in, size_t at) {
    size_t next;
    if (kind_at(in, at, &next) != NUMBER) {
        while (at < in->end && !ends_line(in->text[at]) && kind_at(in, at, &next) != NUMBER) at = next;
        while (at < in->end && ends_line(in->text[at])) at++;
    } else if (in->digits != SIZE_MAX) {
        at = after_run(in, at, NUMBER);
    } else if (is_digit(in->text[at])) {
        if (in->number < at) in->number = at;
        while (in->number < in->end && is_digit(in->text[in->number])) in->number++;
        at += (in->number - at - 1) % 3 + 1;
    } else {
        while (kind_at(in, at, &next) == NUMBER && !is_digit(in->text[at])) at = next;
    }
    return at;
}

/* The rules below tell more kinds apart, so that LETTER is one without case. A set has a bit for each. */
enum {
    CASELESS = 1 << LETTER | 1 << MARK,
    LETTERS = 1 << LETTER | 1 << UPPER | 1 << LOWER,
    SIGNS = 1 << SYMBOL | 1 << MARK | 1 << CONTROL,
};

static inline bool is_among(Reader *in, size_t at, int kinds, size_t *next) {
    return kinds >> kind_at(in, at, next) & 1;
}

static inline size_t after_all(Reader *in, size_t at, int kinds) {
    for (size_t next; is_among(in, at, kinds, &next);) at = next;
    return at;
}

static size_t after_number_or_gap(Reader *in, size_t at) {
    size_t end = after_run(in, at, NUMBER);
    return end > at ? end : after_all(in, at, ~(1 << NUMBER | 1 << END));
}

/* Capitals and then small letters. A caseless one serves as either. 0 if there is no small one. */
static size_t after_small_letters(Reader *in, size_t at) {
    size_t next, end = 0;
    for (int kind; (CASELESS | 1 << UPPER) >> (kind = kind_at(in, at, &next)) & 1; at = next)
        if (kind != UPPER) end = next;
    return kind_at(in, at, &next) == LOWER ? after_all(in, at, CASELESS | 1 << LOWER) : end;
}

static size_t after_cased(Reader *in, size_t at, bool with_contractions) {
    size_t second, third;
    int kind = kind_at(in, at, &second);
    if (kind == NUMBER) return after_run(in, at, NUMBER);
    size_t word = LETTERS >> kind & 1 || ends_line(in->text[at]) ? at : second;
    size_t end = after_small_letters(in, word);
    if (!end && kind == MARK) end = second;
    if (!end && kind_at(in, word, &third) == UPPER) end = after_all(in, word, 1 << UPPER);
    if (end) {
        size_t longer = with_contractions && end < in->end ? after_contraction(in, end, true) : 0;
        return longer ? longer : end;
    }
    size_t signs = in->text[at] == ' ' ? second : at;
    if ((end = after_all(in, signs, SIGNS)) == signs) return after_blanks(in, at, true);
    while (end < in->end && (ends_line(in->text[end]) || in->text[end] == '/')) end++;
    return end;
}

static bool is_ascii_letter(uint8_t byte) { return (byte | 32) >= 'a' && (byte | 32) <= 'z'; }

static size_t after_deepseek(Reader *in, size_t at) {
    size_t second, third, end;
    int kind = kind_at(in, at, &second), letters = LETTERS | 1 << MARK;
    if (kind == SYMBOL && in->text[at] < 128) {
        for (end = second; end < in->end && is_ascii_letter(in->text[end]);) end++;
        if (end > second) return end;
    } else if (kind != SYMBOL && !ends_line(in->text[at])) {
        end = after_all(in, second, letters);
        if (end > second || letters >> kind & 1) return end;
    }
    size_t signs = in->text[at] == ' ' ? second : at;
    if ((end = after_all(in, signs, 1 << SYMBOL)) > signs) {
        while (end < in->end && ends_line(in->text[end])) end++;
        return end;
    }
    if (kind == BLANK) return after_blanks(in, at, true);
    /* The pattern passes over numbers and controls, up to one that begins a word. */
    while (is_among(in, at, 1 << NUMBER | 1 << CONTROL, &second) && !is_among(in, second, letters, &third))
        at = second;
    return at;
}

/* Letters, digits or signs, with the spaces before them. Letters also take signs that end in an apostrophe. */
static size_t after_word(Reader *in, size_t start) {
    size_t at = start, next;
    while (at < in->end && in->text[at] == ' ') at++;
    int kind = kind_at(in, at, &next);
    if (kind == BLANK || kind == END) {
        while (at < in->end && in->text[start] != ' ' && in->text[at] >= '\t' && in->text[at] <= '\r') at++;
        return at;
    }
    if (kind == NUMBER && in->digits == 1) return next;
    size_t end = after_run(in, at, kind);
    bool joins = kind == SYMBOL && (in->text[end - 1] == '\'' || (end - at > 2 && !memcmp(in->text + end - 3, "\xE2\x80\x99", 3)));
    return joins ? after_run(in, end, LETTER) : end;
}

static inline size_t after(Reader *in, size_t at, int rule) {
    switch (rule) {
    case PHRASES: return after_phrase(in, at);
    case NUMBERS: return after_number_or_gap(in, at);
    case O200K:
    case TEKKEN: return after_cased(in, at, rule == O200K);
    case DEEPSEEK: return after_deepseek(in, at);
    case WORDS: return after_word(in, at);
    default: return after_pretoken(in, at, rule == GPT4);
    }
}

static bool fit_together(const Py_buffer *in) {
    const int64_t *offsets = in[2].buf;
    size_t texts = (size_t)in[2].len / 8 - 1;
    if (in[0].len != POINTS || in[2].len < 8 || offsets[0] || offsets[texts] != in[1].len) return false;
    for (size_t i = 0; i < texts; i++)
        if (offsets[i] > offsets[i + 1]) return false;
    return in[3].len == 8 * in[1].len + 8 && in[4].len == in[2].len;
}

static PyObject *split(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer in[5]; /* kinds, text, offsets; and to be filled, places and firsts */
    int rule;
    Py_ssize_t digits;
    if (!PyArg_ParseTuple(arguments, "y*y*y*w*w*in", in, in + 1, in + 2, in + 3, in + 4, &rule,
                          &digits))
        return NULL;
    Reader reader = {in[0].buf, in[1].buf, 0, digits > 0 ? (size_t)digits : SIZE_MAX, 0};
    bool fits = fit_together(in);
    Py_BEGIN_ALLOW_THREADS
    const int64_t *offsets = in[2].buf;
    int64_t *places = in[3].buf, *firsts = in[4].buf;
    for (size_t text = 0, at = 0, found = 0; fits && text < (size_t)in[2].len / 8; text++) {
        reader.end = (size_t)offsets[text];
        /* Kinds that do not suit the rule must not make a pre-token empty. */
        for (size_t next; at < reader.end; at = next > at ? next : at + 1) {
            places[found++] = (int64_t)at;
            next = after(&reader, at, rule);
        }
        firsts[text] = (int64_t)found, places[found] = (int64_t)at;
    }
    Py_END_ALLOW_THREADS
    for (int i = 0; i < 5; i++) PyBuffer_Release(&in[i]);
    if (!fits) return PyErr_Format(PyExc_ValueError, "the text and its arrays do not fit together");
    return Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"split", split, METH_VARARGS,
     "(kinds, text, offsets: i64, places: i64, firsts: i64, rule, digits)"},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_split", .m_methods = functions};

PyMODINIT_FUNC PyInit__split(void) { return PyModuleDef_Init(&definition); }
