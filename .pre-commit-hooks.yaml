- id: zonefix
  name: zonefix check
  description: Find zone mistakes in Kubernetes manifests for AKS.
  entry: zonefix check
  language: python
  types: [yaml]
  # Unrendered chart templates aren't YAML. Check those with `helm template . | zonefix check -`.
  exclude: (^|/)templates/
  require_serial: true
