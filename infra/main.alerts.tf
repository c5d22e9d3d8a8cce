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
    verify-failed = {
      severity    = 1
      split_by    = ["Cluster"]
      description = "A cluster's latest zonefix verify didn't pass, so its objects may be admitted unchecked. See Zone health in the workbook."
    }
    verify-silent = {
      severity    = 2
      split_by    = ["Cluster"]
      description = "A cluster has sent no zonefix verify for two hours, so nothing shows that it still reaches zonefix. Check the scheduled job."
    }
    report-silent = {
      severity    = 2
      split_by    = ["Cluster"]
      description = "A cluster has sent no zonefix report for two hours, so no alert would notice a missed objective or a zone that is down. Check the scheduled job."
    }
    objective-missed = {
      severity    = 2
      split_by    = ["Cluster"]
      description = "A workload would miss its objective if a zone failed, or the latest report can't rule that out. Run zonefix plan."
    }
    zone-down = {
      severity    = 0
      split_by    = ["Cluster", "Zone"]
      description = "A cluster's latest report found a zone down. Run zonefix explain, and then zonefix shift for that zone."
    }
    zone-in-doubt = {
      severity    = 2
      split_by    = ["Cluster", "Zone"]
      description = "A cluster's latest report found that a zone may be down. Check that zone's nodes, and Azure Service Health."
    }
  }

  # Each file is a valid query as it stands, with no cluster listed.
  alert_queries = { for name in keys(local.alerts) : name => replace(
    file("${path.module}/queries/alert-${name}.kql"),
    "let listed = dynamic([]);",
    "let listed = dynamic(${jsonencode(var.reporting_clusters)});",
  ) }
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
  auto_mitigation_enabled = true
  tags                    = var.tags

  # Two days is the longest that an alert can look back. Those on what clusters send need it.
  window_duration = can(each.value.split_by) ? "P2D" : "PT15M"

  criteria {
    query                   = local.alert_queries[each.key]
    time_aggregation_method = "Count"
    operator                = "GreaterThan"
    threshold               = 0

    # Otherwise the trouble of a second cluster, or zone, would go unannounced while the first one's alert is open.
    dynamic "dimension" {
      for_each = try(each.value.split_by, [])

      content {
        name     = dimension.value
        operator = "Include"
        values   = ["*"]
      }
    }
  }

  action {
    action_groups = [azurerm_monitor_action_group.this.id]
  }

  # Azure tries each query as it creates the alert, and a new workspace can't answer one at first.
  # These come after the vault and the app, which take minutes.
  depends_on = [azurerm_role_assignment.app_secrets, azurerm_role_assignment.app_storage]
}

resource "azurerm_monitor_metric_alert" "unavailable" {
  count = local.public_count

  name                = "${var.name}-unavailable"
  resource_group_name = azurerm_resource_group.webhook.name
  description         = "zonefix is down or has an invalid setting, so objects are admitted unchecked."
  severity            = 1
  scopes              = [azurerm_application_insights_standard_web_test.healthz[0].id, azurerm_application_insights.this.id]
  tags                = var.tags

  application_insights_web_test_location_availability_criteria {
    web_test_id           = azurerm_application_insights_standard_web_test.healthz[0].id
    component_id          = azurerm_application_insights.this.id
    failed_location_count = 2
  }

  action {
    action_group_id = azurerm_monitor_action_group.this.id
  }
}

moved {
  from = azurerm_monitor_metric_alert.unavailable
  to   = azurerm_monitor_metric_alert.unavailable[0]
}
