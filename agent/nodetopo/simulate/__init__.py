"""Simulated nodes, and the demo."""
