"""Stage II: diagnose a checkpoint, release what mends it, train again and compare."""

from dataclasses import dataclass

from prefect import flow

from pagemill.engine.budget.offers import stage_two_pool
from pagemill.engine.budget.second import cluster_tokens
from pagemill.engine.diagnosis.findings import Score
from pagemill.engine.diagnosis.stored import clusters_of
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import read_manifest
from pagemill.engine.run import Round, Run, latest_run
from pagemill.engine.store import open_store
from pagemill.engine.upkeep.journal import attended
from pagemill.flows.label import Spending
from pagemill.flows.support import Intake, add_support
from pagemill.flows.train import train
from pagemill.tasks.diagnose import diagnose, evaluate, report_round
from pagemill.tasks.release import release_stage_two
from pagemill.tasks.support import place_orders


@dataclass(frozen=True)
class Refined:
    rounds: list[Round]
    scores: list[Score]  # of the checkpoint given, then of each round's
    expert_calls: int
    built: Run | None  # with the pages that support took no longer pending

    def add_to(self, run: Run) -> None:
        run.releases += [each.release for each in self.rounds]
        run.checkpoints += [each.checkpoint for each in self.rounds]
        run.diagnosis, run.rounds, run.scores = self.rounds[0].diagnosis, self.rounds, self.scores
        run.expert_calls += self.expert_calls
        if (built := self.built) and built.id == run.id:
            run.pages, run.caps, run.given = built.pages, built.caps, built.given


@flow(name="refine")
@attended
def refine(recipe: Recipe, release: str, checkpoint: str, built: Run | None = None) -> Refined:
    """Every round replays `release`, and starts from the checkpoint of the round before.

    `built` is the run that this goes on with, whose calls count against `ingest.max_expert_calls`.
    Its ledger, or else the latest run's, is told what became of the pages that support takes.
    """
    store = open_store(recipe.store)
    pool = offered = stage_two_pool(store, release)
    clusters = clusters_of(store, recipe, read_manifest(store, release))
    calls_made = built.expert_calls if built else 0
    spending = Spending(recipe.ingest.max_expert_calls, calls_made)
    intake = Intake(spending, built or latest_run(store))
    checkpoints, rounds, examined = [checkpoint], [], None
    for number in range(1, recipe.diagnosis.rounds + 1):
        examined = diagnose(store, recipe, release, pool, checkpoints[-1], examined)
        found, scored = examined.diagnosis, examined.scored
        orders = place_orders(store, recipe, found, scored, clusters)
        pool, support = add_support(store, recipe, intake, pool, orders, clusters, number)
        second = release_stage_two(store, recipe, release, pool, found)
        found = found.with_tokens(planned_tokens=cluster_tokens(read_manifest(store, second)))
        report = report_round(store, found, scored, number)
        checkpoints.append(train(recipe, second, checkpoints[-1]))
        rounds.append(
            Round(
                diagnosis=found,
                support=support,
                release=second,
                checkpoint=checkpoints[-1],
                report=report,
            )
        )
    scores = evaluate(store, recipe, release, offered, checkpoints)
    return Refined(rounds, scores, spending.calls - calls_made, intake.built)
