apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - relay.yaml
  - certificate.yaml
# Their names end in a hash of their contents, so a change restarts the pods.
configMapGenerator:
  - name: relay-nginx
    namespace: zonefix
    files: [nginx.conf.template]
  - name: relay-upstream
    namespace: zonefix
    envs: [upstream.env]
