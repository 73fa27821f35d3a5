# Moves one noisy operator's pod lists out of the level that other controllers share.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: noisy-operator
spec:
  priorityLevelConfiguration:
    name: catch-all
  matchingPrecedence: 8000
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: shop, name: operator}
      resourceRules:
        - verbs: [list]
          apiGroups: [""]
          resources: [pods]
          clusterScope: true
          namespaces: ["*"]
