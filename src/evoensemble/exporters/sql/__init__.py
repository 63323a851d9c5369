"""Queries in the SQL that SQLite, PostgreSQL and DuckDB share."""
