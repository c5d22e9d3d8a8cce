mock_provider "azurerm" {
  source = "./tests/azurerm"
}

variables {
  location       = "eastus2"
  create_cluster = false
}

run "no_cluster" {
  assert {
    condition     = length(concat(azurerm_kubernetes_cluster.this, azurerm_resource_group.cluster, azurerm_virtual_network.cluster, azurerm_public_ip.egress)) == 0
    error_message = "No cluster or network may be created."
  }

  assert {
    condition     = strcontains(output.next_steps, "publish ${output.function_app_name} ") && !strcontains(output.next_steps, "az aks")
    error_message = "The next steps must publish the app, and name no cluster."
  }
}

run "settings" {
  variables {
    dry_run       = true
    rule_modes    = { pod-node-name = "fix", class-immediate-lrs = "off" }
    allowed_cidrs = ["203.0.113.0/28"]
    alert_emails  = ["oncall@example.com"]

    reporting_clusters = ["staging", "prod"]
  }

  assert {
    condition     = alltrue([for name in ["verify-silent", "report-silent"] : strcontains(azurerm_monitor_scheduled_query_rules_alert_v2.this[name].criteria[0].query, "let listed = dynamic([\"prod\",\"staging\"]);")])
    error_message = "A listed cluster must be missed even if it has never reported."
  }

  assert {
    condition     = azurerm_function_app_flex_consumption.this.app_settings.DRY_RUN == "true"
    error_message = "dry_run must reach the app."
  }

  assert {
    condition     = azurerm_function_app_flex_consumption.this.app_settings.ZONEFIX_RULES == "class-immediate-lrs=off,pod-node-name=fix" && output.rules == azurerm_function_app_flex_consumption.this.app_settings.ZONEFIX_RULES
    error_message = "The app and webhook-config must get the same modes."
  }

  assert {
    condition     = [for rule in azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction : coalesce(rule.ip_address, rule.service_tag)] == ["ApplicationInsightsAvailability", "203.0.113.0/28"]
    error_message = "The listed ranges and the availability test must get through."
  }

  assert {
    condition     = azurerm_monitor_action_group.this.email_receiver[*].email_address == tolist(["oncall@example.com"])
    error_message = "Alerts must go to the listed addresses."
  }
}

run "longest_name" {
  command = plan

  variables {
    name = "a-seventeen-chars"
  }

  assert {
    condition     = length(azurerm_key_vault.this.name) == 24 && can(regex("^[a-z0-9]{3,24}$", azurerm_storage_account.this.name))
    error_message = "Every accepted name must fit Azure's limits."
  }
}
