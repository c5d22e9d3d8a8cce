"""What Azure says of the cluster and its disks, from files or from the Azure CLI."""
