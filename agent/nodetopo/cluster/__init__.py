"""The aggregator: accounting, topology, usage and revisions for the whole cluster."""
