"""What Vivace keeps on disk."""
