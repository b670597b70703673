"""How a command reaches the aggregator, or does without one."""
