mock_provider "azurerm" {
  source = "./tests/azurerm"
}

variables {
  location = "eastus2"
  egress   = "nat-gateway"
}

run "nat_gateway" {
  assert {
    condition     = azurerm_nat_gateway.egress[0].sku_name == "StandardV2" && azurerm_public_ip.egress[0].sku == "StandardV2"
    error_message = "The gateway and its address must be of the zone-redundant kind."
  }

  assert {
    condition     = azurerm_kubernetes_cluster.this[0].network_profile[0].outbound_type == "userAssignedNATGateway" && length(azurerm_kubernetes_cluster.this[0].network_profile[0].load_balancer_profile) == 0
    error_message = "The cluster must leave by the gateway alone."
  }

  assert {
    condition     = azurerm_subnet_nat_gateway_association.nodes[0].subnet_id == azurerm_kubernetes_cluster.this[0].default_node_pool[0].vnet_subnet_id
    error_message = "The gateway must serve the nodes' subnet."
  }

  assert {
    condition     = azurerm_nat_gateway_public_ip_association.egress[0].public_ip_address_id == azurerm_public_ip.egress[0].id
    error_message = "The gateway must use the address that the allow-list names."
  }
}
