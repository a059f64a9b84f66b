"""MNN: its target file and its one quirk."""
