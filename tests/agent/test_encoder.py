import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner

import inion
from inion.agent import encoder
from inion.cli import main
from inion.home import home


def test_the_fetched_encoder_finds_a_topic_that_shares_no_word_with_its_cases(monkeypatch):
    question = "did my guest seem sorrowful or jubilant"
    assert inion.ask(question).sources != ["emotion"]
    monkeypatch.setenv("INION_HOME", str(Path(__file__).parents[2] / ".tools" / "encoder-home"))
    assert CliRunner().invoke(main, ["ask", "--fetch-encoder"], catch_exceptions=False).exit_code == 0
    assert inion.ask(question).sources == ["emotion"]
    assert inion.ask("what is the capital of France").sources == []


@pytest.mark.parametrize(("content", "said"), [(b"{}", "expected SHA-256"), (None, "404")])
def test_a_download_that_is_not_the_pinned_file_is_not_kept(content, said, tmp_path, monkeypatch):
    if content:
        path = tmp_path / "Xenova/all-MiniLM-L6-v2/resolve/main/tokenizer.json"
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as hub:
        threading.Thread(target=hub.handle_request, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        outcome = CliRunner().invoke(main, ["ask", "--fetch-encoder"])
    assert outcome.exit_code == 1 and said in outcome.stderr
    assert list(home().iterdir()) == [] and encoder.fetched() is None
