"""From comparisons to log-odds: the pretrained scorer, and its adaptation to a job."""
