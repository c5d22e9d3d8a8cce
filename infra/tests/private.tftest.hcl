mock_provider "azurerm" {
  source = "./tests/azurerm"
}

variables {
  location       = "eastus2"
  network_access = "private"
}

run "new_cluster" {
  assert {
    condition     = !azurerm_function_app_flex_consumption.this.public_network_access_enabled && azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction_default_action == "Deny" && length(azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction) == 0
    error_message = "The public address must be closed."
  }

  assert {
    condition     = azurerm_private_endpoint.app[0].subnet_id == azurerm_kubernetes_cluster.this[0].default_node_pool[0].vnet_subnet_id && azurerm_private_endpoint.app[0].private_service_connection[0].private_connection_resource_id == azurerm_function_app_flex_consumption.this.id && azurerm_private_endpoint.app[0].private_service_connection[0].subresource_names == tolist(["sites"])
    error_message = "The endpoint must lead from the nodes' subnet to the app."
  }

  assert {
    condition     = azurerm_private_endpoint.app[0].private_dns_zone_group[0].private_dns_zone_ids == tolist([azurerm_private_dns_zone.app[0].id]) && azurerm_private_dns_zone_virtual_network_link.cluster[0].private_dns_zone_name == "privatelink.azurewebsites.net" && azurerm_private_dns_zone_virtual_network_link.cluster[0].virtual_network_id == azurerm_virtual_network.cluster[0].id
    error_message = "The cluster's network must resolve the app's name to the endpoint."
  }

  assert {
    condition     = length(azurerm_application_insights_standard_web_test.healthz) == 0 && length(azurerm_monitor_metric_alert.unavailable) == 0 && !strcontains(azurerm_application_insights_workbook.this.data_json, "availabilityResults")
    error_message = "A test from the internet could only fail, so it must go, with its alert and its panel."
  }

  assert {
    condition     = can(regex("apply -var \"publish_from=.*\nfunc azure .*\ncurl .*\nterraform -chdir=infra apply\n", output.next_steps))
    error_message = "The next steps must open the app, publish, and close it again."
  }

  assert {
    condition     = can(regex("(?s)cert-manager.yaml.*UPSTREAM=app.example .*apply -k relay.*webhook-config --service zonefix/relay ", output.next_steps)) && !strcontains(output.next_steps, "--url https")
    error_message = "The next steps must install cert-manager and the relay, and register through it."
  }

  assert {
    condition     = can(regex("(?s)/download/v[0-9.]+/cert-manager.yaml.*kubectl wait [^\n]*caBundle.*apply -k relay", output.next_steps))
    error_message = "The next steps must name cert-manager's release, and wait until the API server trusts it."
  }
}

run "open_for_publishing" {
  variables {
    publish_from = "203.0.113.7/32"
  }

  assert {
    condition     = azurerm_function_app_flex_consumption.this.public_network_access_enabled && azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction_default_action == "Deny" && azurerm_function_app_flex_consumption.this.site_config[0].scm_use_main_ip_restriction && azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction[*].ip_address == tolist(["203.0.113.7/32"])
    error_message = "Both of the app's hosts must admit the publisher, and nobody else."
  }

  assert {
    condition     = length(azurerm_private_endpoint.app) == 1
    error_message = "The cluster must keep its way to the app meanwhile."
  }

  expect_failures = [check.closed_after_publishing]
}

run "closed_again" {
  assert {
    condition     = !azurerm_function_app_flex_consumption.this.public_network_access_enabled && azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction_default_action == "Deny" && length(azurerm_function_app_flex_consumption.this.site_config[0].ip_restriction) == 0
    error_message = "The public address must be closed."
  }
}
