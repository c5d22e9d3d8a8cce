data "azurerm_client_config" "current" {}

# The app, the vault and the storage account need names that nobody else in Azure has.
resource "random_string" "suffix" {
  length  = 6
  upper   = false
  special = false
}

locals {
  unique_name = "${var.name}-${random_string.suffix.result}"
  zones       = ["1", "2", "3"]
}

# The cluster has a group of its own, so that this one can go while the cluster stays.
resource "azurerm_resource_group" "webhook" {
  name     = var.name
  location = var.location
  tags     = var.tags
}
