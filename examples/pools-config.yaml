version: 1
pools:
  label: example.com/pool
  capabilities:
    example.com/ssd: AllTrue
    example.com/avx512: AnyTrue
  templates:
    gpu:
      labels: {example.com/ssd: "true"}
      allocatable: {cpu: "32", memory: 120Gi, nvidia.com/gpu: "4"}
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
