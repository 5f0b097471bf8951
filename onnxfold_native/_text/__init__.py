"""Text in and out: words for the user, values as people write them, and models in text formats."""
