"""The built-in drivers. Each runs in its backend's interpreter, which may be Python 3.6, and never in ours."""
