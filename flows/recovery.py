"""Closing the runs that a killed driver left open."""

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.states import Crashed


def close_abandoned(tag: str) -> None:
    """The tag names a folder whose lock the caller holds, so no run that bears it is alive."""
    still_open = {"tags": {"all_": [tag]}, "state": {"type": {"any_": ["RUNNING", "PENDING"]}}}
    crashed = {"message": "Its driver died; a later run resumed it."}
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter(**still_open)):
            client.set_flow_run_state(run.id, Crashed(**crashed), force=True)
        for run in client.read_task_runs(task_run_filter=TaskRunFilter(**still_open)):
            client.set_task_run_state(run.id, Crashed(**crashed), force=True)
