"""Closing the runs that a killed driver left open."""

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.runtime import flow_run
from prefect.states import Crashed

MESSAGE = "Its driver died; a later run resumed it."


def close_abandoned(tag: str) -> None:
    """The tag names a folder whose lock the caller holds, so no other run that bears it is alive."""
    still_open = {"type": {"any_": ["RUNNING", "PENDING", "CANCELLING"]}}
    others = {"not_any_": [flow_run.id]} if flow_run.id else None  # a retry bears the tag already
    flows = FlowRunFilter(id=others, tags={"all_": [tag]}, state=still_open)
    tasks = TaskRunFilter(state=still_open)
    with get_client(sync_client=True) as client:
        for run in client.read_task_runs(flow_run_filter=flows, task_run_filter=tasks):
            client.set_task_run_state(run.id, Crashed(message=MESSAGE), force=True)
        for run in client.read_flow_runs(flow_run_filter=flows):
            client.set_flow_run_state(run.id, Crashed(message=MESSAGE), force=True)


def tag_current_run(tag: str) -> None:
    """A deployment's run begins before its folder is known. With the tag, it is closed along with its stages."""
    if flow_run.id:
        with get_client(sync_client=True) as client:
            client.update_flow_run(flow_run.id, tags=sorted({*flow_run.tags, tag}))
