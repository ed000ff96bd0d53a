"""What changed, where, and whether it still matters."""
