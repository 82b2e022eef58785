"""llama.cpp's GGUF: the file, the tokenizer in it, and a whole model with another tokenizer."""
