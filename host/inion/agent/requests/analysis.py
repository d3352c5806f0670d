"""A request for an analysis becomes one Plan, or changes the last one."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from inion.agent.pack import load_pack
from inion.agent.queries.query import MEASURE_WORDS, OTHER_QUANTITIES, QUERY_WORDS
from inion.agent.requests.conditions import read_conditions, read_event_tests, read_stimuli
from inion.agent.requests.files import read_files, read_out, read_side_files
from inion.agent.requests.form import Choice, Form
from inion.agent.requests.holdings import Holdings
from inion.agent.requests.proposal import ProposedCommand
from inion.agent.requests.quantities import finish_ranges, read_quantities
from inion.agent.requests.sites import read_sites, rename_channels
from inion.agent.requests.switches import RUN_KEYWORDS, all_specs, read_flags, read_switches
from inion.agent.words import LEAVE_OUT, Words, any_of, name_among
from inion.analysis.command_line import shell_line
from inion.analysis.conditions import FactorOptions, MarkerOptions, require_matches
from inion.analysis.options import Design, ReportOptions, flag_of
from inion.analysis.plan import Plan
from inion.errors import InionError
from inion.workflows import PACKAGES
from inion.workflows.workflow import find_workflow

# These workflows' names are also everyday words of the field, and count only where they are plainly a name.
_EVERYDAY = ("alpha", "compare", "conditions", "load")
_GOES_ON = r"\b(?:same|again|instead|redo|re-?run|repeat|that|too|as well)\b|^(?:and|but|also|now|ok|actually)\b"
_EVERYONE = (
    r"\b(?:every(?:one|body)|(?:all|every|each|whole|entire)(?: \w+)? (?:people|person|participants?|subjects?"
    r"|files?|recordings?|study|folder|group))\b"
)
# A further request adds to these lists. Any other it replaces, unless it says "also".
_ADDED_TO = ("bad", "reject", "keep", "exclude_people", "band", "within", "between", "pool")
_BY_CONDITION = r"\b(?:contrast\w*|(?:by|per|each|between|across)(?: the)? (?:conditions?|blocks?))\b"
_FILE_KEYWORDS = ("codes", "events", "edits")
_UNDONE = {
    "filter": "filter(?:ing)?",
    "reference": r"(?:average )?(?:re-?)?referenc\w+",
    "crop": "crop(?:ping)?",
    "exclude_people": "exclusions?",
    "site_contrast": "site contrast",
}


def _named_workflows(words: Words) -> list[tuple[str, re.Match[str]]]:
    """Each workflow that the request names. Its own name counts for more than another word for it."""
    by_name, by_other_words = [], []
    for name in PACKAGES:
        plain = any_of([name])
        if name in _EVERYDAY:
            plain = (
                rf"{plain} (?:workflow|analysis)|(?:(?<=run )|(?<=workflow )|(?<=run the )){plain}(?! (?:power|band))"
            )
            plain += rf"|^{name}\b" if name in ("conditions", "load") else ""
        by_name += [(name, match) for match in words.find_all(plain)]
        called = any_of(filter(None, load_pack().entries[name].called.split(", ")))
        by_other_words += [(name, match) for match in words.find_all(called)]
    by_name.sort(key=lambda found: (found[0] == "quality", found[1].start()))
    by_other_words.sort(key=lambda found: (found[0] == "quality", found[0] == "psd", found[1].start()))
    # In "2 is the oddball", the word names a condition.
    negated = rf"(?i)\b(?:{LEAVE_OUT}|instead of|no|\d (?:is|as|=))(?: (?:the|an?))? $"
    return [each for each in by_name + by_other_words if not re.search(negated, words.text[: each[1].start()])]


def _hinted_workflow(words: Words, fallback: str) -> str:
    """The workflow whose subject the request speaks of. Among several, it is the classifier's or else the last."""
    entries = load_pack().entries
    hinted = [name for name in PACKAGES if entries[name].hints and words.find(rf"\b(?:{entries[name].hints})\b")]
    return fallback if fallback in hinted else hinted[-1] if hinted else ""


def _implied_workflow(form: Form, named: str, is_by_its_name: bool, fallback: str) -> str:
    """The workflow that the options call for, where the request names none or names it loosely."""
    chosen = {choice.name for choice in form.choices}
    is_contrast = bool(chosen & {"condition", "baseline", "within", "between", "pool", "span", "span_end", "events"})
    is_contrast = is_contrast or ("site_contrast" not in chosen and form.words.has(_BY_CONDITION))
    if named and (is_by_its_name or named != "psd" or not is_contrast):
        return named
    if named:
        return "tfr" if chosen & {"baseline_span", "amplitude_window"} else "conditions"
    for option, workflow in (("codes", "cvep"), ("train_trials", "cvep"), ("baseline_span", "tfr")):
        if option in chosen:
            return workflow
    if form.hinted in ("cvep", "ssvep", "tfr", "erp") or (form.hinted and not is_contrast):
        return form.hinted
    if fallback != "tfr" and chosen & {"amplitude_window", "peak_to_peak_uv", "marker_delay_ms", "span_start"}:
        return "erp"
    is_a_pair = len(form.typed_files or form.recordings or form.holdings.in_memory) == 2
    is_of_alpha = not form.words.has(r"\b(?:delta|theta|beta|gamma|bands?)\b")
    if (
        is_a_pair
        and is_of_alpha
        and not form.contents.has_events
        and form.words.has(r"\b(?:compare|comparison|ratio)\b")
    ):
        return "compare"
    is_contrast = is_contrast or bool(
        form.words.find(r"\b(?:(?:alpha|beta|theta) (?:drop|fall|rise)|differ|higher|lower)")
    )
    if is_contrast or form.words.has(r"\b(?:compar\w+|contrast\w*|conditions?|vs|versus)\b"):
        if fallback in ("erp", "tfr", "ssvep", "cvep"):
            return fallback
        return "erp" if form.contents.has_brief_events else "conditions"
    if chosen & {"window_s", "step_s"} and fallback not in ("load", "conditions", "compare"):
        return "alpha"
    return "conditions" if fallback == "compare" and not is_a_pair else fallback or "psd"


def _with_own_task_names(question: str, holdings: Holdings) -> str:
    """The request with each task called as the folder calls it: "imagined" for "imagery"."""
    tasks = holdings.levels("task")
    for names in map(str.split, load_pack().about["words"]["task_names"]):
        own = [task for task in tasks if task.lower() in names]
        if len(own) == 1:
            question = re.sub(rf"(?i)(?<![\w/=-])(?:{'|'.join(names)})(?![\w/=-]|\.\w)", own[0], question)
    return question


def _fill(question: str, holdings: Holdings, last: Plan | None, fallback: str) -> tuple[Form, Plan | None, bool]:
    """The form, the plan that it changes if it changes one, and whether it names a workflow."""
    form = Form(Words(_with_own_task_names(question, holdings)), holdings)
    words = form.words
    for read in (read_flags, read_side_files, read_switches, read_out):
        read(form)
    # "The p300 files" names the files and the workflow at once, and a file called psd_1.csv names no workflow.
    without_paths = copy(words)
    without_paths.take_all(r"\S*[_*]\S*|\S+\.[a-z]{3,5}\b")
    mentions = _named_workflows(without_paths)
    form.hinted = _hinted_workflow(without_paths, fallback)
    fallback = form.hinted or fallback
    read_files(form)
    form.names_files = bool(form.picked or form.typed_files)
    named = [*form.values("workflow"), *(name for name, _ in mentions), ""][0]
    if last and named and not words.has(_GOES_ON) and (named != last.workflow_name or form.picked):
        last = None
    if last and form.picked is None and not words.has(_EVERYONE) and last.paths != [holdings.folder]:
        earlier = {path.resolve() for path in last.paths}
        form.picked = [each for each in holdings.recordings if each.path.resolve() in earlier] or None
    form.earlier = last.keywords() | dict(last.option_files) if last else {}
    for name, pattern in _UNDONE.items():
        if name in form.earlier and (match := words.take(rf"\b(?:{LEAVE_OUT}|no|undo)(?: the| any)? {pattern}")):
            form.choose(name, None, match[0])
    form.contents = holdings.contents(form.recordings)
    rename_channels(form)
    has_flickers = any(re.fullmatch(r"(?i)[\d.]+ ?hz", marker) for marker in form.contents.markers)
    if has_flickers and fallback in ("", "psd") and words.has(r"\d ?hz"):
        fallback = "ssvep"
    form.workflow = named or (
        last.workflow_name if last else fallback if fallback in ("erp", "tfr", "ssvep", "cvep") else ""
    )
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
        else _implied_workflow(form, named, is_by_its_name, fallback)
    )
    form.choices = [choice for choice in form.choices if choice.name != "workflow"]
    finish_ranges(form)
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
    adds = form.words.has(r"\b(?:also|add\w*|too|as well|plus)\b")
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
    for one, other in (("sites", "site_contrast"), ("site_contrast", "sites")):
        if one in stated:
            kept.pop(other, None)
    if "bad" in stated and "sites" in kept:
        kept["sites"] = tuple(site for site in kept["sites"] if site not in stated["bad"])
    return {name: value for name, value in (kept | stated).items() if value is not None}


def _sources(form: Form, keywords: Mapping[str, Any], last: Plan | None) -> tuple[Sequence[Any], bool]:
    """What to analyse, and whether that is only a word in capitals."""
    holdings = form.holdings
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
    stated_count = len(form.choices) + len(form.refused) + is_named + form.names_files
    try:
        if "codes" in keywords and not Path(keywords["codes"]).is_file() and not form.holdings.recordings:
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
    if jobs and not (plan.is_study or has_placeholder or form.typed_files):
        form.refuse(f"{jobs} jobs", "--jobs is for a study.")
        jobs = None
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
        out=out,
        overwrite=bool(overwrite),
        jobs=int(jobs) if jobs else None,
        has_refusal=bool(form.refused),
        names_files=form.names_files,
        is_guessed=is_guessed,
    )


def propose_analysis(
    question: str,
    holdings: Holdings,
    last: Plan | None = None,
    fallback: str = "",
    further: Sequence[Choice] = (),
    opens_files: bool = True,
) -> ProposedCommand:
    """`fallback` is the workflow for a request that implies none. `further` are choices made for its unused words."""
    form, last, is_named = _fill(question, holdings, last, fallback)
    if not opens_files and any(each.name in _FILE_KEYWORDS for each in form.choices):
        raise InionError("The question names a file, which is not opened here. Give it to the workflow's tool.")
    for choice in further:
        form.words.take(re.escape(choice.words))
        if choice.name == "workflow":
            form.workflow = form.workflow if is_named else choice.value
        else:
            form.choices.append(choice)
    return _proposal(form, last, is_named)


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
