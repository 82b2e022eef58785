def on_lines(texts):
    """What `decode` prints for these documents."""
    *earlier, last = texts
    return "".join(text.removesuffix("\n") + "\n" for text in earlier) + last
