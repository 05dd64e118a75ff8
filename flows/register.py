"""Tells a Prefect server about the deployments. Workers take the code from their own install."""

from contextlib import suppress
from typing import Any

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from pagemill.flows import deployments
from pagemill.tasks import ENVIRONMENT

# A worker's run imports Prefect before Pagemill, which is too late for Pagemill to set these.
_SILENCE = {name: value for name, value in ENVIRONMENT.items() if not name.startswith("RAY_")}


def register(
    name: str, parameters: dict[str, Any], schedule: CronSchedule | None, pools: tuple[str, str]
) -> None:
    """`pools` are the work pools for data and for training. Registering again updates."""
    cpu, gpu = pools
    for_model = {key: value for key, value in parameters.items() if key != "inputs"}
    nightly = [DeploymentScheduleCreate(schedule=schedule, slug="nightly")] if schedule else None
    with get_client(sync_client=True) as client:
        # Not by `prefect work-pool create`, for which the server fetches a list from GitHub.
        template = ProcessWorker.get_default_base_job_template()
        for pool in pools:
            with suppress(ObjectAlreadyExists):
                client.create_work_pool(
                    WorkPoolCreate(name=pool, type="process", base_job_template=template)
                )
        for flow, pool, defaults, schedules in (
            (deployments.build, cpu, parameters, None),
            (deployments.train, gpu, for_model, None),
            (deployments.refine, gpu, for_model, None),
            (deployments.refresh, cpu, parameters | {"trainer": f"train/{name}"}, nightly),
        ):
            deployment = RunnerDeployment.from_flow(
                flow,
                name,
                schedules=schedules,
                concurrency_limit=1,
                parameters=defaults,
                description=(flow.description or "").partition("\n")[0],
                work_pool_name=pool,
                job_variables={"env": _SILENCE},
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            id: Any = deployment.apply()
            if flow is deployments.refresh and not schedule:
                for old in client.read_deployment_schedules(id):
                    if old.slug == "nightly":
                        client.delete_deployment_schedule(id, old.id)
