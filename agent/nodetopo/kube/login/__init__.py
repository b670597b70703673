"""Finding credentials as kubectl does. The agent uses `light`, and the other programs use `loading`."""
