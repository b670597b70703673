"""Why topology-aware scheduling is not working: the evidence, the checks and their findings."""
