"""The Helm chart, the one source of every Kubernetes object that snugpack ships."""
