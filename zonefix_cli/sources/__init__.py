"""Where a cluster comes from: an API server, files, or the Azure CLI."""
