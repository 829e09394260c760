"""Where the time went: the timeline of a turn, and the log, figures and spans made from it."""
