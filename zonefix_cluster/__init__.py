"""A whole cluster in memory, and what follows from it. The Function never imports this."""
