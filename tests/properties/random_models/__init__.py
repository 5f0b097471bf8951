"""Seeded random models, and the check of the whole promise on them."""

from properties.random_models.generate import generate
from properties.random_models.judge import Tally, judge

__all__ = ["Tally", "generate", "judge"]
