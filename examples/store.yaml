# A made-up online store, for `snugpack plan`.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: store}
spec:
  replicas: 12
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
      containers:
        - {name: web, image: example.com/web, resources: {requests: {cpu: 1500m, memory: 2Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache, namespace: store}
spec:
  replicas: 3
  serviceName: cache
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
      containers:
        - {name: cache, image: example.com/cache, resources: {requests: {cpu: "1", memory: 20Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ranker, namespace: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: ranker}}
  template:
    metadata: {labels: {app: ranker}}
    spec:
      containers:
        - name: ranker
          image: example.com/ranker
          resources: {requests: {cpu: "3", memory: 12Gi}, limits: {nvidia.com/gpu: "1"}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: store}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      containers:
        - {name: logs, image: example.com/logs, resources: {requests: {cpu: 100m, memory: 200Mi}}}
