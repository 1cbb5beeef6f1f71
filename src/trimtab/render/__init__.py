"""From files to objects. Controllers and offline commands call the same functions."""
