"""The first stage of the cascade, which is enough for two large tables with redundant fields."""
