"""Random networks, as exporters write them. A learned target is tested on them, and so are the built-in ones."""
