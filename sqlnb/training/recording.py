"""The record that is stored with a model: its rows' times, and how it did on unseen rows."""

from sqlnb.evaluation.result import Evaluation
from sqlnb.models.record import Figures, TrainingRecord
from sqlnb.spans import written_time
from sqlnb.training.statistics import Counted

_TOP = 0.1  # of the rows
_DECIMALS = 6  # on which engines agree


def training_record(counted: Counted, unseen: Figures | None) -> TrainingRecord | None:
    time = counted.split.time
    times = [str(written_time(x, time.family.is_numeric)) for x in counted.split.ends if time]
    return TrainingRecord(counted.classes, times, unseen) if times or unseen else None


def figures_of(found: Evaluation, listed: object, rows: str) -> Figures | None:
    """From an evaluation with curves. A list is ranked by the class `listed`."""
    log_loss, auc = (found.probabilistic.get(name) for name in ("log_loss", "auc"))
    if log_loss is None:
        return None
    rates = []
    for label, curves in found.curves.items() if len(found.classes) == 2 else ():
        _, hits, misses = curves.points[-1]
        tops = [(p.hits, p.hits + p.misses) for p in curves.points]
        if label != listed:  # the other's list, from its end
            tops = [(misses - (n - h), hits + misses - n) for h, n in [*tops[-2::-1], (0, 0)]]
        top, size = min(tops, key=lambda each: abs(each[1] - _TOP * (hits + misses)))
        rates = [top / size, tops[-1][0] / tops[-1][1]]
    rounded = [x and round(x, _DECIMALS) for x in (auc, *rates)]
    return Figures(rows, round(log_loss, _DECIMALS), *rounded)
