import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__

from inion import dsp
from inion.dsp import native, threads

X = np.random.default_rng(3).normal(500, 10, (7, 40_003))
JOBS = [
    lambda: dsp.welch(X, nperseg=50)[1],
    lambda: dsp.welch(X[0], nperseg=50)[1],
    lambda: dsp.welch(X[:, :3000], nperseg=1009, detrend="linear")[1],
    lambda: dsp.welch(X, nperseg=333, average="median")[1],
    lambda: np.dstack(dsp.band_powers(X, 250)[1:]),
    lambda: np.stack(dsp.segment_stats(X, range(0, 39_000, 250), 250, 5)),
    lambda: dsp.sosfiltfilt(dsp.butter_bandpass(4, 1, 50, 250), X),
    lambda: dsp.wavelet_power(X, X[:, :40] + 1j * X[:, 40:80], range(0, 40_003, 97)),
]
EXPECTED = [job().tobytes() for job in JOBS]


def python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("thread_count", [1, 2, 5])
def test_every_build_and_thread_count_gives_the_same_bits(build, thread_count, monkeypatch):
    monkeypatch.setattr(threads, "_SAMPLES_A_THREAD", 1000)
    monkeypatch.setattr(threads, "_SAMPLES_A_CALL", 30_000)
    monkeypatch.setattr(threads, "thread_limit", lambda: thread_count)
    assert [job().tobytes() == expected for job, expected in zip(JOBS, EXPECTED, strict=True)] == [True] * len(JOBS)


def test_every_system_and_compiler_gives_the_bits_of_the_first_release_on_linux(build):
    x = np.random.default_rng(4).integers(-(2**23), 2**23, (7, 20_000)) * 0.02235
    results = [dsp.welch(x, 250, nperseg=length, detrend="linear")[1] for length in (250, 320, 1000, 1009, 1024)]
    results += [dsp.band_powers(x, 250).power, np.stack(dsp.segment_stats(x, range(0, 19_000, 250), 250, 5))]
    assert hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest()[:16] == "e45088575cdd4b0e"


def test_the_widest_vectors_that_numpy_finds_are_chosen():
    if all(__cpu_features__.get(feature) for feature in ("AVX512F", "AVX512DQ", "AVX512VL")):
        expected = "avx512"
    elif __cpu_features__.get("AVX2"):
        expected = "avx2"
    else:
        expected = "portable"
    assert next(iter(native.BUILDS)) == expected, "On Windows, build with clang-cl: see docs/spectra.md."


def test_calls_from_many_threads_do_not_disturb_each_other():
    # More lengths than the plan cache holds, so that plans are dropped while others use them.
    jobs = JOBS * 3 + [lambda n=n: dsp.welch(X[0], nperseg=n)[1] for n in range(100, 200)]
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda job, expected: job().tobytes() == expected, jobs, [job().tobytes() for job in jobs]))


def test_the_environment_picks_the_build_and_the_threads_and_scipy_stays_unloaded():
    code = "import sys, inion; inion.welch([0] * 999); from inion.dsp import native, threads\n"
    code += "print(native.instruction_set(), threads.thread_limit(), 'scipy' in sys.modules)"
    assert python(code, INION_ISA="plain", INION_THREADS="3").stdout.split() == ["plain", "3", "False"]
    assert ", ".join(native.BUILDS) in python(code, INION_ISA="mmx").stderr
    assert "INION_THREADS is '0'" in python(code, INION_THREADS="0").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_the_c_tests_and_the_parser_fuzz_pass_under_sanitizers(tmp_path):
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or "cmake"
    flags = "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all"
    subprocess.run([cmake, "-S", Path(__file__).parents[2], "-B", tmp_path, f"-DCMAKE_C_FLAGS={flags}"], check=True)
    subprocess.run([cmake, "--build", tmp_path], check=True)
    done = subprocess.run([tmp_path / "check"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"passed: {name}" in done.stderr for name in native.BUILDS)
