"""Hands a release to the training deployment, whose worker has the GPU."""

from dataclasses import dataclass

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled

from pagemill.engine.checkpoint import RECORD, checkpoint_folder
from pagemill.engine.errors import UserError
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import Manifest
from pagemill.engine.store import Store
from pagemill.tasks.train_folder import checkpoint_id, stage_training

_TAG = "from-refresh"


@dataclass(frozen=True)
class Trainer:
    deployment: str  # as in train/main
    recipe: str  # its name or path


def finished_checkpoint(store: Store, recipe: Recipe, manifest: Manifest) -> str | None:
    """Of a Stage I release. Only the store knows whether a training finished."""
    training = stage_training(recipe, manifest)
    checkpoint = checkpoint_id(manifest, None, recipe.student, training, recipe.seed)
    return checkpoint if store.exists(f"{checkpoint_folder(checkpoint)}/{RECORD}") else None


def hand_over(store: Store, recipe: Recipe, manifest: Manifest, trainer: Trainer) -> str:
    """Says what it did, and does not wait for the training."""
    if checkpoint := finished_checkpoint(store, recipe, manifest):
        return f"not needed: checkpoint {checkpoint} is of this release"
    _cancel_waiting(trainer.deployment, store)
    parameters = {"release": manifest.id, "recipe": trainer.recipe, "store": store.url()}
    queued = run_deployment(
        trainer.deployment, parameters=parameters, tags=[_TAG], timeout=0, as_subflow=False
    )
    return f"queued on {trainer.deployment} as run {queued.id}"  # type: ignore[union-attr]


def _cancel_waiting(deployment: str, store: Store) -> None:
    """Or a training that takes a week would be followed by one for each night of that week."""
    with get_client(sync_client=True) as client:
        try:
            found = client.read_deployment_by_name(deployment)
        except (ObjectNotFound, ValueError):
            raise UserError(
                f"the release is latest, but there is no deployment {deployment} to train it; "
                "register it, or set refresh.train = false"
            ) from None
        waiting = {"tags": {"all_": [_TAG]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
        for run in client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [found.id]}}),
            flow_run_filter=FlowRunFilter.model_validate(waiting),
        ):
            if run.parameters.get("store") == store.url():
                client.set_flow_run_state(run.id, Cancelled(message="a later night replaced it"))
