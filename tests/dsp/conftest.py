import pytest

from inion.dsp import native


@pytest.fixture(params=list(native.BUILDS), scope="module")
def build(request):
    """Runs a test on each instruction set that this machine has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "instruction_set", lambda: request.param)
        yield request.param
