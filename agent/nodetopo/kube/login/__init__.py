"""Finding credentials as kubectl does. `loading` is the way in, and `light` the agent's."""
