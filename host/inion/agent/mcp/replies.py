"""What an assistant is told of a result. Anything more it has to ask for with `query`."""

from typing import Any

from inion.agent.pack import load_pack
from inion.agent.summary import MAX_LIST_ITEMS, Masks, summarise
from inion.results.model import Result
from inion.study.group import GroupResult
from inion.study.wording import contrast_name, group_findings, leading_contrasts, left_out_lines


def _facts(workflow: str) -> list[str]:
    return [load_pack().facts[name] for name in load_pack().results[workflow]["facts"]]


def result_reply(result: Result, masks: Masks) -> dict[str, Any]:
    measures: dict[str, list[dict[str, Any]]] = {}
    for row in result.measures():
        masked = row._replace(channel=masks.hide(row.channel), condition=masks.hide(row.condition))
        measures.setdefault(row.measure, []).append(masked._asdict())
    warnings = [masks.hide(notice.finding) for notice in result.notices]
    return {
        "result": summarise(result, masks),
        # By measure, so that no list is longer than a summary's.
        "measures": {name: rows[:MAX_LIST_ITEMS] for name, rows in list(measures.items())[:MAX_LIST_ITEMS]},
        "must_say": [*_facts(result.workflow), *warnings][:MAX_LIST_ITEMS],
    }


def without_readers_words(group: GroupResult) -> GroupResult:
    """The message on a file that could not be analysed may quote the file, and that on unused parts its headings."""
    failed, why = {each.file for each in group.recordings if each.grade == "failed"}, "It could not be analysed."
    changes = {
        name: [
            each.model_copy(update={"reason": why}) if each.file in failed else each for each in getattr(group, name)
        ]
        for name in ("recordings", "left_out")
    }
    return group.model_copy(update=changes | {"unused": []})


def group_reply(group: GroupResult, masks: Masks) -> dict[str, Any]:
    """The findings, and the leading contrasts as group.json has them."""
    fields = {"measure", "people", "difference", "interval_95", "effect_size", "p_holm", "lower_count"}
    doubted_count = sum(bool(each.doubts) for each in group.recordings)
    warnings = [*group.notes, *(f"Left out: {line}" for line in left_out_lines(group))]
    warnings += [f"{doubted_count} of the recordings are in doubt. `query` says why."] if doubted_count else []
    warnings += ["This signal is synthetic."] if group.synthetic else []
    return {
        "findings": list(map(masks.hide, group_findings(group)[:MAX_LIST_ITEMS])),
        "contrasts": [
            {"contrast": masks.hide(contrast_name(each)), **each.model_dump(include=fields)}
            for each in leading_contrasts(group)[:MAX_LIST_ITEMS]
        ],
        "sites": list(map(masks.hide, group.sites)),
        "measures": list(dict.fromkeys(each.measure for each in group.means))[:MAX_LIST_ITEMS],
        "grades": dict(group.grade_counts),
        "must_say": [*_facts(group.workflow), *map(masks.hide, warnings[:MAX_LIST_ITEMS])],
    }
