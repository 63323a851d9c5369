"""Users' files to typed frames, and frames to feature matrices."""
