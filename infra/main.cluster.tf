resource "azurerm_resource_group" "cluster" {
  count = local.cluster_count

  name     = "${var.name}-cluster"
  location = var.location
  tags     = var.tags
}

# User-assigned, because it needs its rights on the network before the cluster exists.
resource "azurerm_user_assigned_identity" "cluster" {
  count = local.cluster_count

  name                = "${var.name}-cluster"
  resource_group_name = azurerm_resource_group.cluster[0].name
  location            = var.location
  tags                = var.tags
}

resource "azurerm_role_assignment" "cluster_network" {
  count = local.cluster_count

  scope                = azurerm_resource_group.cluster[0].id
  role_definition_name = "Network Contributor"
  principal_id         = azurerm_user_assigned_identity.cluster[0].principal_id
  principal_type       = "ServicePrincipal"
}

# AKS Standard: Automatic refuses webhooks on volumes.
resource "azurerm_kubernetes_cluster" "this" {
  count = local.cluster_count

  name                      = var.name
  resource_group_name       = azurerm_resource_group.cluster[0].name
  location                  = var.location
  dns_prefix                = var.name
  sku_tier                  = "Standard"
  automatic_upgrade_channel = "patch"
  oidc_issuer_enabled       = true
  workload_identity_enabled = true
  local_account_disabled    = true # Keeps an administrator's key out of the state.
  tags                      = var.tags

  azure_active_directory_role_based_access_control {
    tenant_id          = data.azurerm_client_config.current.tenant_id
    azure_rbac_enabled = true
  }

  identity {
    type         = "UserAssigned"
    identity_ids = [azurerm_user_assigned_identity.cluster[0].id]
  }

  node_provisioning_profile {
    mode               = "Auto"
    default_node_pools = "Auto"
  }

  # A system node without a zone would count as a fourth zone in every pod's spread.
  default_node_pool {
    name                         = "system"
    temporary_name_for_rotation  = "systemtemp"
    vm_size                      = var.system_vm_size
    node_count                   = length(local.zones)
    zones                        = local.zones
    only_critical_addons_enabled = true
    vnet_subnet_id               = azurerm_subnet.nodes[0].id
    tags                         = var.tags

    upgrade_settings {
      max_surge = "3" # One for each zone, so that an upgrade leaves the pool balanced.
    }
  }

  network_profile {
    network_plugin      = "azure"
    network_plugin_mode = "overlay"
    network_data_plane  = "cilium"
    network_policy      = "cilium"
    load_balancer_sku   = "standard"
    outbound_type       = local.nat_gateway ? "userAssignedNATGateway" : "loadBalancer"

    dynamic "load_balancer_profile" {
      for_each = local.nat_gateway ? [] : azurerm_public_ip.egress[*].id

      content {
        outbound_ip_address_ids = [load_balancer_profile.value]
      }
    }
  }

  depends_on = [
    azurerm_role_assignment.cluster_network,
    azurerm_nat_gateway_public_ip_association.egress,
    azurerm_subnet_nat_gateway_association.nodes,
  ]

  lifecycle {
    # Deleting a cluster deletes its disks, whatever their reclaim policy. No changed variable may do that.
    prevent_destroy = true
    # So a change of `egress` is refused too. It would take the old route away before AKS rejected the new one.
    replace_triggered_by = [azurerm_public_ip.egress[count.index].sku]
  }
}

resource "azurerm_role_assignment" "deployer_cluster" {
  count = local.cluster_count

  scope                = azurerm_kubernetes_cluster.this[0].id
  role_definition_name = "Azure Kubernetes Service RBAC Cluster Admin"
  principal_id         = data.azurerm_client_config.current.object_id

  lifecycle {
    ignore_changes = [principal_id] # A colleague's apply must not take the role away.
  }
}
