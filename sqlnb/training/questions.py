"""A question resolved for training: its rows, the options that it implies, and its notes.

The steps of training see only a `Training`, and never ask where its rows came from.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from sqlnb.derived.times import UTC, as_number
from sqlnb.drivers import Runner
from sqlnb.errors import GateError, SqlnbError, as_list, is_among
from sqlnb.features import Value
from sqlnb.models import StoredModel
from sqlnb.models.question import AS_OF, QuestionTerms, StoredQuestion
from sqlnb.questions.question import Question, require_same_label
from sqlnb.questions.resolved import ResolvedQuestion
from sqlnb.sources import Csv, resolve
from sqlnb.sources.identity import is_same_table
from sqlnb.sources.references import name_of
from sqlnb.sources.related import Related
from sqlnb.sources.select import is_select
from sqlnb.sources.times import check_times
from sqlnb.spans import Span, written_time
from sqlnb.syntax import Family, Source
from sqlnb.syntax.trees import select
from sqlnb.training.checks import checked_options
from sqlnb.training.columns import NOT_FIXED, THE_END
from sqlnb.training.keys import with_key_roles
from sqlnb.training.options import Options
from sqlnb.training.related.clocks import just_under
from sqlnb.training.remembered import shown
from sqlnb.training.request import Training, expected_by, require_columns
from sqlnb.training.survey import survey

_CHANGEABLE = (
    "label",
    "horizon",
    "where",
    "active",
    "entities",
    "since",
    "until",
    "every",
    "start",
    "end",
)


def describe(
    runner: Runner,
    terms: object,
    target: str | None,
    given: Mapping[str, Any],
    remembered: Collection[str],
) -> Training | None:
    """None if the source is no question."""
    if not isinstance(terms, Question):
        return None
    terms, frames = _with_names(runner, terms)
    options = _implied_options(runner, terms, target, given, "events" if frames[0] else None)
    delay = next((x.delay_span for x in _uses_of_events(runner, options, terms) if x.delay), None)
    live = ResolvedQuestion.of(runner, terms, expected_by(terms.name, options))
    live = live.with_delay(just_under(delay.longest, delay) if delay else 0)
    events, entities, rows = live.snapshots.events, live.snapshots.entities, live.rows(None)
    pause = live.covered.longest_pause if live.covered else None
    question = replace(live.snapshots.question, trained_until=live.times[-1], longest_pause=pause)
    if options.positive is None and question.label_type == Family.BOOLEAN:
        options = replace(options, positive=True)
    for option in {"exclude", "fixed"}.difference(remembered):
        if (names := getattr(options, option)) is not True:
            require_columns([x for x in names if not options.is_derived(x)], [rows, events])

    training = Training(
        runner,
        replace(rows, parts=(*rows.parts, *filter(None, frames))),
        terms.name,
        None,
        options,
        notes=tuple(live.notes()),
        timing=live.survey.timing,
        question=question,
        is_judged=True,
        unseen_by=partial(_unseen_rows, live),
    )
    training = _without_todays_values(with_key_roles(training, events), remembered)
    if entities is None or not options.fixed:
        return training
    # In the question's rows, a name that is one key's alone repeats as a level does.
    seen = runner.run(survey(replace(training.draft(), source=entities), runner.engine))
    return replace(training, unusable={**training.unusable, **seen.identifiers})


def on_its_rows(
    training: Training, old: StoredModel, remembered: Collection[str]
) -> Training | None:
    """A model keeps its question when it is retrained on a table of that question's rows."""
    if (question := old.spec.question) is None:
        return None
    runner, rows = training.runner, training.source
    check_times(runner, rows, time := rows.column(AS_OF), UTC)
    latest = exp.Max(this=as_number(Value.of(time, runner.engine), UTC))
    [(until,)] = runner.fetch(select([latest], rows.relation, "src"))
    question = replace(question, trained_until=None if until is None else float(until))
    return _without_todays_values(replace(training, question=question, is_judged=True), remembered)


def repeated(
    runner: Runner,
    old: StoredModel,
    source: Any,
    options: Mapping[str, Any],
    changes: Mapping[str, Any],
) -> tuple[Any, str | None, Mapping[str, Any], Mapping[str, Any]]:
    """The source, target, stored options and changes with which to retrain. With no source, or with
    events, the model's question is put again, and `changes` may change its terms.
    """
    question = old.spec.question
    if source is None or (question and _are_events(runner, source, question.terms)):
        terms = {name: x for name, x in changes.items() if name in _CHANGEABLE}
        terms |= {} if source is None else {"events": source}
        source = replace(Question.from_stored(old.question, runner.engine), **terms)
        changes = {name: x for name, x in changes.items() if name not in terms}
    if not isinstance(source, Question):
        return source, old.spec.target.name, options, changes
    require_storable(source)
    own = _own_options(runner, question, options, source.events) if question else options
    return source, None, own, changes


def changes(old: StoredModel, training: Training) -> Iterator[str]:
    """How the new model's question differs from the old one's, beyond the options that it sets."""
    before, after = (vars(x.terms) if x else {} for x in (old.spec.question, training.question))
    if before and not after:
        yield "it no longer has a question"
    for name, x in before.items():
        if after.get(name, x) != x and name not in ("key", "horizon", "name"):
            yield f"`{name}` was {shown(x)} and is now {shown(after[name])}"


def require_storable(source: object) -> None:
    if not isinstance(source, Question):
        return
    for argument, table in (("events", source.events), ("entities", source.entities)):
        if not isinstance(table, str | Mapping | None):
            raise SqlnbError(
                f"A model stores its question's {argument} by name, so they cannot be a "
                f"{type(table).__name__}; save that as a table or a file first."
            )


def _with_names(runner: Runner, terms: Question) -> tuple[Question, list[Source | None]]:
    """A DataFrame has a name for as long as its source is kept, which is enough for a backtest."""
    frames = {
        argument: None if isinstance(table, str | Mapping | None) else resolve(runner, table)
        for argument, table in (("events", terms.events), ("entities", terms.entities))
    }
    names: dict[str, Any] = {name: str(x.table) for name, x in frames.items() if x and x.table}
    terms = replace(terms, **names)
    is_query = "events" not in names and (frames["events"] or is_select(name_of(terms.events)))
    if is_query and not terms.is_lifetime:
        raise SqlnbError("A model reads its question's events by name; make that SELECT a view.")
    return terms, list(frames.values())


def _implied_options(
    runner: Runner, terms: Question, target: str | None, given: Mapping[str, Any], label: str | None
) -> Options:
    """With those that were given. `label` names the events' values, if their table cannot."""
    settled = _settled(terms)
    for name, x in ({"target": target} | dict(given)).items():
        own = (settled | {"target": terms.name}).get(name)
        if own is not None and x not in (None, (), []) and not _is_same(name, x, own):
            raise SqlnbError(
                f"The question's rows have the `{name}` {own!r}, not {x!r}; leave that out, or "
                "`train` on another question."
            )
    options = checked_options(**{**given, **settled, "method": given.get("method") or "boosted"})
    uses = _uses_of_events(runner, options, terms)
    if any(each.time is False for each in uses):
        raise SqlnbError(
            "The question's events cannot have `time=False`, as those that decide the label would "
            "count as known; leave that out."
        )
    related = [replace(x, time=x.time or terms.time) if x in uses else x for x in options.related]
    joined = [set(each.joined_on(terms.keys)) for each in uses]
    for history in reversed(_histories(terms, label)):
        # A key of one column has its history in any use of the events, however that is joined.
        if not (uses and (len(terms.keys) == 1 or set(history.joined_on(terms.keys)) in joined)):
            related.insert(0, history)
    dates = options.dates
    if (
        terms.since
        and options.features is None
        and not is_among(terms.since, [*options.exclude, *dates])
    ):
        dates = [*dates, terms.since]
    return replace(options, related=related, dates=dates)


def _without_todays_values(training: Training, remembered: Collection[str]) -> Training:
    """The entities' columns are as of today, so only those that are `fixed` may be used."""
    assert training.question is not None
    question, terms, options = training.question, training.question.terms, training.options
    columns = [column.name for column in map(training.source.find, question.entity_types) if column]
    until = as_list(terms.until)
    for name in (name for name in options.named_as_features if is_among(name, until)):
        raise SqlnbError(f"Column {name!r} is `until`, which tells the label, so it is no feature.")
    fixed = options.fixed
    if fixed is True and terms.is_lifetime:
        # What `where` reads says how a lifetime ended.
        reasons = question.where.columns_among(question.event_types) if question.where else []
        fixed = [name for name in columns if not is_among(name, [*until, *reasons])]
    known = [*terms.keys, terms.since or "", *(columns if fixed is True else fixed)]
    unknown = [name for name in columns if not is_among(name, known) or is_among(name, until)]
    for name, option in options.named_as_features.items():
        if is_among(name, unknown) and option not in remembered:
            raise SqlnbError(
                f"`{option}` names {name!r}, but the `entities` hold today's values, which would "
                "leak into the past. If that column was known at each row's time and has not "
                "changed since, name it in `fixed` too."
            )
    return replace(
        training,
        options=options.without(unknown),
        unusable={name: THE_END if is_among(name, until) else NOT_FIXED for name in unknown},
        own_tables=terms.tables,
        entities=terms.entity_table,
        fixed=fixed,
    )


def _histories(terms: QuestionTerms, label: str | None = None) -> list[Related]:
    """The events as a history of the whole key, and of each of its columns."""
    if terms.is_lifetime:
        return []
    parts = terms.keys if len(terms.keys) > 1 else []
    return [
        Related(terms.events, on, terms.time, name=label and f"{label} by {on}" if on else label)
        for on in (None, *parts)
    ]


def _uses_of_events(runner: Runner, options: Options, terms: QuestionTerms) -> list[Related]:
    return [each for each in options.related if is_same_table(runner, each.table, terms.events)]


def _are_events(runner: Runner, source: Any, terms: QuestionTerms) -> bool:
    """Whether a source to retrain on is the question's events, and not its rows."""
    if not isinstance(source, str | os.PathLike | Csv):
        return False
    table = resolve(runner, source)
    return bool(table.find(terms.times[-1])) and not (table.find(AS_OF) and table.find(terms.name))


def _own_options(
    runner: Runner, old: StoredQuestion, remembered: Mapping[str, Any], events: Any
) -> dict[str, Any]:
    """A model's options, without those that its question implied and the next may not. The
    next one's `events` take the place of its own.
    """
    terms = old.terms
    own = {name: x for name, x in remembered.items() if name not in _settled(terms)}
    implied = _histories(terms)
    own["related"] = [
        replace(each, table=events) if is_same_table(runner, each.table, terms.events) else each
        for each in Related.each_of(own.get("related"))
        if each not in implied
    ]
    own["dates"] = [name for name in as_list(own.get("dates")) if name != terms.since]
    own["method"] = own.get("method", Options.method)
    if old.label_type == Family.BOOLEAN and own.get("positive") is True:
        del own["positive"]
    return own


def _unseen_rows(live: ResolvedQuestion, old: StoredModel) -> Source | None:
    """The later half of the finished times that `old` never saw.

    On all of them, a candidate could learn only what the old model had, and so could never win.
    Times that its last labels reach into flatter it, so those count only if there are no others.
    """
    if old.spec.question is None:
        return None
    until, terms = old.question.trained_until, live.snapshots.question.terms
    refusal = "`if_better` cannot compare the two; leave that out, or give the model another name"
    require_same_label(old, terms, live.runner.engine, refusal)
    if not (unseen := [time for time in live.times if until is None or time > until]):
        last = written_time(live.times[-1], terms.spans["horizon"].is_number)
        raise GateError(
            f"The last finished time is {last}, and the old model has learned from all until "
            "then. With nothing new to compare on, it stays."
        )
    later = unseen[len(unseen) // 2 :]
    clear = [t for t in later if until is None or t >= terms.spans["horizon"].shift(until)]
    return replace(live.labelled(clear or later), title="The holdout")


def _settled(terms: QuestionTerms) -> dict[str, Any]:
    return {"key": terms.key, "time": AS_OF, "horizon": terms.horizon}


def _is_same(option: str, given: Any, own: Any) -> bool:
    if option == "horizon":
        return Span.parse(given, option) == Span.parse(own, option)
    ours, theirs = as_list(given), as_list(own)
    return len(ours) == len(theirs) and all(is_among(str(name), theirs) for name in ours)
