"""ncnn: its target file and its quirks."""
