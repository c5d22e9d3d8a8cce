# The second run must fail, which a Terraform test can't expect. tests/azure/test_terraform.py does.
mock_provider "azurerm" {
  source = "./tests/azurerm"
}

variables {
  location = "eastus2"
}

run "create" {}

run "drop_cluster" {
  command = plan
  variables {
    create_cluster = false
  }
}
