# A GitHub Actions workflow that runs `zonefix verify` and `zonefix report` on a schedule, and sends both results
# to the dashboard. Copy it to .github/workflows/ in a private repository, since the report names your workloads.
# docs/operate.md, "Watch each cluster", says how to set up its identity, variables and secret.
name: Zone health

on:
  schedule:
    # An alert fires after two silent hours. GitHub delays scheduled runs, most of all on the hour.
    - cron: "17,47 * * * *"
  workflow_dispatch:

permissions:
  id-token: write # Signs in to Azure by OIDC, so no Azure password is stored.

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          # One entry for each cluster. List the same names in Terraform's reporting_clusters.
          - cluster: zonefix
            resource-group: zonefix-cluster
    env:
      CLUSTER: ${{ matrix.cluster }}
      RESOURCE_GROUP: ${{ matrix.resource-group }}
    steps:
      - name: Install zonefix
        env:
          SOURCE: ${{ vars.ZONEFIX_SOURCE }} # Your copy of zonefix, pinned: git+https://HOST/PATH@COMMIT
        run: pipx install "$SOURCE"

      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          subscription-id: ${{ vars.AZURE_SUBSCRIPTION_ID }}

      - uses: azure/use-kubelogin@v1.3
        with:
          kubelogin-version: latest
        env:
          GITHUB_TOKEN: ${{ github.token }}

      - name: Sign in to the cluster
        id: sign-in
        run: |
          az aks get-credentials --resource-group "$RESOURCE_GROUP" --name "$CLUSTER"
          kubelogin convert-kubeconfig --context "$CLUSTER" --login azurecli

      - name: Verify
        env:
          APPLICATIONINSIGHTS_CONNECTION_STRING: ${{ secrets.APPLICATIONINSIGHTS_CONNECTION_STRING }}
        # The first line keeps the runner from obeying text of the cluster's that reads as a workflow command.
        run: |
          token=$(openssl rand -hex 16); echo "::stop-commands::$token"; trap 'echo "::$token::"' EXIT
          zonefix verify --send --cluster-name "$CLUSTER" 2>&1

      - name: Report
        if: ${{ !cancelled() && steps.sign-in.outcome == 'success' }}
        env:
          APPLICATIONINSIGHTS_CONNECTION_STRING: ${{ secrets.APPLICATIONINSIGHTS_CONNECTION_STRING }}
        # Exit 1 means that the report has findings, which is no reason to fail the job.
        run: |
          token=$(openssl rand -hex 16); echo "::stop-commands::$token"; trap 'echo "::$token::"' EXIT
          zonefix report --send --cluster-name "$CLUSTER" -o markdown 2>&1 >> "$GITHUB_STEP_SUMMARY" || test $? -eq 1
