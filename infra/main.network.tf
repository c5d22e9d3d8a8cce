locals {
  cluster_count = var.create_cluster ? 1 : 0
  nat_gateway   = var.egress == "nat-gateway"
}

resource "azurerm_virtual_network" "cluster" {
  count = local.cluster_count

  name                = var.name
  resource_group_name = azurerm_resource_group.cluster[0].name
  location            = var.location
  address_space       = ["10.224.0.0/16"]
  tags                = var.tags
}

resource "azurerm_subnet" "nodes" {
  count = local.cluster_count

  name                 = "nodes"
  resource_group_name  = azurerm_resource_group.cluster[0].name
  virtual_network_name = azurerm_virtual_network.cluster[0].name
  address_prefixes     = ["10.224.0.0/20"]
}

# Ours rather than AKS's, so that the allow-list can name it.
resource "azurerm_public_ip" "egress" {
  count = local.cluster_count

  name                = "${var.name}-egress"
  resource_group_name = azurerm_resource_group.cluster[0].name
  location            = var.location
  allocation_method   = "Static"
  sku                 = local.nat_gateway ? "StandardV2" : "Standard"
  zones               = local.zones
  tags                = var.tags
}

# A Standard gateway lives in one zone, and would take every node's egress down with it. StandardV2 spans them.
resource "azurerm_nat_gateway" "egress" {
  count = local.nat_gateway ? 1 : 0

  name                = "${var.name}-egress"
  resource_group_name = azurerm_resource_group.cluster[0].name
  location            = var.location
  sku_name            = "StandardV2"
  tags                = var.tags
}

resource "azurerm_nat_gateway_public_ip_association" "egress" {
  count = local.nat_gateway ? 1 : 0

  nat_gateway_id       = azurerm_nat_gateway.egress[0].id
  public_ip_address_id = azurerm_public_ip.egress[0].id
}

resource "azurerm_subnet_nat_gateway_association" "nodes" {
  count = local.nat_gateway ? 1 : 0

  subnet_id      = azurerm_subnet.nodes[0].id
  nat_gateway_id = azurerm_nat_gateway.egress[0].id
}
