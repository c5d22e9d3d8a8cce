variable "location" {
  description = "The Azure region, as in eastus2. It needs three zones and zone-redundant Flex Consumption."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[a-z][a-z0-9]+$", var.location))
    error_message = "location must be a region's short name, such as eastus2."
  }
}

variable "name" {
  description = "The start of every resource's name. Use a different one for each deployment in a subscription."
  type        = string
  default     = "zonefix"
  nullable    = false

  validation {
    # A vault's name has at most 24 characters, and the random suffix takes 7.
    condition     = can(regex("^[a-z](-?[a-z0-9])+$", var.name)) && length(var.name) <= 17
    error_message = "name must be 2 to 17 lower-case letters, digits and single inner hyphens, starting with a letter."
  }
}

variable "create_cluster" {
  description = "Whether to create an AKS cluster too. Set it to false if you have one."
  type        = bool
  default     = true
  nullable    = false
}

variable "egress" {
  description = "How the new cluster reaches the internet: load-balancer or nat-gateway. It can't change later."
  type        = string
  default     = "load-balancer"
  nullable    = false

  validation {
    condition     = contains(["load-balancer", "nat-gateway"], var.egress)
    error_message = "egress must be load-balancer or nat-gateway."
  }

  validation {
    condition     = var.create_cluster || var.egress != "nat-gateway"
    error_message = "egress = nat-gateway needs create_cluster = true: an existing cluster's network is left alone."
  }
}

variable "system_vm_size" {
  description = "The size of the new cluster's three system nodes. It must be on offer in zones 1, 2 and 3."
  type        = string
  default     = "Standard_D4ds_v5"
  nullable    = false

  validation {
    condition     = can(regex("^Standard_[AC-Z][A-Za-z0-9_-]+$", var.system_vm_size))
    error_message = "system_vm_size must be a size such as Standard_D4ds_v5. AKS doesn't support the B series for system pools."
  }
}

variable "dry_run" {
  description = "The DRY_RUN setting: decide, log and warn, but never patch or refuse."
  type        = bool
  default     = false
  nullable    = false
}

variable "rule_modes" {
  description = "The ZONEFIX_RULES setting: modes over the defaults, as in { pod-node-name = \"fix\" }."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for rule, mode in var.rule_modes : try(contains(local.modes_by_rule[rule], mode), false)])
    error_message = "rule_modes has an unknown rule, or a mode that its rule lacks. The choices are: ${join("; ", [for rule, modes in local.modes_by_rule : "${rule} = ${join(", ", modes)}"])}."
  }
}

variable "token_generations" {
  description = "One token is generated for each number. All are accepted; the first goes into new configuration."
  type        = list(number)
  default     = [1]
  nullable    = false

  validation {
    condition     = contains([1, 2], length(var.token_generations))
    error_message = "token_generations must hold one number, or two during a rotation."
  }

  validation {
    condition     = length(distinct(var.token_generations)) == length(var.token_generations)
    error_message = "token_generations must not repeat a number."
  }

  validation {
    condition     = alltrue([for generation in var.token_generations : can(regex("^[1-9][0-9]*$", generation))])
    error_message = "token_generations must be whole numbers from 1 up."
  }
}

variable "network_access" {
  description = "public, or private: the app is reached only through a private endpoint in the cluster's network."
  type        = string
  default     = "public"
  nullable    = false

  validation {
    condition     = contains(["public", "private"], var.network_access)
    error_message = "network_access must be public or private."
  }
}

variable "private_subnet_id" {
  description = "For a private app and a cluster that you have: a subnet of the cluster's network, for the endpoint."
  type        = string
  default     = null

  validation {
    condition     = var.private_subnet_id == null || can(regex(local.subnet_id_form, var.private_subnet_id))
    error_message = "private_subnet_id must be a subnet's whole id: /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NETWORK/subnets/SUBNET."
  }

  validation {
    condition     = var.private_subnet_id != null || var.network_access != "private" || var.create_cluster
    error_message = "A private app for a cluster that you have needs private_subnet_id, a subnet of that cluster's network."
  }

  validation {
    condition     = var.private_subnet_id == null || (var.network_access == "private" && !var.create_cluster)
    error_message = "private_subnet_id needs network_access = private and create_cluster = false. A new cluster's own subnet is used."
  }
}

variable "private_dns_zone_id" {
  description = "A privatelink.azurewebsites.net zone that the network of private_subnet_id already uses. If unset, one is created and linked."
  type        = string
  default     = null

  validation {
    condition     = var.private_dns_zone_id == null || can(regex("^/subscriptions/[^/]+/resourceGroups/[^/]+/providers/Microsoft\\.Network/privateDnsZones/privatelink\\.azurewebsites\\.net$", var.private_dns_zone_id))
    error_message = "private_dns_zone_id must be the whole id of a private DNS zone named privatelink.azurewebsites.net."
  }

  validation {
    condition     = var.private_dns_zone_id == null || var.private_subnet_id != null
    error_message = "private_dns_zone_id needs private_subnet_id: only a network that you have can use that zone already."
  }
}

variable "publish_from" {
  description = "Opens a private app to one range, for publishing from outside its network. Give it with -var, and apply again without it."
  type        = string
  default     = null

  validation {
    condition     = var.publish_from == null || (can(cidrnetmask(var.publish_from)) && can(regex("/(2[4-9]|3[0-2])$", var.publish_from)))
    error_message = "publish_from must be an IPv4 range no wider than /24, such as 203.0.113.7/32."
  }

  validation {
    condition     = var.publish_from == null || var.network_access == "private"
    error_message = "publish_from needs network_access = private. A public app can be published to from anywhere."
  }
}

variable "allowed_cidrs" {
  description = "If set, only these ranges, the new cluster and the availability test can call the app."
  type        = list(string)
  default     = null

  validation {
    condition     = alltrue([for cidr in coalesce(var.allowed_cidrs, []) : can(cidrhost(cidr, 0))])
    error_message = "allowed_cidrs must be ranges such as 203.0.113.7/32."
  }

  validation {
    condition     = var.create_cluster || try(length(var.allowed_cidrs) > 0, true)
    error_message = "An empty allowed_cidrs would shut out your cluster. List its outbound addresses, or leave the variable unset."
  }

  validation {
    condition     = var.allowed_cidrs == null || var.network_access != "private"
    error_message = "allowed_cidrs needs network_access = public: Azure doesn't apply it to a private endpoint."
  }
}

variable "always_ready_instances" {
  description = "Instances that are kept warm, and billed, at all times."
  type        = number
  default     = 2
  nullable    = false

  validation {
    condition     = contains(range(2, 11), var.always_ready_instances)
    error_message = "always_ready_instances must be a whole number from 2, which zone redundancy needs, to 10."
  }
}

variable "alert_emails" {
  description = "Who is told when an alert fires. With none, alerts show only in the portal."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for address in var.alert_emails : can(regex("^[^@\\s,;]+@[^@\\s,;]+\\.[^@\\s,;]+$", address))])
    error_message = "Each of alert_emails must be one email address."
  }
}

variable "reporting_clusters" {
  description = "The clusters that must keep running zonefix verify --send and zonefix report --send, by the names that they send."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for name in var.reporting_clusters : can(regex("^[A-Za-z0-9][A-Za-z0-9._:/@-]*$", name))])
    error_message = "Each of reporting_clusters must be one name, made of letters, digits and ._:/@-."
  }
}

variable "tags" {
  description = "Tags for every resource."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for key in keys(var.tags) : can(regex("^[^<>%&\\\\?/]{1,128}$", key))])
    error_message = "A key in tags must have 1 to 128 characters, and none of < > % & \\ ? /."
  }
}
