"""Read tables whose rows are entities: text files, workbooks, Parquet, JSON and data frames."""
