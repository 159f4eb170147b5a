# `ray up cluster/ray.yaml`, for machines of your own on a private network, each with the project installed in
# ~/occtext. The launcher copies your token to them; `ray get-auth-token --generate` makes one.
# `ray up` ends whatever Ray the user already runs on these machines.
cluster_name: occtext
auth_mode: token
provider:
  type: local
  head_ip: 10.0.0.1
  worker_ips: [10.0.0.2, 10.0.0.3]
auth:
  ssh_user: ubuntu
  # The head starts the workers, so the launcher copies this key to it. Use one that opens nothing else.
  ssh_private_key: ~/.ssh/occtext
max_workers: 2
setup_commands:
  # `ray down` and `ray exec` look for their commands on the PATH that ~/.bashrc sets.
  - grep -qsF '~/occtext/.venv/bin' ~/.bashrc || printf '\n%s\n' 'export PATH="$PATH":~/occtext/.venv/bin' >> ~/.bashrc
  # Without this file, Ray probes cloud metadata addresses. The launcher writes the head's itself.
  - test -e ~/ray_bootstrap_config.yaml || echo '{}' > ~/ray_bootstrap_config.yaml
# A second `ray up` runs these again, so each list first frees the ports.
# With usage statistics off, Ray still reports that they are off, unless it has no address to report to.
# An empty grpc_proxy keeps Ray's calls to its own node from an HTTP proxy.
head_start_ray_commands:
  - ~/occtext/.venv/bin/ray stop
  - >-
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL= grpc_proxy=
    ~/occtext/.venv/bin/ray start --head --port=6379
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ~/occtext/.venv/bin/ray stop
  - >-
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL= grpc_proxy=
    ~/occtext/.venv/bin/ray start --address="$RAY_HEAD_IP:6379"
