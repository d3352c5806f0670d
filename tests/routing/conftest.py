import pytest
from tests.routing.rig import Chair, records

from inion.routing.fitting import virtual_calibration
from inion.routing.machine import Draws, SeededDraws


@pytest.fixture(autouse=True)
def seeded_challenges(monkeypatch):
    """A test must not fail once in 200 runs, as it would with challenges that are really random."""
    seeded = SeededDraws("test")
    monkeypatch.setattr(Draws, "seed", lambda _: seeded.seed())


@pytest.fixture(scope="session")
def calibration_file(tmp_path_factory):
    """The virtual wearer's, for closed eyes alone."""
    path = tmp_path_factory.mktemp("calibration") / "calibration.json"
    virtual_calibration().model_copy(update={"codes": None}).save(path)
    return path


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


@pytest.fixture
def logged(log):
    return lambda having="decision": records(log, having)


@pytest.fixture
def seat(log):
    """Gives a Chair whose wearer has these answers, with its gate."""
    chairs = []

    def make(answers="yes", *arguments, origin="virtual", size=50, **options):
        chairs.append(Chair(answers, origin, size))
        chairs[-1].seat(log, *arguments, **options)
        return chairs[-1]

    yield make
    for chair in chairs:
        chair.gate.close()
