"""From a view of the cluster's state to the JSON documents."""
