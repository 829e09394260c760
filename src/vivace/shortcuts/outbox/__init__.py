"""What all shortcuts that attach text share: one filter, one budget and one deadline."""
