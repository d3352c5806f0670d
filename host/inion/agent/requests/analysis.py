"""A request for an analysis becomes one Plan, or changes the last one."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from inion.agent.pack import load_pack
from inion.agent.queries.vocabulary import MEASURE_WORDS, OTHER_QUANTITIES, QUERY_WORDS
from inion.agent.requests.conditions import read_conditions, read_event_tests, read_stimuli
from inion.agent.requests.files import read_files
from inion.agent.requests.form import Choice, Form
from inion.agent.requests.holdings import Holdings
from inion.agent.requests.overwriting import may_overwrite
from inion.agent.requests.paths import read_leftover_folder, read_out, read_side_files
from inion.agent.requests.proposal import ProposedCommand
from inion.agent.requests.quantities import finish_ranges, read_quantities
from inion.agent.requests.sequel import ADDS, UNDO, read_bare_values, read_retractions, take_side_words
from inion.agent.requests.sites import read_sites, rename_channels
from inion.agent.requests.switches import RUN_KEYWORDS, all_specs, read_flags, read_switches
from inion.agent.requests.workflow import ON_MARKERS, hinted_workflow, implied_workflow, named_workflows
from inion.agent.words import Words, any_of, name_among, with_own_names
from inion.analysis.command_line import shell_line
from inion.analysis.conditions import FactorOptions, MarkerOptions, require_matches
from inion.analysis.options import Design, ReportOptions, flag_of
from inion.analysis.plan import Plan
from inion.errors import InionError
from inion.workflows.workflow import find_workflow

_GOES_ON = (
    r"\b(?:same|again|instead|redo|re-?run|repeat|that|too|as well)\b|^(?:and|but|also|now|ok|actually|keep|switch)\b"
)
_SHORT_WORDS = 6
_EVERYONE = (
    r"\b(?:every(?:one|body)|(?:all|every|each|whole|entire)(?: \w+)? (?:people|person|participants?|subjects?"
    r"|files|recordings|study|folder|group)|(?:each|every) (?:file|recording)|all of them|the group)\b"
)
# A further request adds to these lists. Any other it replaces, unless it says "also".
_ADDED_TO = ("bad", "reject", "keep", "exclude_people", "band", "within", "between", "pool", "stimulus")
# To state the first of a pair takes the second back.
_EITHER_OR = (("sites", "site_contrast"), ("site_contrast", "sites"), ("pool", "within"), ("signal", "embed_signal"))
_FILE_KEYWORDS = ("codes", "events", "edits")


def _earlier_keywords(last: ProposedCommand | None) -> dict[str, Any]:
    """A folder for the results is kept only while it is free. Leave to overwrite is never kept."""
    if not last or not last.plan:
        return {}
    is_free = last.is_out_named and last.out and not last.out.exists()
    of_the_run = {"out": last.out if is_free else None, "jobs": last.jobs}
    kept = {name: value for name, value in of_the_run.items() if value}
    return last.plan.keywords() | dict(last.plan.option_files) | kept


def _fill(
    question: str, holdings: Holdings, earlier: ProposedCommand | None, fallback: str
) -> tuple[Form, Plan | None, bool]:
    """The form, the plan that it changes if it changes one, and whether it names a workflow."""
    form = Form(Words(with_own_names(question, holdings.levels("task"))), holdings, earlier=_earlier_keywords(earlier))
    words, last = form.words, earlier and earlier.plan
    is_a_sequel = words.has(_GOES_ON) or len(words.text.split()) <= _SHORT_WORDS
    if earlier:
        read_retractions(form, earlier.newest)
        read_bare_values(form, earlier.newest)
    if may_overwrite(words):
        form.choose("overwrite", True, "overwrite")
        # It answers the refusal of the last command, whose folder is then meant.
        form.earlier |= {"out": earlier.out} if earlier and earlier.is_out_named and not words.unused() else {}
    for read in (read_flags, read_side_files, read_switches, read_out):
        read(form)
    # "The p300 files" names the files and the workflow at once, and a file called psd_1.csv names no workflow.
    without_paths = copy(words)
    without_paths.take_all(r"\S*[_*]\S*|\S+\.[a-z]{3,5}\b")
    mentions = named_workflows(without_paths)
    form.hinted = hinted_workflow(without_paths, fallback)
    fallback = form.hinted or fallback
    read_files(form, last.paths if last and is_a_sequel else ())
    form.names_files = bool(form.picked or form.typed_files)
    named = [*form.values("workflow"), *(name for name, _ in mentions), ""][0]
    is_of_others = form.names_files or words.has(_EVERYONE)
    if (
        last
        and named
        and is_of_others
        and not words.has(_GOES_ON)
        and not (is_a_sequel and named == last.workflow_name)
    ):
        last, form.earlier = None, {}
    if last:
        take_side_words(form)
    if last and form.picked is None and not words.has(_EVERYONE) and last.paths != [holdings.folder]:
        paths = {path.resolve() for path in last.paths}
        form.picked = [each for each in holdings.recordings if each.path.resolve() in paths] or None
    form.contents = holdings.contents(form.recordings)
    rename_channels(form)
    has_flickers = any(re.fullmatch(r"(?i)[\d.]+ ?hz", marker) for marker in form.contents.markers)
    is_a_guess = fallback in ON_MARKERS and not form.hinted
    if has_flickers and (is_a_guess or (fallback in ("", "psd") and words.has(r"\d ?hz"))):
        fallback = "ssvep"
    form.workflow = named or (last.workflow_name if last else fallback if fallback in ON_MARKERS else "")
    for read in (read_stimuli, read_event_tests, read_quantities):
        read(form)
    for name, match in mentions:
        # Spectra and a grade come with other workflows too.
        if name == named or name == "quality" or (name == "psd" and named == "conditions"):
            words.use(*match.span())
    read_conditions(form)
    read_sites(form)
    is_by_its_name = bool(form.values("workflow")) or words.has(any_of([named]))
    form.workflow = (
        last.workflow_name
        if last and not named and all(_takes(last.workflow_name, each.name) for each in form.choices)
        else implied_workflow(form, named, is_by_its_name, fallback)
    )
    form.choices = [choice for choice in form.choices if choice.name != "workflow"]
    finish_ranges(form)
    read_leftover_folder(form)
    _take_what_the_result_answers(form)
    return form, last, bool(named)


def _take_what_the_result_answers(form: Form) -> None:
    """A measure is used only if the workflow gives it. Any other stays among the unused words."""
    words, tasks = form.words, form.holdings.levels("task")
    for match in words.take_all(rf"{OTHER_QUANTITIES}(?: (?:ratio|factors?|locking|values?|power))*"):
        form.unanswered.append(match[0].strip())
    hints = filter(None, [load_pack().entries[form.workflow].hints])
    for pattern in (*hints, QUERY_WORDS, *MEASURE_WORDS.get(form.workflow, ())):
        words.take_all(rf"\b(?:{pattern})\b")
    words.take_all(r"\b(?:pool\w*|averag\w+|add|figures?|default\w*)\b")
    # The folder's only task chooses nothing.
    words.take_all(any_of(tasks if len(tasks) == 1 else []))


def _takes(workflow: str, name: str) -> bool:
    own = find_workflow(workflow).options.specs() | Design.specs() | ReportOptions.specs()
    return name in own or name not in all_specs()


def _keywords(form: Form) -> dict[str, Any]:
    """The choices as keywords, over those of the earlier plan. One that does not fit is refused, with the reason."""
    specs, stated = all_specs(), {}
    adds = form.words.has(ADDS)
    replaces = form.words.has(r"\binstead\b")
    for name, value, said in form.choices:
        spec = specs.get(name)
        try:
            if not _takes(form.workflow, name):
                raise InionError(f"The {form.workflow} workflow has no {flag_of(name)}.")
            if spec and value is not None and name != "codes":
                value = spec.parse([value] if spec.repeatable else value)
            if spec and (spec.repeatable or name == "reference") and value is not None:
                is_kept = (adds and name != "baseline") or (name in _ADDED_TO and not replaces)
                before = stated.get(name, form.earlier.get(name, ()) if is_kept else ())
                is_named = name in ("band", "condition", "stimulus")
                value = tuple(dict([*before, *value]).items() if is_named else dict.fromkeys([*before, *value]))
            elif stated.get(name, value) != value:
                raise InionError(f"{flag_of(name)} takes one value.")
            stated[name] = value
        except InionError as error:
            form.refuse(said, str(error))
    kept = {name: value for name, value in form.earlier.items() if _takes(form.workflow, name)}
    if "baseline" in stated:
        factors = {text.rpartition("=")[0] for text in stated["baseline"]}
        stated["baseline"] += tuple(text for text in kept.get("baseline", ()) if text.rpartition("=")[0] not in factors)
    elif "condition" in stated and not all(
        name_among(text, dict(stated["condition"])) for text in kept.get("baseline", ())
    ):
        del kept["baseline"]
    for one, other in _EITHER_OR:
        if one in stated:
            kept.pop(other, None)
    if "bad" in stated and "sites" in kept:
        kept["sites"] = tuple(site for site in kept["sites"] if site not in stated["bad"])
    return {name: value for name, value in (kept | stated).items() if value is not None}


def _rest_first(form: Form, paths: Sequence[Any]) -> Sequence[Any]:
    """Of two files to compare, the one that is called the baseline, or is set against, comes first."""
    for path, start, end in form.mentions if form.workflow == "compare" else ():
        is_called_so = re.match(r"(?i),? (?:as|is) (?:the )?(?:baseline|rest|reference)", form.words.text[end:])
        is_set_against = re.search(r"(?i)\b(?:than(?: in)?|against|relative to) (?:the )?$", form.words.text[:start])
        if is_called_so or is_set_against:
            form.words.take_all(r"\b(?:baseline|reference)\b")
            return sorted(paths, key=lambda each: str(each) != path)
    return paths


def _sources(form: Form, keywords: Mapping[str, Any], last: Plan | None) -> tuple[Sequence[Any], bool]:
    """What to analyse, and whether that is only a word in capitals."""
    holdings = form.holdings
    if form.typed_files and last and form.words.has(ADDS):
        return [*last.paths, *form.typed_files], False
    if form.typed_files or holdings.in_memory:
        return form.typed_files or holdings.in_memory, False
    if holdings.folder and len(form.recordings) == len(holdings.recordings) > 1 and form.workflow != "compare":
        return [holdings.folder], False
    if holdings.recordings:
        return [each.path for each in form.recordings], False
    if last and last.paths and not str(last.paths[0]).isupper():
        return last.paths, False
    is_study = keywords.keys() & {"between", "pool", "exclude_people"} or form.words.has(_EVERYONE)
    return [role.upper() or ("FOLDER" if is_study else "FILE") for role in find_workflow(form.workflow).roles], True


def free_folder(workflow: str) -> Path:
    """A place for results that holds nothing yet."""
    names = (f"{workflow}-results" + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(path for path in map(Path, names) if not path.exists())


def _obstacle(form: Form, plan: Plan) -> str:
    """What the files already show that a run would refuse."""
    if missing := [path for path in plan.paths if not path.exists()]:
        return f"There is no {missing[0]} here."
    if not isinstance(plan.options, MarkerOptions) or not form.contents.channels or not form.recordings:
        return ""
    # A study's baseline and factors may be its recordings' names or tables, and not their markers.
    options = replace(plan.options, baseline=None)
    if plan.is_study and isinstance(options, FactorOptions):
        options = replace(options, within=())
    try:
        require_matches(options, form.holdings.markers_of(form.recordings))
    except InionError as error:
        return "" if "events" in plan.reading or "marker_column" in plan.reading else str(error)
    return ""


def _plan(sources: Sequence[Any], form: Form, keywords: Mapping[str, Any]) -> Plan:
    """Several recordings in memory are no study, so a workflow of one recording is planned for each in turn."""
    workflow = find_workflow(form.workflow)
    if not form.holdings.in_memory or workflow.pools or len(workflow.roles) > 1:
        return Plan.of(sources, form.workflow, keywords)
    plans = [Plan.of(source, form.workflow, keywords) for source in sources]
    return replace(plans[0], inputs=tuple(each.inputs[0] for each in plans))


def _proposal(form: Form, last: Plan | None, is_named: bool) -> ProposedCommand:
    keywords, notes = _keywords(form), []
    out, overwrite, jobs, scheduler = (keywords.pop(name, None) for name in RUN_KEYWORDS)
    sources, has_placeholder = _sources(form, keywords, last)
    sources = _rest_first(form, sources)
    is_implied = form.workflow in ("compare", form.hinted) or any(choice.name != "sites" for choice in form.choices)
    is_guessed = not (is_named or last or is_implied)
    if not is_named and not last and form.workflow != "compare":
        notes.append(f"The request names no workflow, so I took {form.workflow}.")
    codes = form.holdings.folder and form.holdings.folder / "codes.toml"
    if form.workflow == "cvep" and "codes" not in keywords and codes and codes.is_file():
        keywords["codes"] = codes
        notes.append("The codes are those of the folder's codes.toml.")
    if "rate_hz" in keywords:
        keywords["rate_hz"] = float(keywords["rate_hz"])
    absent_codes = None
    stated_count = len(form.choices) + len(form.refused) + len(form.retractions) + is_named + form.names_files
    try:
        if isinstance(codes := keywords.get("codes"), str | Path) and not (
            form.holdings.recordings or Path(codes).is_file()
        ):
            # The table is not here to be checked, as the recording is not.
            absent_codes = Path(keywords.pop("codes"))
        if form.lacks_files:
            raise InionError("Name the recordings as the folder has them.")
        plan = _plan(sources, form, keywords)
        if plan.unused and not has_placeholder and all(path.exists() for path in plan.paths):
            useless = {name for each in plan.unused for name in each.names}
            for choice in form.choices:
                if flag_of(choice.name) in useless:
                    form.refuse(choice.words, f"{flag_of(choice.name)} is for a study of several people.")
            kept = {name: value for name, value in keywords.items() if flag_of(name) not in useless}
            plan = _plan(sources, form, kept)
    except InionError as error:
        unused = [*form.unused, *(choice.words for choice in form.choices)]
        return ProposedCommand(
            "",
            unused,
            list(form.refused.values()),
            str(error),
            stated_count,
            has_refusal=True,
            names_files=form.names_files,
        )
    # A stored plan holds its codes, and not the name of their file.
    has_placeholder = has_placeholder or ("codes" in keywords and "codes" not in plan.option_files)
    if jobs and not (plan.is_study or has_placeholder or form.typed_files):
        form.refuse(f"{jobs} jobs", "--jobs is for a study.")
        jobs = None
    is_out_named = bool(out)
    out = Path(out) if out else Path("DIR") if has_placeholder else free_folder(form.workflow)
    further = shell_line(
        [
            *(["--codes", str(absent_codes)] if absent_codes else []),
            *(["--scheduler", scheduler] if scheduler else []),
            *(["--jobs", str(jobs)] if jobs else []),
            *(["--overwrite"] if overwrite else []),
        ]
    )
    return ProposedCommand(
        command=f"{plan.command(out)} {further}".strip(),
        unused=form.unused,
        notes=list(dict.fromkeys([*form.refused.values(), *notes])),
        obstacle="Run it yourself, as it uses a cluster."
        if scheduler
        else ""
        if has_placeholder
        else _obstacle(form, plan),
        stated_count=stated_count,
        has_placeholder=has_placeholder,
        plan=plan,
        newest=[choice.name for choice in reversed(form.choices)],
        out=out,
        is_out_named=is_out_named,
        overwrite=bool(overwrite),
        jobs=int(jobs) if jobs else None,
        has_refusal=bool(form.refused),
        names_files=form.names_files,
        is_guessed=is_guessed,
    )


def propose_analysis(
    question: str,
    holdings: Holdings,
    earlier: ProposedCommand | None = None,
    fallback: str = "",
    further: Sequence[Choice] = (),
    opens_files: bool = True,
) -> ProposedCommand:
    """`fallback` is the workflow for a request that implies none. `further` are choices made for its unused words.

    `earlier` is the last analysis, which this request may change.
    """
    if earlier and earlier.before and re.search(UNDO, question, re.IGNORECASE):
        return replace(earlier.before, unused=(), stated_count=1)
    form, last, is_named = _fill(question, holdings, earlier, fallback)
    if not opens_files and any(each.name in _FILE_KEYWORDS for each in form.choices):
        raise InionError("The question names a file, which is not opened here. Give it to the workflow's tool.")
    for choice in further:
        form.words.take(re.escape(choice.words))
        if choice.name == "workflow":
            form.workflow = form.workflow if is_named else choice.value
        else:
            form.choices.append(choice)
    return replace(_proposal(form, last, is_named), before=earlier if last else None)


def propose_change(plan: Plan | None, workflow: str, changes: Mapping[str, Any]) -> ProposedCommand:
    """The same recordings again, with another workflow or other keywords."""
    form = Form(
        Words("also"), Holdings(), workflow=workflow, earlier=plan.keywords() | dict(plan.option_files) if plan else {}
    )
    if plan and len(plan.paths) < len(plan.inputs):
        form.holdings = Holdings.of_sources(each.source for each in plan.inputs)
    form.earlier = {name: value for name, value in form.earlier.items() if name != "sites" or name not in changes}
    for name, values in changes.items():
        for value in values:
            form.choose(name, value, name)
    return _proposal(form, plan, True)
