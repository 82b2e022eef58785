"""How bytes are spelled as text."""

# ByteLevel spells a visible Latin-1 byte as itself, and the others from U+0100 upwards.
_INVISIBLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_SHIFTED = {byte: 0x100 + place for place, byte in enumerate(_INVISIBLE)}
BYTE_OF_CHARACTER = {chr(_SHIFTED.get(byte, byte)): byte for byte in range(256)}
UTF8_BYTES = frozenset(range(0xF5)) - {0xC0, 0xC1}  # the others stand in no text
FALLBACK_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
BYTE_TEXTS = [*map(chr, range(128)), *FALLBACK_BYTES[128:]]  # as our own entries show them
_STRAYS = {0xDC00 + byte: FALLBACK_BYTES[byte] for byte in range(128, 256)}


def spell(data: bytes) -> str:
    """Bytes as tokenizer.json spells them: b" the" is "Ġthe"."""
    return data.decode("latin-1").translate(_SHIFTED)


def shown(data: bytes) -> str:
    """Bytes as an entry's text: b" \\xe2\\x80" is " <0xE2><0x80>"."""
    return data.decode(errors="surrogateescape").translate(_STRAYS)


def whole(data: bytes) -> str | None:
    """The text of bytes, or None if they hold only a part of a character."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
