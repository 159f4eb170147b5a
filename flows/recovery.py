"""Closing the runs that a killed driver left open."""

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.states import Crashed

MESSAGE = "Its driver died; a later run resumed it."


def close_abandoned(tag: str) -> None:
    """The tag names a folder whose lock the caller holds, so no run that bears it is alive."""
    still_open = {"type": {"any_": ["RUNNING", "PENDING"]}}
    flows, tasks = FlowRunFilter(tags={"all_": [tag]}, state=still_open), TaskRunFilter(state=still_open)
    with get_client(sync_client=True) as client:
        for run in client.read_task_runs(flow_run_filter=flows, task_run_filter=tasks):
            client.set_task_run_state(run.id, Crashed(message=MESSAGE), force=True)
        for run in client.read_flow_runs(flow_run_filter=flows):
            client.set_flow_run_state(run.id, Crashed(message=MESSAGE), force=True)
