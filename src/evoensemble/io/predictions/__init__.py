"""Other tools' saved predictions, read and aligned for a blend."""
