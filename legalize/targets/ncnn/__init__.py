"""ncnn: its target file."""
