"""From the log-odds of single pairs to a consistent set of links."""
