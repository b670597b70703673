apiVersion: v2
name: nodetopo
description: Exact, current NUMA topology for Kubernetes, and a scheduler that places only what the kubelet will admit
type: application
keywords: [numa, topology, scheduling]
kubeVersion: ">=1.31.0-0" # for kube-scheduler's /livez, and tokens that name their node
# `make manifests` copies both from agent/nodetopo/__init__.py.
version: 0.3.0
appVersion: 0.3.0
