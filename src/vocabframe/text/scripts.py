"""The Unicode script of a text: that of its first character that has one."""

import re
from contextlib import suppress

import polars as pl

from vocabframe.errors import ConfigError

COMMON = "Common"  # digits, punctuation, symbols and blanks
_HAS_SCRIPT = r"[^\p{Script=Common}\p{Script=Inherited}]"

# Polars can test for a script but not name one. The likeliest stand first, since the search
# stops when every character is placed.
_NAMES = """
    Latin Cyrillic Han Greek Hiragana Katakana Hangul Arabic Hebrew Devanagari Thai Bengali Tamil
    Telugu Gujarati Gurmukhi Kannada Malayalam Oriya Sinhala Armenian Georgian Ethiopic Khmer Lao
    Myanmar Tibetan Bopomofo Braille Adlam Ahom Anatolian_Hieroglyphs Avestan Balinese Bamum
    Bassa_Vah Batak Bhaiksuki Brahmi Buginese Buhid Canadian_Aboriginal Carian Caucasian_Albanian
    Chakma Cham Cherokee Chorasmian Coptic Cuneiform Cypriot Cypro_Minoan Deseret Dives_Akuru Dogra
    Duployan Egyptian_Hieroglyphs Elbasan Elymaic Garay Glagolitic Gothic Grantha Gunjala_Gondi
    Gurung_Khema Hanifi_Rohingya Hanunoo Hatran Imperial_Aramaic Inscriptional_Pahlavi
    Inscriptional_Parthian Javanese Kaithi Kawi Kayah_Li Kharoshthi Khitan_Small_Script Khojki
    Khudawadi Kirat_Rai Lepcha Limbu Linear_A Linear_B Lisu Lycian Lydian Mahajani Makasar Mandaic
    Manichaean Marchen Masaram_Gondi Medefaidrin Meetei_Mayek Mende_Kikakui Meroitic_Cursive
    Meroitic_Hieroglyphs Miao Modi Mongolian Mro Multani Nabataean Nag_Mundari Nandinagari
    New_Tai_Lue Newa Nko Nushu Nyiakeng_Puachue_Hmong Ogham Ol_Chiki Ol_Onal Old_Hungarian
    Old_Italic Old_North_Arabian Old_Permic Old_Persian Old_Sogdian Old_South_Arabian Old_Turkic
    Old_Uyghur Osage Osmanya Pahawh_Hmong Palmyrene Pau_Cin_Hau Phags_Pa Phoenician Psalter_Pahlavi
    Rejang Runic Samaritan Saurashtra Sharada Shavian Siddham SignWriting Sogdian Sora_Sompeng
    Soyombo Sundanese Sunuwar Syloti_Nagri Syriac Tagalog Tagbanwa Tai_Le Tai_Tham Tai_Viet Takri
    Tangsa Tangut Thaana Tifinagh Tirhuta Todhri Toto Tulu_Tigalari Ugaritic Vai Vithkuqi Wancho
    Warang_Citi Yezidi Yi Zanabazar_Square
"""


def script_class(name: str) -> str:
    """The regular expression for a character of the script that a user named."""
    pattern = rf"\p{{Script={name}}}"
    if re.fullmatch(r"[A-Za-z][A-Za-z_ -]*", name):
        with suppress(pl.exceptions.PolarsError):
            pl.Series(["a"]).str.contains(pattern)
            return pattern
    raise ConfigError(f"{name!r} is not a Unicode script. Try a name such as Latin, Thai or Han.")


def scripts_of(texts: pl.Series) -> pl.Series:
    """Such as "Latin" for " the" and "Common" for "12". Null stays null."""
    firsts = texts.str.extract(_HAS_SCRIPT, 0)
    left, named = firsts.drop_nulls().unique(), dict[str, str]()
    for name in _NAMES.split():
        if left.is_empty():
            break
        with suppress(pl.exceptions.ComputeError):  # a script newer than Polars' tables
            matches = left.str.contains(rf"\p{{Script={name}}}")
            named |= dict.fromkeys(left.filter(matches), name)
            left = left.filter(~matches)
    named |= dict.fromkeys(left, "Unknown")  # unassigned and private characters
    scripts = firsts.replace_strict(named, default=COMMON, return_dtype=pl.String)
    return pl.select(script=pl.when(texts.is_not_null()).then(scripts)).to_series()
