resource "random_password" "token" {
  for_each = toset([for generation in var.token_generations : tostring(generation)])

  # The API server takes only lower case in the path of a Service, which the relay needs.
  length  = 48
  upper   = false
  special = false
}

locals {
  tokens = join(",", [for generation in var.token_generations : random_password.token[tostring(generation)].result])
}

# A new role takes a while to work. Granted on the group, it can settle while the vault is being created.
resource "azurerm_role_assignment" "deployer_secrets" {
  scope                = azurerm_resource_group.webhook.id
  role_definition_name = "Key Vault Secrets Officer"
  principal_id         = data.azurerm_client_config.current.object_id

  lifecycle {
    ignore_changes = [principal_id] # A colleague's apply must not take the role away.
  }
}

resource "azurerm_key_vault" "this" {
  name                       = local.unique_name
  resource_group_name        = azurerm_resource_group.webhook.name
  location                   = var.location
  tenant_id                  = data.azurerm_client_config.current.tenant_id
  sku_name                   = "standard"
  rbac_authorization_enabled = true
  soft_delete_retention_days = 7
  tags                       = var.tags

  depends_on = [azurerm_role_assignment.deployer_secrets]
}

# The app caches a secret for a day, unless the reference to it changes. So new tokens get a new name, and
# the old secret stays until the app points at the new one.
resource "azurerm_key_vault_secret" "tokens" {
  name         = "tokens-${substr(nonsensitive(sha256(local.tokens)), 0, 8)}"
  key_vault_id = azurerm_key_vault.this.id
  value        = local.tokens
  content_type = "text/plain"
  tags         = var.tags

  lifecycle {
    create_before_destroy = true
  }
}

resource "azurerm_role_assignment" "app_secrets" {
  scope                = azurerm_key_vault.this.id
  role_definition_name = "Key Vault Secrets User"
  principal_id         = azurerm_function_app_flex_consumption.this.identity[0].principal_id
  principal_type       = "ServicePrincipal"
}
