"""Apply what a run has fitted to new and changed records, without fitting again."""
