"""RKNN: its target file and its quirks."""
