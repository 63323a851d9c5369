"""Features that are made from the columns: their terms, their search, and their frozen form."""
