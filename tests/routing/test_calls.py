import json
import os
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inion.errors import InionError
from inion.routing.calls import FrozenArguments, ProtectedPaths, printable

TEXT = st.text(st.characters(), max_size=12)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=4
)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("report\u202etxt.exe", r"report\u202etxt.exe"),
        ("a\u200bb\u00a0c\u2028", r"a\u200bb\xa0c\u2028"),
        ("ok\U000e0041\ufe0f\u3164", r"ok\U000e0041\ufe0f\u3164"),
        ("\x1b[2K\r", r"\x1b[2K\r"),
        ("e" + "\u0301" * 5, "e" + "\u0301" * 3 + r"\u0301" * 2),
        ("Grüße, 你好, שלום", "Grüße, 你好, שלום"),
    ],
)
def test_characters_that_hide_cover_or_reorder_text_are_made_visible(text, shown):
    assert printable(text) == shown


@given(st.dictionaries(TEXT, VALUES, max_size=3))
def test_each_argument_is_one_line_of_visible_characters(arguments):
    lines = FrozenArguments.of(arguments).lines
    assert len(lines) == len(arguments) == len("\n".join(lines).splitlines())
    assert not [each for each in "".join(lines) if unicodedata.category(each)[0] in "CZ" and each != " "]


@given(TEXT, TEXT)
def test_calls_that_differ_are_never_shown_alike(first, second):
    one, other = (FrozenArguments.of({"text": text}) for text in (first, second))
    assert (one.lines == other.lines) == (json.loads(one.text) == json.loads(other.text))


def test_a_value_or_a_name_cannot_pass_for_another_argument():
    lines = FrozenArguments.of({"text": 'hi"\npath: "a', 'path: "a" text': r"\u202e"}).lines
    assert lines == [r'text: "hi\"\npath: \"a"', r'"path: \"a\" text": "\\u202e"']


@pytest.mark.parametrize("value", [float("nan"), b"bytes", {1, 2}])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(InionError, match="JSON"):
        FrozenArguments.of({"text": value})


@pytest.mark.parametrize(
    ("value", "is_named"),
    [
        ("tools.toml", True),
        ("../work/./TOOLS.TOML", True),
        ("file://{root}/work/tools%2Etoml", True),
        ("gate-log-7.jsonl", True),
        ("cat {root}/settings/gate-log.key", True),
        ("../settings", True),
        ("{root}/work/../settings/keys/new.key", True),
        ("shortcut/gate-log.key", os.name == "posix"),
        ("alias", os.name == "posix"),
        ("notes.txt", False),
        ("mytools.toml", False),
        ("{root}/settings-of-mine/a.txt", False),
        ("{root}/work", False),
    ],
)
def test_a_call_names_the_gates_files_by_any_spelling_or_link(tmp_path, value, is_named):
    work, settings = tmp_path / "work", tmp_path / "settings"
    work.mkdir()
    if os.name == "posix":
        (work / "shortcut").symlink_to(settings)
        (work / "alias").symlink_to(work / "tools.toml")
    protected = ProtectedPaths([work / "tools.toml", work / "gate-log.jsonl"], settings, [work])
    text = value.format(root=tmp_path)
    assert protected.are_named({"edits": [{"path": text}]}) == protected.are_named({text: 1}) == is_named


def test_a_tool_that_runs_in_the_settings_folder_can_be_given_words_but_not_its_files(tmp_path):
    (tmp_path / "gate-log.key").touch()
    protected = ProtectedPaths([tmp_path / "tools.toml"], tmp_path, [tmp_path])
    assert [protected.are_named({"a": text}) for text in ("milk", "", "gate-log.key", "keys/new")] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("tool", "arguments", "is_enclosed"),
    [
        ("move_file", {"source": "{root}/work", "destination": "{root}/gone"}, True),
        ("copy", {"source": "{root}/other", "destination": "file://{root}/config/"}, True),
        ("delete", {"paths": ["a.txt", "."]}, True),
        ("delete", {"path": "../other/.."}, True),
        ("zip", {"folder": "/"}, True),
        ("delete_list", {"path": "{root}/work"}, True),
        ("git_add", {"repo_path": "{root}/work", "files": ["."]}, True),
        ("delete", {"workingDirectory": "{root}", "path": "config"}, True),
        ("delete", {"cwd": "nowhere", "path": "."}, True),
        ("delete", {"path": "up"}, os.name == "posix"),
        ("list_directory", {"path": "{root}/work"}, False),
        ("write_file", {"path": "{root}/work/a.txt", "content": " "}, False),
        ("move_file", {"source": "{root}/other", "destination": "{root}/work/other"}, False),
        ("git_commit", {"repo_path": "{root}/work", "message": "Mend it"}, False),
        ("git_add", {"repo_path": "{root}/other", "files": ["."]}, False),
    ],
)
def test_a_folder_that_holds_the_gates_files_can_be_worked_in_but_not_worked_on(tmp_path, tool, arguments, is_enclosed):
    for name in ("work", "config", "other"):
        (tmp_path / name).mkdir()
    if os.name == "posix":
        (tmp_path / "work/up").symlink_to(tmp_path)
    protected = ProtectedPaths([tmp_path / "work/tools.toml"], tmp_path / "config/inion", [tmp_path / "work"])
    arguments = json.loads(json.dumps(arguments).replace("{root}", tmp_path.as_posix()))
    assert protected.are_enclosed(tool, arguments) == is_enclosed and not protected.are_named(arguments)
