"""Machines that people describe in a node file, for the simulator and for `plan nodes`."""
