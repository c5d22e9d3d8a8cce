"""Development tools: the local control plane, the demo and the benchmarks. Not installed."""
