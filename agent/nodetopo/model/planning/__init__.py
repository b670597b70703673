"""Searches over a cluster snapshot: replicas, victims, moves and drains. They return values and change nothing."""
