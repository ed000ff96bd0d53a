"""The noise that the series of one run share, and the steps that it hides."""
