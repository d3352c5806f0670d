import csv
import errno
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
from functools import partial
from operator import call
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from distributed import LocalCluster

from inion import InionError, analyze
from inion.analysis.plan import Plan
from inion.cli import main
from inion.run import run
from inion.study import workers
from inion.study.discovery import find_recordings

CHANNELS = "CP5,CP6,PO3,PO4,O1,Oz,O2"
# Even with no dashboard, the scheduler serves its health page at the dashboard's address.
LOOPBACK = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


def write_recording(path, seed):
    """Eight seconds of synthetic NeuraDock text."""
    alpha = (5 + seed % 7) * np.sin(2 * np.pi * 10 * np.arange(2000) / 250)
    samples = alpha[:, None] + np.random.default_rng(seed).normal(0, 2, (2000, 7))
    rows = np.pad(samples, ((0, 0), (0, 1))).round(2).reshape(-1, 40).tolist()
    lines = [f"10:00:{i / 50:06.3f},{i % 256},{','.join(map(str, row))}\n" for i, row in enumerate(rows)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines), encoding="ascii")


def run_study(folder, out, *, jobs=1, scheduler=None, overwrite=False, progress=lambda stage: None, **options):
    plan = Plan.of(folder, "load", {"figures": False, "channels": CHANNELS} | options)
    return run(plan, out, jobs=None if scheduler else jobs, scheduler=scheduler, overwrite=overwrite, progress=progress)


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def command(*arguments):
    return CliRunner().invoke(
        main, ["analyze", "--workflow", "load", "--no-figures", "--channels", CHANNELS, *map(str, arguments)]
    )


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(["a.txt", "=1+1.TXT", "día 2/a.txt"]):
        write_recording(tmp_path / "study" / name, seed)
    (tmp_path / "study/notes.txt").write_text("Bring more gel.\n", encoding="ascii")
    return tmp_path / "study"


def test_the_command_gives_each_recording_its_results_and_a_bad_file_a_row(folder):
    done = command(folder, "--out", folder / "results", "--jobs", 1)
    assert done.exit_code == 0, done.output
    assert "3 analysed, 0 already done, 1 failed." in done.output
    rows = summary(folder / "results")
    assert [row["file"] for row in rows] == ["'=1+1.TXT", "a.txt", "día 2/a.txt", "notes.txt"]
    assert [(row["status"] == "failed", "notes.txt" in row["error"]) for row in rows[2:]] == [(0, 0), (1, 1)]
    alone = analyze(folder / "día 2/a.txt", "load", figures=False, channels=CHANNELS, out=folder.parent / "alone")
    assert float(rows[2]["median_alpha_power"]) == alone.headline()["median_alpha_power"]
    in_study = folder / "results/recordings/día 2/a.txt/results.json"
    assert in_study.read_bytes() == (folder.parent / "alone/results.json").read_bytes()


def test_a_second_run_does_only_what_is_missing_failed_or_changed(folder):
    out = folder / "results"

    def redone(**options):
        before = {path: path.stat().st_mtime_ns for path in out.rglob("results.json")}
        run_study(folder, out, **options)
        changed = [path for path in out.rglob("results.json") if before.get(path) != path.stat().st_mtime_ns]
        return sorted(path.parent.relative_to(out / "recordings").as_posix() for path in changed)

    assert len(redone()) == 3
    first = (out / "summary.csv").read_bytes()
    assert redone(window_s=4, exclude_trials="") == []
    assert (out / "summary.csv").read_bytes() == first
    (folder / "notes.txt").unlink()
    write_recording(folder / "a.txt", 9)
    write_recording(folder / "new.txt", 8)
    (out / "recordings/día 2/a.txt/report.md").unlink()
    assert redone() == ["a.txt", "día 2/a.txt", "new.txt"]
    (out / "recordings/a.txt/receipt.json").write_text("{", encoding="ascii")
    assert redone() == ["a.txt"]
    assert len(redone(overwrite=True)) == len(redone(profile="published", overwrite=True)) == 4


def test_a_summary_that_is_not_ours_is_kept(folder, tmp_path):
    (tmp_path / "summary.csv").write_text("mine", encoding="ascii")
    assert "--overwrite" in command(folder, "--out", tmp_path).output
    assert (tmp_path / "summary.csv").read_text(encoding="ascii") == "mine"
    assert command(folder, "--out", tmp_path, "--overwrite").exit_code == 0


def test_a_version_1_study_goes_on_and_a_newer_one_is_refused(folder, tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures/study_v1", tmp_path / "out")
    assert command(folder, "--out", out).exit_code == 0
    (out / "study.json").write_text(json.dumps({"study_version": 2}), encoding="ascii")
    assert "newer Inion" in command(folder, "--out", out, "--overwrite").output


def test_hidden_files_earlier_results_and_bids_tables_are_not_recordings(tmp_path):
    names = "s.edf ._s.edf .git/x.txt r/clean_eeg_data.npz old/study.json old/summary.csv s_events.tsv photo.jpg"
    for name in [*names.split(), "dataset_description.json"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_recordings(tmp_path, tmp_path / "out") == ["s.edf"]


def test_what_cannot_be_a_study_is_refused(folder, tmp_path):
    out, empty = tmp_path / "out", tmp_path / "empty"
    empty.mkdir()
    assert "holds no recording" in command(empty, "--out", out).output
    (empty / "sourcedata").mkdir()
    assert "no recording outside sourcedata" in command(empty, "--out", out).output
    assert "folder of their own" in command(folder, "--out", folder).output
    refused = command(folder, "--out", out, "--workflow", "compare")
    assert refused.exit_code == 2 and "not a folder" in refused.output
    assert command(folder / "a.txt", "--out", out, "--jobs", 2).exit_code == 2
    assert not out.exists()
    (empty / "a.edf").touch()
    failed = command(empty, "--out", out)
    assert failed.exit_code == 1 and "a.edf: the file is empty." in failed.output


def test_a_scheduler_that_does_not_answer_is_named(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InionError, match=address):
            run_study(folder, tmp_path / "out", scheduler=address)


def test_a_scheduler_that_dies_ends_the_work_with_a_message():
    code = f"from distributed import LocalCluster\nc = LocalCluster(n_workers=0, **{LOOPBACK})\n"
    code += "print(c.scheduler_address, flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as scheduler:
        address = scheduler.stdout.readline().strip()
        with pytest.raises(InionError, match="dropped the work"), workers.dask_cluster(address) as executor:
            waiting_for_a_worker = executor.submit(abs, -1)
            scheduler.kill()
            waiting_for_a_worker.result()


def test_without_dask_the_extra_is_named(folder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed.client", None)
    with pytest.raises(InionError, match=r"inion\[cluster\]"):
        run_study(folder, tmp_path / "out", scheduler="unused")


def test_an_item_that_kills_every_worker_fails_alone():
    items = [partial(abs, -1), partial(os._exit, 1), partial(abs, -2), partial(abs, -3)]
    outcomes = dict(workers.run_all(call, items, partial(workers.local_processes, 2), 2))
    assert "died each time" in str(outcomes.pop(items[1]))
    assert sorted(outcomes.values()) == [1, 2, 3]


def test_an_interrupted_study_leaves_no_worker_and_keeps_what_was_done(folder, tmp_path):
    def interrupt(stage):
        if stage.startswith("1 of"):
            raise KeyboardInterrupt

    before = set(multiprocessing.active_children())
    with pytest.raises(KeyboardInterrupt):
        run_study(folder, tmp_path / "out", jobs=2, progress=interrupt)
    assert set(multiprocessing.active_children()) <= before
    assert run_study(folder, tmp_path / "out")._reused_count >= 1


def test_80_recordings_give_the_same_bytes_locally_and_on_dask_though_a_worker_is_killed(tmp_path):
    for seed in range(80):
        write_recording(tmp_path / f"study/{seed:03}.txt", seed)
    killed = []

    def outputs(name, find_worker, **where):
        def kill_one(stage):
            if stage.startswith("30 of"):
                killed.append(psutil.Process(find_worker()))
                killed[-1].kill()

        rows = run_study(tmp_path / "study", tmp_path / name, progress=kill_one, **where).recordings
        assert [bool(row.report) for row in rows] == [True] * 80
        # Only the trace may hold times and paths.
        files = [path for path in (tmp_path / name).rglob("[!.]*.*") if path.is_file()]
        files = [path for path in files if path.name != "agent_trace.json"]
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    before = set(multiprocessing.active_children())
    local = outputs("local", lambda: (set(multiprocessing.active_children()) - before).pop().pid, jobs=2)
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path / "spill", **LOOPBACK) as cluster:
        remote = outputs("dask", lambda: cluster.workers[0].pid, scheduler=cluster.scheduler_address)
    assert len(killed) == 2
    assert len({row["median_alpha_power"] for row in summary(tmp_path / "local")}) == 80
    assert local.keys() == remote.keys()
    assert [name for name in local if local[name] != remote[name]] == []


def test_a_cluster_with_no_worker_says_that_it_is_waiting():
    said = []
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster, workers.dask_cluster(cluster.scheduler_address, said.append):
        assert said == [f"Waiting: the cluster at {cluster.scheduler_address} has no worker yet"]


def stored(out):
    return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


@pytest.mark.parametrize("changes", [["--sites", "O1,02"], ["--workflow", "psd"], ["--sites", "O1,02", "--overwrite"]])
def test_a_finished_study_is_not_traded_for_another_way_of_measuring_or_a_failed_run(folder, tmp_path, changes):
    command(folder, "--out", tmp_path / "out", "--jobs", 1)
    before = stored(tmp_path / "out")
    refused = command(folder, "--out", tmp_path / "out", "--jobs", 1, *changes)
    assert refused.exit_code == 1 and stored(tmp_path / "out") == before
    assert ("names 02" if "--overwrite" in changes else "--overwrite") in refused.output


def test_a_study_that_a_release_stored_is_not_traded_either(folder, tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures/study_v1_with_receipt", tmp_path / "out")
    assert "the workflow was psd" in command(folder, "--out", out, "--jobs", 1).output
    assert "--sites differs" in command(folder, "--out", out, "--jobs", 1, "--workflow", "psd").output
    assert command(folder, "--out", out, "--jobs", 1, "--workflow", "psd", "--sites", "O1").exit_code == 0


def test_a_first_run_that_fails_does_not_bind_the_next(folder, tmp_path):
    assert command(folder, "--out", tmp_path / "out", "--jobs", 1, "--sites", "02").exit_code == 1
    assert command(folder, "--out", tmp_path / "out", "--jobs", 1, "--sites", "O2").exit_code == 0


def test_a_full_disk_fails_the_study_and_gives_no_group_of_half_the_people(folder, tmp_path, monkeypatch):
    written = []

    def write_until_full(path, rows):
        written.append(path)
        if len(written) > 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(
        "inion.report.folder.write_rows", lambda path, rows: write_until_full(path, rows) or path.touch()
    )
    failed = command(folder, "--out", tmp_path / "out", "--jobs", 1)
    assert failed.exit_code == 1 and "No space left" in failed.output
    assert not (tmp_path / "out/group.json").exists()
