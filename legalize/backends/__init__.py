"""Private: installing the real backends and running models on them, in subprocesses."""
