"""A study as a design: cells, factors, groups and grand averages. Expected values are SciPy's and MNE's."""

import json
import shutil
from dataclasses import replace

import mne
import numpy as np
import pytest
from benchmarks.group_coverage import shares
from distributed import LocalCluster
from scipy import stats
from tests.signals import headset, steady_uv
from tests.study.test_study import LOOPBACK

import inion
from inion.formats.registry import write
from inion.measures.statistics import holm
from inion.recording.model import Marker
from inion.study.group import GroupContrast, GroupResult
from inion.study.wording import contrast_finding
from inion.workflows.erp.wording import describe_group

PEOPLE = [f"sub-{number:02}" for number in range(1, 8)]
# In log10 power, how b differs from a after the treatment. Before it, the difference is the opposite.
EFFECTS = dict(zip(PEOPLE, [-0.2, -0.3, -0.25, -0.5, -0.6, -0.45, -0.7], strict=True))
TABLE = "participant_id\tarm\tscore\n" + "".join(
    f"{person}\t{'control' if at < 3 else 'active'}\t{at * at if at != 1 else 'n/a'}\n"
    for at, person in enumerate(PEOPLE)
)


def blocks(effect, seed):
    """The second block is the first again, scaled, so that the difference in power is exact."""
    data_uv = 0.5 * steady_uv(10, seed)
    return headset(
        np.hstack([data_uv, 10 ** (effect / 2) * data_uv]), markers=(Marker(0, "a", 10), Marker(10, "b", 10))
    )


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    for seed, (person, effect) in enumerate(EFFECTS.items()):
        write(blocks(-effect, seed), folder / f"{person}_ses-pre.npz")
        write(blocks(effect, 10 + seed), folder / f"{person}_ses-post.npz")
    (folder / "participants.tsv").write_text(TABLE, "utf-8")
    return folder


def alpha(group, **wanted):
    found = [each for each in group.contrasts if each.measure == "log_alpha_power"]
    return [each for each in found if all(getattr(each, name) == value for name, value in wanted.items())]


def evoked(seed, size_uv=8.0, count=44):
    data_uv = 0.5 * steady_uv(count + 3, seed)
    for at in range(1, count, 2):
        data_uv[4:, (2 + at) * 250 + 75 : (2 + at) * 250 + 125] += size_uv * np.hanning(50)
    return headset(data_uv, markers=tuple(Marker(2 + at, ["plain", "odd"][at % 2]) for at in range(count)))


@pytest.fixture(scope="module")
def oddball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oddball")
    for seed, person in enumerate(PEOPLE):
        write(evoked(seed), folder / f"{person}.npz")
    (folder / "participants.tsv").write_text(TABLE, "utf-8")
    return folder


def test_sessions_with_opposite_effects_are_not_averaged_unless_that_is_asked(trial):
    group, mean = inion.analyze(trial, "conditions"), np.mean(list(EFFECTS.values()))
    found = {each.at["session"]: each.difference for each in alpha(group)}
    assert found == pytest.approx({"post": mean, "pre": -mean}, abs=0.003) and "--within session" in group.notes[0]
    (pooled,) = alpha(inion.analyze(trial, "conditions", pool="session"))
    assert pooled.difference == pytest.approx(0, abs=0.003)


def test_crossed_factors_groups_and_a_score_give_scipys_contrasts(trial):
    group = inion.analyze(trial, "conditions", within="session", between=["Arm", "score"])
    (both,) = alpha(group, factor="condition × session")
    assert (both.kind, both.of, both.condition, both.baseline) == ("interaction", "b − a", "post", "pre")
    assert both.by_person == pytest.approx({person: 2 * effect for person, effect in EFFECTS.items()}, abs=0.005)
    assert both.interval_95 == pytest.approx(stats.ttest_1samp(list(both.by_person.values()), 0).confidence_interval())
    for contrast in alpha(group, condition="active", baseline="control"):
        values = list(contrast.by_person.values())
        welch = stats.ttest_ind(values[3:], values[:3], equal_var=False)
        assert (*contrast.interval_95, contrast.p_value) == pytest.approx(
            (*welch.confidence_interval(), welch.pvalue), abs=1e-6
        )
    assert [each.kind for each in alpha(group, condition="active")] == ["interaction", "interaction", "between"]
    (correlation,) = alpha(group, kind="correlation", of="post − pre")
    pearson = stats.pearsonr(list(correlation.scores.values()), list(correlation.by_person.values()))
    assert (correlation.people, correlation.difference) == (6, pytest.approx(pearson.statistic))
    assert "sub-02" in [each.person for each in group.left_out if "no score" in each.reason]
    p_values = [each.p_value for each in group.contrasts if each.p_value is not None]
    assert min(each.p_holm for each in group.contrasts if each.p_holm) == pytest.approx(min(p_values) * len(p_values))
    assert "Holm" in group.methods and "intervals are not corrected" in group.methods


def test_holms_correction_is_that_of_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_change_of_design_analyses_nothing_again_and_exclusions_are_in_methods(trial, tmp_path):
    inion.analyze(trial, "conditions", out=tmp_path, figures=False)
    design = {"within": "session", "baseline": "session=POST", "between": "arm", "exclude_people": "03,7"}
    group = inion.analyze(trial, "conditions", **design, out=tmp_path, figures=False)
    assert group._reused_count == 14 and "excluded sub-03 and sub-07" in group.methods
    assert [(each.condition, each.people) for each in alpha(group, factor="session")] == [("pre", 5)]
    assert inion.analyze(tmp_path / "analysis.toml").contrasts == group.contrasts


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({"between": "age"}, "no such column. It has arm, score and session"),
        ({"between": "session"}, "use --within"),
        ({"within": "arm"}, "use --between"),
        ({"within": "hand"}, "no such column"),
        ({"within": "session", "baseline": "session=before"}, "They are post and pre"),
        ({"exclude_people": "9"}, "who is not in the study"),
        ({"condition": "x=a,bb"}, "Nothing matches 'bb'. The names that exist are 'a', 'b'"),
    ],
)
def test_a_design_that_matches_nothing_is_refused(trial, design, words):
    with pytest.raises(inion.InionError, match=words):
        inion.analyze(trial, "conditions", **design)


def test_a_name_need_only_match_in_some_file(trial, tmp_path):
    folder = shutil.copytree(trial, tmp_path / "in")
    write(replace(blocks(0, 99), markers=(Marker(0, "a", 10), Marker(10, "bee", 10))), folder / "sub-08_ses-pre.npz")
    assert "sub-08" in alpha(inion.analyze(folder, "conditions", condition=["a", "b=b,bee"]))[1].by_person


def test_the_mean_is_of_those_who_have_both_conditions_and_each_is_named_on_the_page(tmp_path):
    for seed in range(3):
        write(blocks(-0.2, seed), tmp_path / f"in/subject{seed}/rec.npz")
    write(
        replace(blocks(0, 5), data_uv=2.5 * blocks(0, 5).data_uv, markers=(Marker(0, "b", 20),)),
        tmp_path / "in/subject9/rec.npz",
    )
    (tmp_path / "in/subject1/rec.edits.toml").write_text('reject = "3-4"', "utf-8")
    group = inion.analyze(tmp_path / "in", "conditions", baseline="a", out=tmp_path / "out")
    first, second = (each.mean for each in group.means if each.measure == "log_alpha_power")
    assert second - first == pytest.approx(-0.2, abs=0.03)
    pairs, named = group.plot().axes
    assert np.diff(pairs.lines[-1].get_ydata()) == pytest.approx(second - first)
    assert {label.get_text() for label in named.get_yticklabels()} == {"Mean", "subject0", "subject1", "subject2"}
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert f"subject0</a></td><td>{alpha(group)[0].by_person['subject0']:+.3f}" in page and "3-4 s of the file" in page
    assert (
        len(group.to_dataframe()) == len(group.contrasts)
        and len(group.to_dataframe("people").query("person == 'subject0'")) >= 10
    )


@pytest.mark.parametrize(
    ("edit", "files", "is_refused"),
    [
        ('reference = "average"', ["sub-01_ses-pre", "sub-01_ses-post"], True),
        ('filter = "2-30"', ["sub-02_ses-pre"], True),
        ('band = "alpha=7-12"', ["sub-01_ses-pre"], True),
        ('band = "alpha=7-12"', ["sub-01_ses-pre", "sub-01_ses-post"], False),
    ],
)
def test_edits_that_would_pass_for_an_effect_are_refused(trial, tmp_path, edit, files, is_refused):
    folder = shutil.copytree(trial, tmp_path / "in")
    for name in files:
        (folder / f"{name}.edits.toml").write_text(edit, "utf-8")
    if is_refused:
        with pytest.raises(inion.InionError, match=f"differ in their {edit.split()[0]}"):
            inion.analyze(folder, "conditions")
    else:
        assert [
            each.file[:-4] for each in inion.analyze(folder, "conditions").recordings if "7-12" in each.edits
        ] == sorted(files)


@pytest.mark.parametrize("workflow", ["psd", "conditions"])
def test_the_same_recording_under_two_names_or_in_two_formats_counts_once(tmp_path, workflow):
    for seed in range(3):
        write(blocks(-0.2, seed), tmp_path / f"sub-{seed}_run-1.npz")
    write(blocks(-0.2, 0), tmp_path / "sub-0_run-1.edf")
    write(blocks(-0.2, 1), tmp_path / "sub-2_run-2.npz")
    write(blocks(-0.2, 1), tmp_path / "sub-3_run-1.bdf")
    group = inion.analyze(tmp_path, workflow)
    assert [each.file for each in group.recordings] == ["sub-0_run-1.edf", "sub-1_run-1.npz", "sub-2_run-1.npz"]
    assert sum("counts once" in each.reason for each in group.left_out) == 3 and len(group.notes) == 2


@pytest.mark.parametrize("name", ["people_cp1252_a", "people_utf16_a", "people_tab_txt"])
def test_a_table_of_people_as_windows_saves_it(recordings, name):
    (contrast,) = alpha(inion.analyze(recordings.parent / "inputs/open" / name, "conditions"))
    assert (contrast.people, abs(contrast.difference)) == (2, pytest.approx(1.12, abs=0.1))


@pytest.mark.parametrize("kind", ["cp1252", "utf-16", "xlsx"])
def test_a_table_of_files_in_another_encoding_or_a_workbook(tmp_path, kind):
    from openpyxl import Workbook

    rows = [("File", "Person", "Session", "Hand")]
    for seed, (person, session) in enumerate((person, session) for person in ("Jörg", "Jürg") for session in (2, 10)):
        write(blocks(-0.1 * session, seed), tmp_path / f"{seed}.npz")
        rows.append((f"{seed}.npz", person, session, "left" if session == 2 else "right"))
    if kind == "xlsx":
        book = Workbook()
        for row in [("Our study",), (), *rows]:
            book.active.append(row)
        book.save(tmp_path / "who.xlsx")
    else:
        (tmp_path / "who.txt").write_bytes("".join("\t".join(map(str, row)) + "\r\n" for row in rows).encode(kind))
    (both,) = alpha(inion.analyze(tmp_path, "conditions", within="session"), kind="interaction")
    assert (both.condition, both.by_person) == ("10", pytest.approx({"Jörg": -0.8, "Jürg": -0.8}, abs=0.01))


def test_runs_are_pooled_before_they_are_graded_and_a_lost_run_costs_only_itself(tmp_path):
    for person in range(2):
        for run in range(3):
            write(evoked(10 * person + run, count=6), tmp_path / f"sub-{person}_run-{run}.npz")
    write(replace(evoked(50, count=6), data_uv=np.zeros((7, 2250))), tmp_path / "sub-0_run-3.npz")
    (tmp_path / "sub-1_run-3.npz").write_bytes(b"damaged")
    assert inion.analyze(tmp_path / "sub-0_run-0.npz", "erp").quality.grade == "unusable"
    group = inion.analyze(tmp_path, "erp")
    assert group.people == ["sub-0", "sub-1"] and group.erp.conditions["odd"].trial_count == 18
    assert [each.file for each in group.left_out] == ["sub-1_run-3.npz"]
    assert not describe_group(group.erp).tests, "Methods must not claim a test that two people are too few for"


def test_a_synthetic_recording_stays_out_of_a_real_group(tmp_path):
    for seed in range(3):
        write(replace(blocks(-0.2, seed), synthetic=seed == 0), tmp_path / f"sub-{seed}.npz")
    assert inion.analyze(tmp_path, "conditions").people == ["sub-1", "sub-2"]


def test_a_groups_evoked_response_is_found_where_it_was_put_and_read_back(oddball, tmp_path):
    group = inion.analyze(oddball, "erp", between="arm", out=tmp_path, figures=False)
    within, *between = group.erp.differences
    assert "seeded flips" in describe_group(group.erp).tests[0]
    assert (within.condition, within.people, within.significant) == ("odd", 7, True)
    assert {span.channel for span in within.significant_spans if span.start_s < 0.4 < span.end_s} == {"O1", "Oz", "O2"}
    assert not any(each.significant for each in between) and len(between) == 2
    peak = next(
        each for each in group.erp.peaks if (each.wave, each.channel) == ("odd − plain", "Oz") and "300" in each.measure
    )
    assert peak.latency_s == pytest.approx(0.4, abs=0.015)
    assert GroupResult.model_validate_json((tmp_path / "group.json").read_bytes()).erp == group.erp
    assert "Of 308 trials" in group.methods


def test_an_average_reference_gives_each_site_and_no_mean_of_zero(oddball):
    group = inion.analyze(oddball, "erp", reference="average", amplitude_window="0.35-0.45")
    assert [each.sites for each in group.contrasts] == [[site] for site in group.sites]
    assert min(abs(each.difference) for each in group.contrasts) > 1
    (named,) = inion.analyze(oddball, "erp", reference="average", amplitude_window="0.35-0.45", sites="O1,O2").contrasts
    assert named.sites == ["O1", "O2"] and named.difference > 2


def test_erp_follows_the_tables_condition(tmp_path):
    rows = ["file,person,condition"]
    for seed in range(6):
        recording = evoked(seed, size_uv=8.0 * (seed % 2))
        write(replace(recording, markers=recording.markers[1::2]), tmp_path / f"{seed}.npz")
        rows.append(f"{seed}.npz,p{seed // 2},{['control', 'drug'][seed % 2]}")
    (tmp_path / "table.csv").write_text("\n".join(rows), "utf-8")
    (contrast,) = inion.analyze(tmp_path, "erp", sites="Oz", amplitude_window="0.35-0.45").contrasts
    assert (contrast.condition, contrast.baseline, contrast.people) == (
        "drug",
        "control",
        3,
    ) and contrast.difference > 3
    pooled = inion.analyze({"control": tmp_path / "0.npz", "drug": tmp_path / "1.npz"}, "erp")
    assert list(pooled.erp.conditions) == ["control", "drug"]


def test_a_design_runs_to_the_same_bytes_on_one_process_on_several_and_on_dask(oddball, tmp_path):
    def outputs(name, **where):
        inion.analyze(oddball, "erp", between="arm", figures=False, out=tmp_path / name, **where)
        files = [path for path in (tmp_path / name).rglob("*.*") if path.is_file() and path.name != "agent_trace.json"]
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    with LocalCluster(n_workers=1, threads_per_worker=2, local_directory=tmp_path / "spill", **LOOPBACK) as cluster:
        assert outputs("one") == outputs("two", jobs=2) == outputs("dask", scheduler=cluster.scheduler_address)


def test_null_studies_keep_their_promises_in_a_short_run_of_the_benchmark():
    for name, share in shares(30).items():
        assert share >= 0.85 if name.startswith("covered") else share <= 0.2, name


def test_alphas_fall_with_movement_is_the_references(recordings):
    group = inion.analyze(recordings / "motor", "tfr", within="task", sites="C3,C4", condition=["left", "right"])
    means = {each.condition: each.mean for each in group.means if each.measure == "alpha_change_db"}
    (tasks,) = [each for each in group.contrasts if (each.measure, each.factor) == ("alpha_change_db", "task")]
    assert (means["executed"], means["imagined"], tasks.difference) == pytest.approx((-1.40, -0.76, 0.65), abs=0.25)


def test_the_grand_difference_wave_is_mnes_on_the_same_trials(recordings):
    group = inion.analyze(recordings / "motor", "erp", site_contrast="O1-O2", condition=["left", "right"], pool="task")
    waves_uv = []
    for _, trials in group.to_dataframe("trials").query("valid").groupby("person"):
        epochs_uv = {"left": [], "right": []}
        for file, own in trials.groupby("file"):
            raw = mne.io.read_raw_edf(recordings / "motor" / file, include=["O1", "O2"], preload=True, verbose="error")
            raw.filter(1, 20, verbose="error")
            events = np.array([[round(onset_s * 160), 0, 1] for onset_s in own["onset_s"]])
            data_uv = 1e6 * mne.Epochs(raw, events, 1, -0.1, 0.8, verbose="error").get_data(verbose="error")
            for condition, (first_uv, second_uv) in zip(own["condition"], data_uv, strict=True):
                epochs_uv[condition].append(first_uv - second_uv)
        waves_uv.append(np.mean(epochs_uv["right"], axis=0) - np.mean(epochs_uv["left"], axis=0))
    (difference,) = group.erp.differences
    assert difference.people == len(waves_uv) == 18
    np.testing.assert_allclose(difference.mean_uv["O1-O2"], np.mean(waves_uv, axis=0), atol=0.1)


def test_good_and_poor_counters_differ_as_in_the_reference_and_a_planted_correlation_is_found(recordings, tmp_path):
    folder = shutil.copytree(recordings / "arithmetic", tmp_path / "in", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    shutil.copyfile(recordings / "tables/arithmetic_participants.tsv", folder / "participants.tsv")
    options = {"sites": "O1,O2", "out": tmp_path / "out", "figures": False}
    group = inion.analyze(folder, "conditions", between=["counter", "subtractions"], **options)
    (groups,) = alpha(group, kind="interaction")
    assert (groups.condition, groups.difference) == ("poor", pytest.approx(-0.091, abs=0.05))
    (found,) = alpha(group, kind="correlation", of="arithmetic − rest")
    pairs = list(found.scores.values()), list(found.by_person.values())
    assert (found.correlation, found.rank_correlation) == pytest.approx(
        (stats.pearsonr(*pairs)[0], stats.spearmanr(*pairs)[0])
    )
    noise = np.random.default_rng(0).normal(0, 0.3, 27)
    planted = [
        f"{person}\t{value + each}" for (person, value), each in zip(found.by_person.items(), noise, strict=True)
    ]
    (folder / "participants.tsv").write_text("\n".join(["participant_id\tplanted", *planted]), "utf-8")
    (found,) = alpha(
        inion.analyze(folder, "conditions", between="planted", **options), kind="correlation", of="arithmetic − rest"
    )
    assert found.interval_95[0] > 0.3 and found.p_holm < 0.05


def test_validity_is_crossed_with_side_and_single_trials_have_response_times(recordings, tmp_path):
    group = inion.analyze(
        recordings / "cueing",
        "erp",
        within="side",
        sites="TP9,TP10",
        amplitude_window="0.3-0.5",
        out=tmp_path,
        figures=False,
    )
    assert [(each.kind, each.factor, each.condition) for each in group.contrasts] == [
        ("within", "condition", "valid"),
        ("within", "side", "right"),
        ("interaction", "condition × side", "right"),
    ]
    heading, first = (line.split(",") for line in (tmp_path / "trials.csv").read_text("utf-8").splitlines()[:2])
    assert {"person", "amplitude_uv_300_500ms", "response_time", "side", "reason"} <= set(heading) and len(
        first
    ) == len(heading)
    assert json.loads((tmp_path / "group.json").read_bytes())["erp"]["sites"] == ["TP9", "TP10"]


@pytest.mark.parametrize(("p_holm", "words"), [(0.01, "is higher in b"), (0.29, "may be higher in b")])
def test_a_finding_is_no_surer_than_its_corrected_p_value(p_holm, words):
    values = {"measure": "iaf_hz", "difference": 1.0, "interval_95": (0.1, 1.9), "effect_size": 1.0, "lower_count": 0}
    contrast = GroupContrast(condition="b", baseline="a", people=4, by_person={}, p_holm=p_holm, **values)
    assert words in contrast_finding(contrast)


def test_a_factor_with_one_level_is_refused_by_that_level(trial):
    with pytest.raises(inion.InionError, match="The only session is pre, so leave out --within session"):
        inion.analyze(sorted(trial.glob("*ses-pre.npz")), "psd", within="session")
