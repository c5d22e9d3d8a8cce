# The random provider is real here, so these are the tokens that a rotation would give.
# A mock doesn't know that a renamed secret is replaced, so the runs say so.
mock_provider "azurerm" {
  source = "./tests/azurerm"
}

variables {
  location       = "eastus2"
  create_cluster = false
}

run "before" {
  assert {
    condition     = can(regex("^[a-z0-9]{48}$", output.tokens))
    error_message = "There must be one token, safe in a URL."
  }
}

run "add" {
  plan_options {
    replace = [azurerm_key_vault_secret.tokens]
  }

  variables {
    token_generations = [2, 1]
  }

  assert {
    condition     = split(",", output.tokens)[1] == run.before.tokens && split(",", output.tokens)[0] != run.before.tokens
    error_message = "The old token must still be accepted, after a new one."
  }

  assert {
    condition     = azurerm_key_vault_secret.tokens.value == output.tokens
    error_message = "The vault must hold both tokens."
  }

  assert {
    condition     = azurerm_key_vault_secret.tokens.name == "tokens-${substr(sha256(output.tokens), 0, 8)}"
    error_message = "The reference must change, or the app keeps its cached tokens."
  }
}

run "retire" {
  plan_options {
    replace = [azurerm_key_vault_secret.tokens]
  }

  variables {
    token_generations = [2]
  }

  assert {
    condition     = output.tokens == split(",", run.add.tokens)[0]
    error_message = "Only the new token may remain."
  }
}
