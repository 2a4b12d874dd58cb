"""Games over the columns of a table's row."""
