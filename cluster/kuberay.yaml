# Needs the KubeRay operator, the image of cluster/Dockerfile where the nodes can pull it, and a secret:
#   kubectl create secret generic occtext --from-literal=ray-token="$(openssl rand -hex 32)" --from-literal=hf-token=...
# docs/cluster.md has the commands that start a run. Deleting this file's claims deletes the weights and the results.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: occtext
spec:
  rayVersion: 2.61.0  # the image's; the operator chooses its probes by it
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      dashboard-host: 127.0.0.1
      num-cpus: "0"  # the head runs the driver, and no actor
      # The operator mounts /dev/shm, which counts against the pod's memory. Only pictures pass through it.
      object-store-memory: &store "2000000000"
    template:
      spec:
        automountServiceAccountToken: false
        # The image's user must be able to write to the volumes.
        securityContext: &owner {fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
        containers:
          - name: ray
            image: &image occtext:latest
            imagePullPolicy: IfNotPresent
            env: &environment
              - {name: RAY_AUTH_MODE, value: token}
              - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: occtext, key: ray-token}}}
              - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: occtext, key: hf-token, optional: true}}}
            resources:
              limits: {cpu: "4", memory: 16Gi}
            # Never the home itself: that would hide the image's ray_bootstrap_config.yaml.
            volumeMounts:
              - &cache {name: weights, mountPath: /home/occtext/.cache}
              - {name: work, mountPath: /home/occtext/work}
        volumes:
          - &weights {name: weights, persistentVolumeClaim: {claimName: occtext-weights}}
          - {name: work, persistentVolumeClaim: {claimName: occtext-work}}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 1
      maxReplicas: 16
      rayStartParams:
        object-store-memory: *store
      template:
        spec:
          automountServiceAccountToken: false
          securityContext: *owner
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: *image
              imagePullPolicy: IfNotPresent
              env: *environment
              resources:
                limits: {cpu: "8", memory: 96Gi, nvidia.com/gpu: "1"}
              volumeMounts: [*cache]
          volumes: [*weights]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: occtext-weights
spec:
  # Every pod mounts it. If the default class cannot do that, add the storageClassName of one that can.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 250Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: occtext-work
spec:
  accessModes: [ReadWriteOnce]  # only the driver writes, and SQLite is not safe on a network file system
  resources:
    requests: {storage: 100Gi}
---
# The probes come from a pod's own node, which a policy cannot block. For a RayCluster, the operator calls only the
# Kubernetes API. A RayJob or RayService would need a rule that admits the operator to the dashboard.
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
