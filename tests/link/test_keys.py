import os

import pytest
from click.testing import CliRunner

from inion.cli import main
from inion.errors import InionError
from inion.link import keys

KEY = bytes(range(16))


def run(*arguments):
    return CliRunner().invoke(main, ["keys", *map(str, arguments)])


def test_a_key_moves_to_a_second_computer_and_replaces_nothing_unasked(tmp_path, monkeypatch):
    keys.save_key("Inion-A1", KEY)
    file = tmp_path / "a1.key"
    assert run("export", "inion-a1", file).exit_code == 0 and run("export", "Inion-A1", file).exit_code == 1
    monkeypatch.setenv("INION_HOME", str(tmp_path / "second"))
    keys.save_key("Inion-A1", bytes(16))
    assert "--overwrite" in run("import", file).output and keys.load_key("Inion-A1") == bytes(16)
    assert run("import", file, "--overwrite").exit_code == 0 and keys.load_key("INION-A1") == KEY
    assert run().output == "Inion-A1\n"


@pytest.mark.skipif(os.name != "posix", reason="needs Linux")
def test_only_its_user_can_read_a_key(tmp_path):
    keys.save_key("A", KEY)
    run("export", "A", tmp_path / "a.key")
    assert [path.stat().st_mode & 0o777 for path in (keys.key_path("A"), tmp_path / "a.key")] == [0o600] * 2
    keys.key_path("A").chmod(0o644)
    with pytest.raises(InionError, match="chmod 600"):
        keys.load_key("A")


def test_version_1_of_the_key_file_opens(pytestconfig):
    assert keys.read_key_file(pytestconfig.rootpath / "tests" / "fixtures" / "example-v1.key") == ("Example", KEY)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a headset's key"),
        (f'{{"inion_key_version": 1, "name": "../up", "key": "{KEY.hex()}"}}', "not a headset's key"),
        ('{"inion_key_version": 2}', "Update Inion"),
    ],
)
def test_a_foreign_or_newer_key_file_is_refused_without_being_quoted(tmp_path, text, words):
    (tmp_path / "a.key").write_text(text)
    done = run("import", tmp_path / "a.key")
    assert done.exit_code == 1 and words in done.output and KEY.hex() not in done.output


def test_a_stray_or_damaged_file_hides_no_other_key():
    keys.save_key("Lab-1", bytes(16))
    for name in ("._lab-1.key", "lab-2.key"):
        keys.key_path("Lab-1").with_name(name).write_bytes(b"\0\5\x16\7")
    assert keys.known_names() == ["Lab-1"]
