"""MNN: its target file and its quirks."""
