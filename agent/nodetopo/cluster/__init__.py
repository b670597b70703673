"""What is known of the whole cluster: accounts, topology, reports, usage and rollouts. It serves no HTTP."""
