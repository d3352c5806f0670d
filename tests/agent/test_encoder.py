from pathlib import Path

import huggingface_hub
import pytest

import inion
from inion.agent import encoder
from inion.home import home


def test_the_fetched_encoder_matches_meanings_across_languages(monkeypatch):
    monkeypatch.setenv("INION_HOME", str(Path(__file__).parents[2] / ".tools" / "encoder-home"))
    try:
        encoder.fetch()
    except inion.InionError as error:
        if error.reason != "network":
            raise
        pytest.skip("the encoder needs the model hub")
    english, german, other = encoder.fetched().encode(["The dog is asleep.", "Der Hund schläft.", "Taxes rose again."])
    assert english @ german > 0.9 and english @ other < 0.3
    # No case is in Swedish.
    assert inion.ask("Kan den avslöja om någon ljuger?").sources == ["deception"]


def test_a_wrong_download_is_not_kept(monkeypatch):
    def download(repository, name, local_dir, **options):
        local_dir.mkdir(parents=True, exist_ok=True)
        (local_dir / name).write_bytes(b"other")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(inion.InionError, match="SHA-256"):
        encoder.fetch()
    assert encoder.fetched() is None and not list(home().rglob("*.model"))


def test_a_damaged_encoder_is_named():
    (home() / "encoder").mkdir(parents=True)
    for name in encoder.FILES:
        (home() / "encoder" / name).write_bytes(b"damaged")
    with pytest.raises(inion.InionError, match="fetch-encoder"):
        inion.ask("which channels?")
