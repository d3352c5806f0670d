from matplotlib.figure import Figure

from inion.figures.style import BLUE, GREY, ORANGE, REJECTED, add_legend, new_figure, shade
from inion.workflows.cvep.result import CvepResult


def accuracy_figure(result: CvepResult) -> Figure:
    cvep = result.cvep
    figure, (axes,) = new_figure(3.0)
    axes.plot(cvep.after_s, [100 * share for share in cvep.accuracy_after], "o-", color=BLUE, clip_on=False)
    axes.axhline(100 * cvep.chance, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1.03 * cvep.trial_s), ylim=(0, 100), xlabel="Flashing (s)", ylabel="Picked rightly (%)")
    return figure


def trials_figure(result: CvepResult) -> Figure:
    figure, (axes,) = new_figure(3.2)
    axes.set(xlim=(0, len(result.trials) + 1), xlabel="Trial", ylabel="Evidence (log-likelihood ratio)")
    shade(axes, [(at + 0.5, at + 1.5) for at, trial in enumerate(result.trials) if not trial.valid], REJECTED)
    numbers, own, best_other = [], [], []
    for number, trial in enumerate(result.trials, 1):
        if trial.scores:
            numbers.append(number)
            own.append(trial.scores[trial.condition])
            best_other.append(max(score for name, score in trial.scores.items() if name != trial.condition))
    axes.plot(numbers, own, "o", color=BLUE, markersize=4, label="Looked at")
    axes.plot(numbers, best_other, "s", color=ORANGE, markersize=4, fillstyle="none", label="Best other")
    return add_legend(figure)
