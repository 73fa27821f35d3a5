# A small cluster, cut down from `kubectl get nodes,daemonsets -A -o yaml`.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-1
      labels: {example.com/pool: general, example.com/avx512: "true"}
    status:
      allocatable: {cpu: 15890m, memory: 60100Mi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-2
      labels: {example.com/pool: general}
    status:
      allocatable: {cpu: 7910m, memory: 29900Mi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: storage-1
      labels: {example.com/pool: storage, example.com/ssd: "true"}
    status:
      allocatable: {cpu: 7910m, memory: 29900Mi, pods: "110"}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: logs, namespace: kube-system}
    spec:
      selector:
        matchLabels: {app: logs}
      template:
        metadata:
          labels: {app: logs}
        spec:
          tolerations: [{operator: Exists}]
          containers:
            - name: agent
              image: example.com/logs:1.0
              resources:
                requests: {cpu: 200m, memory: 512Mi}
