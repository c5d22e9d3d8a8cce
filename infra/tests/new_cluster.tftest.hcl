mock_provider "azurerm" {
  source = "./tests/azurerm"
}

variables {
  location = "eastus2"
}

run "cluster" {
  assert {
    condition     = azurerm_kubernetes_cluster.this[0].node_provisioning_profile[0].mode == "Auto"
    error_message = "Node Auto Provisioning must be on."
  }

  assert {
    condition     = azurerm_kubernetes_cluster.this[0].network_profile[0].network_plugin_mode == "overlay" && azurerm_kubernetes_cluster.this[0].network_profile[0].network_data_plane == "cilium"
    error_message = "The network must be an overlay with Cilium."
  }

  assert {
    condition     = azurerm_kubernetes_cluster.this[0].default_node_pool[0].zones == toset(["1", "2", "3"]) && azurerm_kubernetes_cluster.this[0].default_node_pool[0].only_critical_addons_enabled
    error_message = "The system pool must be tainted and span three zones."
  }

  assert {
    condition     = azurerm_kubernetes_cluster.this[0].network_profile[0].outbound_type == "loadBalancer" && length(azurerm_nat_gateway.egress) == 0
    error_message = "Egress must use the load balancer by default."
  }

  assert {
    condition     = azurerm_kubernetes_cluster.this[0].network_profile[0].load_balancer_profile[0].outbound_ip_address_ids == toset([azurerm_public_ip.egress[0].id])
    error_message = "The cluster must leave by the address that the allow-list names."
  }

  assert {
    condition     = azurerm_public_ip.egress[0].sku == "Standard" && azurerm_public_ip.egress[0].zones == toset(["1", "2", "3"])
    error_message = "The egress address must be zone-redundant."
  }

  assert {
    condition     = azurerm_kubernetes_cluster.this[0].resource_group_name != azurerm_function_app_flex_consumption.this.resource_group_name
    error_message = "The webhook must be removable without the cluster."
  }

  assert {
    condition     = startswith(output.next_steps, "az aks get-credentials --resource-group zonefix-cluster --name zonefix\nkubelogin convert-kubeconfig --context zonefix ")
    error_message = "The next steps must start by signing in to the new cluster."
  }
}

run "allow_list_admits_the_cluster" {
  variables {
    allowed_cidrs = []
  }

  assert {
    condition     = azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction_default_action == "Deny"
    error_message = "An allow-list must deny everyone else."
  }

  assert {
    condition     = [for rule in azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction : coalesce(rule.ip_address, rule.service_tag)] == ["ApplicationInsightsAvailability", "198.51.100.4/32"]
    error_message = "The cluster and the availability test must get through."
  }
}
