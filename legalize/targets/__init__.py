"""Private: what each backend accepts, as data, and the test of a model against it."""
