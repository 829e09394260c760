"""One prompt in, its answer out."""
