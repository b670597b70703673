"""Simulated usage: KWOK's objects say how much, a meter integrates it, and the kubelet's two forms show it."""
