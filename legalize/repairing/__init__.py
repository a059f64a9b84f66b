"""`--repair`: finding what a real backend gets wrong in a model, and planning around it."""
