"""Changes to a model that only the user may ask for, and the advice to ask for them."""
