"""Users' files to tables, and frames to files."""
