"""Makes summary rounds cheaper, with the fast model or with less reasoning."""
