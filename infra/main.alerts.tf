locals {
  # Each fires when its query, queries/alert-<key>.kql, returns a row.
  alerts = {
    errors = {
      severity    = 1
      description = "zonefix failed to review objects, so they were admitted unchecked. See Errors in the workbook."
    }
    rejected = {
      severity    = 2
      description = "zonefix turned calls away. If the cluster has an old token, its objects are admitted unchecked: run zonefix verify."
    }
    slow = {
      severity    = 2
      description = "Reviews are slow. They delay the API server, which gives up after 5 seconds by default."
    }
  }
}

resource "azurerm_monitor_action_group" "this" {
  name                = var.name
  resource_group_name = azurerm_resource_group.webhook.name
  short_name          = "zonefix"
  tags                = var.tags

  dynamic "email_receiver" {
    for_each = sort(var.alert_emails)

    content {
      name                    = "email-${email_receiver.key}"
      email_address           = email_receiver.value
      use_common_alert_schema = true
    }
  }
}

resource "azurerm_monitor_scheduled_query_rules_alert_v2" "this" {
  for_each = local.alerts

  name                    = "${var.name}-${each.key}"
  resource_group_name     = azurerm_resource_group.webhook.name
  location                = var.location
  description             = each.value.description
  severity                = each.value.severity
  scopes                  = [azurerm_application_insights.this.id]
  evaluation_frequency    = "PT5M"
  window_duration         = "PT15M"
  auto_mitigation_enabled = true
  tags                    = var.tags

  criteria {
    query                   = file("${path.module}/queries/alert-${each.key}.kql")
    time_aggregation_method = "Count"
    operator                = "GreaterThan"
    threshold               = 0
  }

  action {
    action_groups = [azurerm_monitor_action_group.this.id]
  }
}

resource "azurerm_monitor_metric_alert" "unavailable" {
  name                = "${var.name}-unavailable"
  resource_group_name = azurerm_resource_group.webhook.name
  description         = "zonefix is down or has an invalid setting, so objects are admitted unchecked."
  severity            = 1
  scopes              = [azurerm_application_insights_standard_web_test.healthz.id, azurerm_application_insights.this.id]
  tags                = var.tags

  application_insights_web_test_location_availability_criteria {
    web_test_id           = azurerm_application_insights_standard_web_test.healthz.id
    component_id          = azurerm_application_insights.this.id
    failed_location_count = 2
  }

  action {
    action_group_id = azurerm_monitor_action_group.this.id
  }
}
