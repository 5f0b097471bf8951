"""Hands models to the converters that have a profile. docs/converters.md says how to install and run this."""
