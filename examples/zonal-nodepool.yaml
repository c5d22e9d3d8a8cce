# A NodePool whose nodes always have a zone. Replace eastus2 with your region, and list only zones that it has:
# Karpenter counts each listed zone in a pod's spread, even one that it can never fill.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: zonal
spec:
  weight: 10 # Tried before the `default` pool, which may launch nodes without a zone.
  limits:
    cpu: "100"
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 10m
  template:
    metadata:
      labels:
        kubernetes.azure.com/ebpf-dataplane: cilium # Remove this and the start-up taint if you don't use Cilium.
    spec:
      nodeClassRef:
        group: karpenter.azure.com
        kind: AKSNodeClass
        name: default
      startupTaints:
        - key: node.cilium.io/agent-not-ready
          value: "true"
          effect: NoExecute
      requirements:
        - key: topology.kubernetes.io/zone
          operator: In
          values: [eastus2-1, eastus2-2, eastus2-3]
        - key: karpenter.azure.com/sku-storage-premium-capable # For Premium disks.
          operator: In
          values: ["true"]
        - key: karpenter.azure.com/sku-family
          operator: In
          values: [D, E]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [on-demand]
        - key: kubernetes.io/arch
          operator: In
          values: [amd64]
        - key: kubernetes.io/os
          operator: In
          values: [linux]
