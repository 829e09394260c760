"""Records where a turn's time went, and turns that into the decision log, stats and spans."""
