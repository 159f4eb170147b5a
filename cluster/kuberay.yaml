# Needs the KubeRay operator, the image of cluster/Dockerfile where the nodes can pull it, and a secret:
#   kubectl create secret generic occtext --from-literal=ray-token="$(openssl rand -hex 32)" --from-literal=hf-token=...
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: occtext
spec:
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {include-dashboard: "true", dashboard-host: 127.0.0.1, num-cpus: "0"}
    template:
      spec:
        automountServiceAccountToken: false
        containers:
          - name: ray
            image: occtext:latest
            imagePullPolicy: IfNotPresent
            env: &environment
              - {name: RAY_AUTH_MODE, value: token}
              - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: occtext, key: ray-token}}}
              - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: occtext, key: hf-token}}}
            resources:
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 1
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: ray
              image: occtext:latest
              imagePullPolicy: IfNotPresent
              env: *environment
              resources:
                limits: {cpu: "8", memory: 96Gi, nvidia.com/gpu: "1"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: occtext
spec:
  podSelector:
    matchLabels: &cluster {ray.io/cluster: occtext}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: *cluster}
