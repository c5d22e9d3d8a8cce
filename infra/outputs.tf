locals {
  cluster_commands = flatten([for cluster in azurerm_kubernetes_cluster.this : [
    "az aks get-credentials --resource-group ${cluster.resource_group_name} --name ${cluster.name}",
    # Without --context it would rewrite the sign-in of every other cluster in the kubeconfig.
    "kubelogin convert-kubeconfig --context ${cluster.name} --login azurecli",
  ]])

  publish_commands = [
    "func azure functionapp publish ${azurerm_function_app_flex_consumption.this.name} --python",
    "curl --fail --retry 20 --retry-delay 15 --retry-all-errors https://${local.host}/healthz",
  ]

  # func uploads to one of the app's hosts and then calls the other. A private app refuses both from outside.
  private_publish_commands = concat(
    ["terraform -chdir=infra apply -var \"publish_from=$${MY_IP:?set it to your public IPv4 address}/32\""],
    local.publish_commands,
    ["terraform -chdir=infra apply"],
  )

  cert_manager_version = "v1.21.1"

  relay_commands = concat(
    var.create_cluster ? [
      "kubectl apply -f https://github.com/cert-manager/cert-manager/releases/download/${local.cert_manager_version}/cert-manager.yaml",
      "kubectl -n cert-manager wait --for=condition=Available deployment --all --timeout=10m",
      # Its pods are ready before the API server trusts its webhook, and until then every Issuer is refused.
      "kubectl wait --for=jsonpath='{.webhooks[0].clientConfig.caBundle}' mutatingwebhookconfiguration/cert-manager-webhook validatingwebhookconfiguration/cert-manager-webhook --timeout=5m",
    ] : ["kubectl get crd certificates.cert-manager.io"],
    [
      "echo UPSTREAM=${local.host} > relay/upstream.env",
      "kubectl apply -k relay",
      "kubectl -n zonefix rollout status deployment/relay",
      "kubectl -n zonefix exec deployment/relay -- wget -qO- --no-check-certificate https://127.0.0.1:8443/healthz",
    ],
  )
}

output "next_steps" {
  description = "The commands that finish the deployment, to run one at a time from the top of the repository."
  value = join("\n", concat(
    local.cluster_commands,
    # The app's first look at the vault came before it had been given access.
    ["az rest --method post --url '${azurerm_function_app_flex_consumption.this.id}/config/configreferences/appsettings/refresh?api-version=2022-03-01'"],
    local.private ? concat(local.private_publish_commands, local.relay_commands) : local.publish_commands,
    [
      "export ZONEFIX_TOKENS=\"$(terraform -chdir=infra output -raw tokens)\"",
      "export ZONEFIX_RULES=\"$(terraform -chdir=infra output -raw rules)\"",
      "zonefix webhook-config ${local.private ? "--service zonefix/relay" : "--url https://${local.host}"} | kubectl apply -f -",
      "zonefix verify",
      "",
    ],
  ))
}

output "function_app_name" {
  description = "The name to publish to."
  value       = azurerm_function_app_flex_consumption.this.name
}

output "host" {
  description = "The app's host name, for zonefix webhook-config --url or the relay's upstream."
  value       = local.host
}

output "tokens" {
  description = "The app's ZONEFIX_TOKENS."
  value       = local.tokens
  sensitive   = true
}

output "rules" {
  description = "The app's ZONEFIX_RULES."
  value       = local.rules
}

output "connection_string" {
  description = "APPLICATIONINSIGHTS_CONNECTION_STRING, for zonefix verify --send and zonefix report --send."
  value       = azurerm_application_insights.this.connection_string
  sensitive   = true
}

output "workbook_url" {
  description = "The dashboard in the Azure portal."
  value       = "https://portal.azure.com/#@${data.azurerm_client_config.current.tenant_id}/resource${azurerm_application_insights_workbook.this.id}/workbook"
}
