# `ray up cluster/ray.yaml`, for machines of your own on a private network, each with the project installed in
# ~/occtext. The launcher copies your token to them; `ray get-auth-token --generate` makes one.
cluster_name: occtext
auth_mode: token
provider:
  type: local
  head_ip: 10.0.0.1
  worker_ips: [10.0.0.2, 10.0.0.3]
auth:
  ssh_user: ubuntu
max_workers: 2
setup_commands:
  # Without this file, Ray probes cloud metadata addresses. The launcher writes the head's itself.
  - test -e ~/ray_bootstrap_config.yaml || echo '{}' > ~/ray_bootstrap_config.yaml
head_start_ray_commands:
  - >-
    RAY_USAGE_STATS_ENABLED=0 ~/occtext/.venv/bin/ray start --head --port=6379
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - RAY_USAGE_STATS_ENABLED=0 ~/occtext/.venv/bin/ray start --address="$RAY_HEAD_IP:6379"
