"""What subword methods share: split rules, the byte spelling, and `tokenizer.json`."""
