"""Flags and tables."""
