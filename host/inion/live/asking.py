"""The agent on the live page. It knows the last recording and the study, and runs nothing."""

import re
import threading
from pathlib import Path
from weakref import WeakKeyDictionary

from inion.agent.answer import answer_in, open_conversation
from inion.agent.conversation import Conversation
from inion.errors import InionError
from inion.live.contract import ApiAnswer
from inion.live.session import LiveSession
from inion.live.study.field_day import FieldDay

_OF_THE_STUDY = re.compile(
    r"(?i)\b(?:group|study|every(?:one|body)|any(?:one|body)|who|whose|people|participants?|subjects?|sub-\w+|so far)\b"
)
_GOES_ON = re.compile(r"(?i)\s*(?:and|what about|how about|same)\b")
# Each session's conversation, with what it is about: a folder of results, and the study's revision.
_conversations: WeakKeyDictionary[LiveSession, tuple[Path | None, int, Conversation]] = WeakKeyDictionary()
_lock = threading.Lock()


def _group_result(study: FieldDay) -> tuple[Path | None, dict[str, str]]:
    group = study.describe(None).group
    if group and group.state == "current":
        return study.group.folder, {}
    return None, {"not_ready": "There is no group result of the recordings as they are now. Press Group result."}


def _last_recording(session: LiveSession) -> tuple[Path | None, dict[str, str]]:
    path = session.control.last_path
    if path is None:
        return None, {"not_ready": "The last recording saved nothing."} if session.control.state().nothing_saved else {}
    try:
        return session.control.folder.report_folder(path), {"recording": path.name}
    except InionError as error:
        return None, {"not_ready": f"{path.name} has no report: {error}"}


def answer_on_the_page(question: str, session: LiveSession) -> ApiAnswer:
    study = session.control.folder if isinstance(session.control.folder, FieldDay) else None
    earlier = _conversations.get(session)
    stays_with_the_study = study and earlier and earlier[0] == study.group.folder and _GOES_ON.match(question)
    is_of_the_study = study and (stays_with_the_study or _OF_THE_STUDY.search(question))
    result, about = _group_result(study) if study and is_of_the_study else _last_recording(session)
    revision = study.revision if study else 0
    with _lock:
        if not earlier or earlier[:2] != (result, revision):
            folder = study.path if study and any(study.path.glob("sub-*.inion")) else None
            opened = open_conversation(folder, result=result)
            earlier = (
                result,
                revision,
                Conversation(opened.holdings, opened.readout, opened.plan_of_result, opens_files=False),
            )
            _conversations[session] = earlier
        return ApiAnswer.model_validate(vars(answer_in(earlier[2], question)) | about)
