"""Closing the flow runs that a killed driver left open."""

from prefect import get_client
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterState,
    FlowRunFilterStateType,
    FlowRunFilterTags,
)
from prefect.client.schemas.objects import StateType
from prefect.states import Crashed


def close_abandoned(tag: str) -> None:
    """The tag names a folder whose lock the caller holds, so no run that bears it is alive."""
    running = FlowRunFilterState(type=FlowRunFilterStateType(any_=[StateType.RUNNING]))
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(
            flow_run_filter=FlowRunFilter(tags=FlowRunFilterTags(all_=[tag]), state=running)
        ):
            client.set_flow_run_state(run.id, Crashed(message="Its driver died; a later run resumed it."), force=True)
