"""The first step: a draft of the model, on a sound source."""

from collections.abc import Sequence
from dataclasses import replace

from sqlnb.counting.rows import steady_source
from sqlnb.drivers import Workspace
from sqlnb.sources.matching import check_weights
from sqlnb.sources.times import check_times
from sqlnb.syntax import Column
from sqlnb.training import keys
from sqlnb.training.columns import Draft
from sqlnb.training.request import Training


def read_source(training: Training, workspace: Workspace, more: Sequence[Column] = ()) -> Draft:
    """If the source is copied, the copy has the columns in use, and `more`."""
    training.progress("Reading the source", 0, 1)
    runner, draft = training.runner, training.draft()
    spec, source = draft.spec, draft.source
    if draft.derives and not training.is_trial:
        # Screening and deriving must see the same rows, and a view may give others each time.
        source = replace(source, rereadable=False)
    kept = [*draft.columns, *keys.suspects(draft), *more]
    source = steady_source(source, spec, workspace.save, kept)
    if spec.weight:
        check_weights(runner, source, source.column(spec.weight), spec.target)
    draft = replace(draft, source=source, related=training.related)
    if spec.time is not None:
        time = source.column(spec.time)
        draft = replace(draft, times=check_times(runner, source, time, training.options.timezone))
    return draft
