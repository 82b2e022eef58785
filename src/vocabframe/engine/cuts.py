"""Every rule for where text may be cut without changing its tokens.

A rule looks at the two bytes that meet at a place, so it needs no decoding, and it gives the same
answer wherever a block of text begins. Fewer cuts are always safe; they only cost time.
"""

from vocabframe.native.count import Bytes, Cut

__all__ = ["Cut"]


def _span(first: int, last: int) -> Bytes:
    return frozenset(range(first, last + 1))


_ANY, _BLANK = _span(0, 255), frozenset(b" \t\n\v\f\r")
_SOLID = _ANY - _BLANK
_CRLF = (frozenset(b"\r"), frozenset(b"\n"))
_IN_A_WORD = frozenset(b for b in _ANY if b > 127 or chr(b).isalnum() or b == ord("'"))
_MARK = _span(0xCC, 255)  # may sit on any symbol; the first mark, U+0300, begins with 0xCC
_HAN = _span(0xE4, 0xE9)  # begins U+4000 to U+9FFF, each of which begins a token


def _words(inside: Bytes) -> Cut:
    return Cut(((inside, inside - _HAN), (_SOLID, _MARK - _HAN), _CRLF), joins=True)


NOWHERE = Cut(())
# Before an ASCII blank that follows no blank of any kind.
BEFORE_BLANKS = Cut(((_SOLID - _span(0x1C, 0x1F), _BLANK),), spares_wide_blanks=True)
# Before a U+0020 that follows neither a blank nor a control, which a normalizer might delete.
BEFORE_SPACES = Cut(((_span(33, 255), frozenset(b" ")),), spares_wide_blanks=True)
BEFORE_EACH_SPACE_AND_LF = Cut(((_ANY, frozenset(b" \n")),))
AROUND_BLANKS = Cut(((_SOLID, _SOLID), _CRLF), joins=True)
AROUND_WORDS = _words(_IN_A_WORD)
# Lower-casing tells a final sigma by looking past these.
AROUND_CASED_WORDS = _words(_IN_A_WORD | frozenset(b".:^`"))

# Between pre-tokens, as far as two bytes tell. An apostrophe may begin a contraction.
_ASCII, _DIGIT, _LETTER = _span(0, 127), _span(48, 57), _span(65, 90) | _span(97, 122)
_SYMBOL = _ASCII - _LETTER - _DIGIT - _BLANK - frozenset(b"'")
_AFTER_RUNS = ((_LETTER, _ASCII - _LETTER), (_DIGIT, _ASCII - _DIGIT))
BETWEEN_PRETOKENS = Cut(((_SOLID, _BLANK), *_AFTER_RUNS, (_SYMBOL, _LETTER | _DIGIT)))
BETWEEN_GPT2_PRETOKENS = Cut(BETWEEN_PRETOKENS.pairs, spares_wide_blanks=True)
# GPT-4's rule keeps line ends with the symbols before them, and a symbol with the word after it.
_NO_BLANK = _SOLID - {0xC2, 0xE1, 0xE2, 0xE3}  # the first bytes of the wide blanks
BEFORE_SPACES_AND_LINES = Cut(
    ((_SOLID, frozenset(b" \t")), (frozenset(b"\n"), _NO_BLANK)), spares_wide_blanks=True
)
BETWEEN_GPT4_PRETOKENS = Cut(BEFORE_SPACES_AND_LINES.pairs + _AFTER_RUNS, spares_wide_blanks=True)
# GPT-4o's also keeps a contraction with its word, and a slash with the line end before it.
BETWEEN_O200K_PRETOKENS = Cut(
    (
        (_SOLID, frozenset(b" \t")),
        (frozenset(b"\n"), _NO_BLANK - frozenset(b"/")),
        *((before, after - frozenset(b"'")) for before, after in _AFTER_RUNS),
    ),
    spares_wide_blanks=True,
)
# For superwords. Phrases end with their lines, and at numbers.
_LINE_END = frozenset(b"\r\n")
AFTER_LINES = Cut(((_LINE_END, _ANY - _LINE_END),))
BETWEEN_PHRASES = Cut((*AFTER_LINES.pairs, (_DIGIT, _ANY - _DIGIT - _span(128, 255))))
BEFORE_WORDS = Cut(((_SOLID, frozenset(b" ")),))
# BERT deletes controls, which so join words. It takes each character from U+5000 to U+9FFF alone.
_BERT_BLANK = frozenset(b" \t\n\r")
_BERT_WORD = _ANY - _BERT_BLANK - _SYMBOL.intersection(_span(33, 126)) - frozenset(b"'")
AROUND_BERT_WORDS = Cut(
    ((_BERT_WORD, _BERT_WORD - _span(0xE5, 0xE9)), (_BERT_BLANK, _BERT_BLANK)), joins=True
)
