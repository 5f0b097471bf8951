"""Seeded random models, and the check of the whole promise on them. `python -m random_models COUNT` runs many."""

from random_models.generate import generate
from random_models.judge import Tally, judge

__all__ = ["Tally", "generate", "judge"]
