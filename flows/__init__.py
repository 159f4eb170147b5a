"""The Prefect flows behind `occtext run`, the DVC stages and the deployments. Installed as `occtext_flows`."""

from occtext.core.environment import keep_private

keep_private()
