"""Text from a model or a file name stays text."""


def printable(text: str) -> str:
    """`text` with its control characters escaped, so that a name in a model cannot drive a terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
