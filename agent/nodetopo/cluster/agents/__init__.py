"""Finding the agents, and reading their reports."""
