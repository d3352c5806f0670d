"""From the outcomes of a study's cells to its result across people, with all that was left out on the way."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any

from inion import __version__
from inion.analysis.plan import Plan
from inion.plural import counted, listed
from inion.report.methods import edits_in_words
from inion.results.description import Chart
from inion.results.model import AppliedEdits
from inion.results.tables import Rows
from inion.study.contrasts import Group, contrasts_and_means, peoples_waves
from inion.study.factors import Factors
from inion.study.group import GroupContrast, GroupMean, GroupResult, LeftOut, StudiedRecording
from inion.study.job import RESULTS_FOLDER, JobOutcome
from inion.study.long_table import CellResult, Leveller, cell_results, measure_rows, trial_rows
from inion.study.people import StudyRecording
from inion.study.wording import contrast_name
from inion.unused import Unused


def group_result(
    plan: Plan,
    factors: Factors,
    recordings: Sequence[StudyRecording],
    outcomes: Sequence[JobOutcome],
    repeats: Mapping[str, str],
    unused: Sequence[Unused],
) -> GroupResult:
    """`repeats` names, for each recording that repeats another, that other one."""
    results, sites = cell_results(outcomes, recordings, factors, plan.options)
    included = [result for result in results if not result.why_left_out]
    group = Group(
        results=included,
        sites=sites,
        factors=factors,
        leveller=Leveller(included or results),
        stated_conditions=[name for name, _ in getattr(plan.options, "condition", ())],
        tasks_are_stated=any(recording.identity.task_is_stated for recording in recordings),
        are_voltages=plan.workflow.measures_voltages,
    )
    contrasts, means = contrasts_and_means(group)
    waves = peoples_waves(group)
    own_part: dict[str, Any] = {}
    if waves and waves.averages:
        own_part[plan.workflow_name] = plan.workflow.across_people(waves)
    own_tests = [sentence for part in own_part.values() for sentence in plan.workflow.describe_group(part).tests]
    people = {recording.name: recording.identity.participant for recording in recordings}
    errors = {name: error for outcome in outcomes for name, error in outcome.errors.items()}
    studied = _studied(people, results, errors)
    result = GroupResult(
        workflow=plan.workflow_name,
        people=sorted({str(result.person) for result in included}),
        conditions=group.conditions(),
        sites=sites,
        contrasts=contrasts,
        means=means,
        left_out=list(_left_out(people, results, errors, repeats, contrasts, factors)),
        notes=list(_notes(people, results, repeats, [*contrasts, *means], group)),
        unused=_merged([*unused, *(each for result in results for each in result.digest.unused)]),
        recordings=studied,
        synthetic=any(result.digest.synthetic for result in included or results),
        methods=" ".join([_methods(plan, group, people, contrasts), *own_tests]) if included else "",
        **own_part,
    )
    tables = {"measures": measure_rows(results, group.leveller), "trials": trial_rows(results)}
    result._long_tables = tables | {"summary": _summary_rows(studied, results)}
    result._charts = _charts
    result._reused_count = sum(len(each.digest.headlines) for each in outcomes if each.reused and each.digest)
    return result


def _charts(group: GroupResult) -> list[Chart]:
    from inion.study.page.figure import group_charts

    return group_charts(group)


def _studied(
    people: Mapping[str, str | None], results: Sequence[CellResult], errors: Mapping[str, str]
) -> list[StudiedRecording]:
    rows = [
        StudiedRecording(file=name, person=people[name], grade="failed", reason=error, report=None)
        for name, error in errors.items()
    ]
    for result in results:
        digest = result.digest
        about = {"person": result.person, "grade": digest.grade, "reason": digest.grade_reason, "doubts": digest.doubts}
        about["report"] = f"{RESULTS_FOLDER}/{result.name}"
        rows += [
            StudiedRecording.model_validate(about | {"file": name, "edits": digest.edits[name]})
            for name in result.recordings
        ]
    return sorted(rows, key=lambda row: row.file)


def _summary_rows(studied: Sequence[StudiedRecording], results: Sequence[CellResult]) -> Rows:
    headlines = {name: headline for result in results for name, headline in result.digest.headlines.items()}
    rows: Rows = [{"file": each.file, "status": "failed", **headlines.get(each.file, {})} for each in studied]
    blank = dict.fromkeys(name for row in rows for name in row)
    return [
        blank | row | {"person": each.person, "report": each.report, "error": None if each.report else each.reason}
        for row, each in zip(rows, studied, strict=True)
    ]


def _left_out(
    people: Mapping[str, str | None],
    results: Sequence[CellResult],
    errors: Mapping[str, str],
    repeats: Mapping[str, str],
    contrasts: Sequence[GroupContrast],
    factors: Factors,
) -> Iterator[LeftOut]:
    reasons = dict.fromkeys(errors, "It could not be analysed.")
    reasons |= {name: f"It is the same recording as {first}, and counts once." for name, first in repeats.items()}
    reasons |= {name: result.why_left_out for result in results if result.why_left_out for name in result.recordings}
    for name in sorted(reasons):
        yield LeftOut(person=people[name], file=name, reason=reasons[name])
    # A measure with no site, such as a peak's frequency, is often null, which is no reason to name a person.
    counted_in: dict[str, set[str]] = {}
    for contrast in [each for each in contrasts if each.sites] or contrasts:
        counted_in.setdefault(contrast_name(contrast), set()).update(contrast.by_person)
    for person in sorted(set(filter(None, people.values())) - set(factors.excluded)):
        if missed := [name for name, included in counted_in.items() if person not in included]:
            unknown = [each.name for each in factors.between if person not in (*each.groups, *each.scores)]
            why = (
                f"the table has no {listed(unknown)} for them" if unknown else "they lack a usable value of some level"
            )
            which = "every contrast" if len(missed) == len(counted_in) > 1 else f"the contrast of {listed(missed)}"
            yield LeftOut(person=person, file=None, reason=f"Left out of {which}: {why}.")


def _notes(
    people: Mapping[str, str | None],
    results: Sequence[CellResult],
    repeats: Mapping[str, str],
    values: Sequence[GroupContrast | GroupMean],
    group: Group,
) -> Iterator[str]:
    if any(result.digest.measures for result in results) and not any(people.values()):
        yield (
            "There is no result across people, as nothing says whose each recording is. Name the files as in "
            "sub-01_task-rest.edf, or put a CSV table with the columns file, person and condition in their folder."
        )
    for part in dict.fromkeys(part for value in values for part in value.at):
        levels = list(dict.fromkeys(value.at[part] for value in values if part in value.at))
        pooling = f", or --pool {part} to treat them as runs of one" if part != "acq" else ""
        yield f"Each {part} ({listed(levels)}) has results of its own. Pass --within {part} to contrast them{pooling}."
    contrasted = {factor for each in values if isinstance(each, GroupContrast) for factor in each.factor.split(" × ")}
    for factor in group.factors.between if values else ():
        if factor.name not in contrasted:
            lack = "too few people in the group have a score" if factor.scores else "only one of its groups is left"
            yield f"There is no result for --between {factor.name}, as {lack}."
    for name, first in repeats.items():
        if people[name] and people[name] != people[first]:
            yield f"{first} and {name} are one recording, filed under two people. It counts for {people[first]}."
    if len(group.site_sets()) > 1:
        yield "With this reference the mean over the sites is zero, so each site is apart. Choose some with --sites."


def _merged(unused: Sequence[Unused]) -> list[Unused]:
    """Things of one kind that were left out for one reason, in whichever recording."""
    names: dict[tuple, dict[str, None]] = {}
    for each in unused:
        names.setdefault((each.kind, each.why, each.in_doubt), {}).update(dict.fromkeys(each.names))
    return [Unused(kind, tuple(own), why, in_doubt) for (kind, why, in_doubt), own in names.items()]


def _methods(plan: Plan, group: Group, people: Mapping[str, str | None], contrasts: Sequence[GroupContrast]) -> str:
    digests, factors = [result.digest for result in group.results], group.factors
    everybody, included = set(filter(None, people.values())), {result.person for result in group.results}
    recording_count = sum(len(digest.headlines) for digest in digests)
    kind = "Synthetic EEG" if any(digest.synthetic for digest in digests) else "EEG"
    sentences = [
        f"{kind} of {counted(len(everybody), 'person', 'people')} was analysed with Inion {__version__} "
        f"({plan.options.profile} profile), and {len(included)} of them, with {counted(recording_count, 'recording')}, "
        "entered the group."
    ]
    if factors.excluded:
        sentences.append(f"The researcher excluded {listed(factors.excluded)}.")
    if lost := sorted(everybody - included - set(factors.excluded)):
        sentences.append(f"Left out for lack of a usable recording at the group's sites: {listed(lost)}.")
    sentences += dict.fromkeys(sentence for digest in digests for sentence in digest.assumed)
    sentences.append("Each second of each channel was checked for faults, and bad channels were left out.")
    sentences.append(edits_in_words(AppliedEdits.of(plan.options).model_copy(update={"sites": []})))
    if edited_count := sum(bool(edits) for digest in digests for edits in digest.edits.values()):
        sentences.append(f"{counted(edited_count, 'recording')} had edits of their own, which the study's page lists.")
    sentences += [sentence for sentence in digests[0].methods if all(sentence in digest.methods for digest in digests)]
    sentences += _yield_sentences(group)
    pooled = f", and of every {listed(plan.design.pool)}," if plan.design.pool else ""
    sentences.append(f"A person's runs of one session and task{pooled} were pooled, and then graded.")
    if group.sites:
        sentences.append(f"Everybody was measured at {listed(group.sites)}.")
    if any(not contrast.sites for contrast in contrasts):
        sentences.append("A measure of all sites together, such as a peak's frequency, is of each person's good ones.")
    return " ".join(filter(None, [*sentences, *_statistics_sentences(contrasts)]))


def _yield_sentences(group: Group) -> Iterator[str]:
    digests = [result.digest for result in group.results]
    kept_of: dict[str | None, int] = {}
    for result in group.results:
        kept_of[result.person] = kept_of.get(result.person, 0) + sum(
            bool(trial["valid"]) for trial in result.digest.trials
        )
    if trial_count := sum(len(digest.trials) for digest in digests):
        counts = sorted(kept_of.values())
        yield (
            f"Of {trial_count:,} trials, {sum(counts):,} ({sum(counts) / trial_count:.0%}) were kept: a median of "
            f"{median(counts):g} a person, from {counts[0]} to {counts[-1]}."
        )
    else:
        share = sum(digest.kept_s for digest in digests) / max(sum(digest.checked_s for digest in digests), 1e-9)
        yield f"The checks kept {share:.0%} of the signal."
    headlines = [headline for digest in digests for headline in digest.headlines.values()]
    if len(limits := sorted({float(limit) for each in headlines if (limit := each.get("peak_to_peak_limit_uv"))})) > 1:
        yield f"The limits on an epoch's swing ran from {limits[0]:g} to {limits[-1]:g} µV."


def _statistics_sentences(contrasts: Sequence[GroupContrast]) -> Iterator[str]:
    if any(not contrast.groups and not contrast.scores for contrast in contrasts):
        yield (
            "Contrasts within people are paired t tests, with Cohen's d_z, over those who have every level. Where "
            "factors are crossed, a main effect weighs the other's levels equally."
        )
    if any(contrast.groups for contrast in contrasts):
        yield "Contrasts between groups are Welch's t tests, with Cohen's d."
    if any(contrast.scores for contrast in contrasts):
        yield "Correlations are Pearson's, with Fisher's interval."
    if count := sum(contrast.p_holm is not None for contrast in contrasts):
        yield f"P values were corrected by Holm's method over {counted(count, 'contrast')}."
        yield "The 95% intervals are not corrected."
