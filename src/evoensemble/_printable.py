"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """Show control characters instead of letting a terminal or a page act on them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
