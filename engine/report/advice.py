"""What a run came to in a few sentences, and what to do next, the most pressing first."""

from collections.abc import Iterator
from shlex import quote
from typing import NamedTuple

from pagemill.engine.ledger import HARMLESS
from pagemill.engine.release import manifest_name
from pagemill.engine.report.facts import Facts
from pagemill.engine.report.pages import many
from pagemill.engine.report.summary import real_shortage
from pagemill.engine.store import Store

_OFTEN = 0.1  # of an expert's pages, or of the samples


class Advice(NamedTuple):
    text: str
    command: str = ""


def outcome(facts: Facts) -> Iterator[str]:
    run, files = facts.run, sum(facts.inputs.files.values())
    given = f"{many(run.pages.get('listed', 0), 'page')} in {many(files, 'file')}"
    if release := facts.release:
        made = sum(part.size for part in facts.made)
        yield f"This run took {facts.taken:,} of {given}{f', and made {made:,} more' * bool(made)}."
        tokens = f"{release.supervised_tokens:,} tokens in {many(release.rows, 'row')}"
        yield f"Its Stage I release has {tokens}."
    elif run.releases:
        yield f"This run listed {given}. Its release has been deleted since."
    else:
        unvoted = "not voted" in facts.inputs.pages["pending"]
        stop = "the vote" if unvoted else "a release"
        yield f"This run listed {given}, and stopped before {stop}."
    if night := run.night:
        yield "The gates held the release back." if night.held else "It passed the nightly gates."
    if run.scores and (before := run.scores[0].error) is not None:
        last = run.scores[-1]
        change = f"The eval error is {last.error:.3f} after Stage II and {before:.3f} before it"
        if last.gain and last.gain.clear:
            yield f"{change}, a clear gain."
        elif last.gain and last.gain.interval and last.gain.interval[1] < 0:
            yield f"{change}, a clear loss."
        else:
            yield f"{change}, which on {many(last.samples, 'sample')} shows no clear change."


def next_steps(store: Store, facts: Facts) -> list[Advice]:
    return [*_about_pages(store, facts), *_about_release(store, facts)]


def _about_pages(store: Store, facts: Facts) -> Iterator[Advice]:
    run, inputs, where = facts.run, facts.inputs, f"--store {quote(store.url())}"
    if run.night and run.night.held:
        fix = f"Mend the cause, or run the refresh with -p accept={run.id}."
        yield Advice(f"The night was held: {'; '.join(run.night.held)}. {fix}")
    if agreement := run.agreement:
        for name, failed in agreement.failed.items():
            if (share := failed / agreement.measured) >= _OFTEN:
                lost = f"It could not vote on {share:.0%} of the pages, so the vote lost them."
                yield Advice(f"Check the expert {name} and its max_tokens. {lost}")
    rejects = inputs.pages["rejected"].most_common()
    if damaged := {name: n for name, n in rejects if name not in HARMLESS}:
        reasons = ", ".join(f"{n:,} {name}" for name, n in list(damaged.items())[:3])
        text = f"Mend or remove {many(sum(damaged.values()), 'rejected input')} ({reasons})."
        yield Advice(text, f"pagemill status --outcome rejected {where}")
    for cap in run.caps:
        waiting = many(inputs.pages["pending"][cap], "pending page")
        nightly = run.night and cap in ("max_pages", "max_expert_calls")
        later = "Wait for the next nights, or raise" if nightly else "Raise"
        why = f"The input was sampled down to {many(run.max_pages, 'page')}. "
        why *= cap == "max_pages" and not run.night
        yield Advice(f"{why}{later} ingest.{cap}, to take {waiting}.")
    if disputed := inputs.count("review", "withhold"):
        text = f"Have people settle {many(disputed, 'disputed page')}"
        text += ", of which only the confirmed blocks are used."
        yield Advice(text, f"pagemill review export --out batch {where}")


def _about_release(store: Store, facts: Facts) -> Iterator[Advice]:
    run, offer = facts.run, facts.offer
    if not run.releases:
        yield Advice("Run the recipe again without --until. No finished work is repeated.")
    if not (release := facts.release):
        return
    if release.shortfall:
        fix = "Add pages, or lower stage1.budget_tokens."
        yield Advice(f"{fix} The release is {release.shortfall}.")
    if shortage := real_shortage(release):
        fix = "Add or settle pages of your own"
        why = "are too few, held out, unconfirmed or in small print"
        if offer and offer.tokens.get("real", 0) > release.shares["real"].supervised_tokens:
            fix, why = "Raise stage1.budget_tokens", "give samples too long for their quota"
        yield Advice(f"{fix}: {shortage}, as your pages {why}.")
    if samples := run.made.get("samples"):
        small = samples.refused.get("too_small_to_read", 0)
        if small > _OFTEN * (samples.kept + small):
            why = f"Small print cost {small:,} of {many(samples.kept + small, 'sample')}."
            fix = "Raise student.longest_side if the student can take it, and the dpi if it is low."
            yield Advice(f"{fix} {why}")
    if run.scores and not run.scores[0].samples:
        if offer and not offer.samples.get("eval"):
            yield Advice("Add documents, or raise splits.eval in a new store: eval has no sample.")
        else:
            yield Advice("Raise diagnosis.max_tokens: eval has no sample within it.")
    if run.checkpoints and not run.diagnosis:
        yield Advice("Run the recipe again without --until, to diagnose the student and refine it.")
    if not run.checkpoints and not run.night:
        manifest = quote(store.url(manifest_name(release.id)))
        text = "Train on the release: run the recipe again without --until, or use another trainer."
        yield Advice(text, f"pagemill export {manifest} --format trl --out for-trl")
