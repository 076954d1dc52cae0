"""Values from dates and related tables, computed once into a copy of the source."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from sqlnb.counting import totals
from sqlnb.derived import Dates, Derivation, Derived, derived_columns, with_derived
from sqlnb.derived.dates import AGE, DAY_ITSELF
from sqlnb.drift.freshness import with_usual_history
from sqlnb.drivers import Runner, Workspace, all_at_once, at_once, fetch, only_if
from sqlnb.errors import Doubt, SqlnbError, suggestion
from sqlnb.features import Feature
from sqlnb.features.kinds import Binned, Categorical, Dated, Gaussian, Trend
from sqlnb.models import Spec
from sqlnb.models.methods import method_of
from sqlnb.syntax import Engine, Family, Source, Sql, Template
from sqlnb.syntax.trees import select, select_as, source_ref
from sqlnb.training.columns import ADDS_NOTHING, EXCLUDED, Draft
from sqlnb.training.plan import Plan
from sqlnb.training.related.known import UNKNOWN
from sqlnb.training.request import Training

_NAMES_THE_KEY = "may stand for the key"
# A counted feature stays if its G statistic passes Akaike's price for each weight by so much.
_CLEAR_GAIN = 8
_OFTEN_LATER = 0.05  # the share of a date's values that may lie after the row's time
_NEGATIVE_SHARE = Template("AVG(CASE WHEN :x < 0 THEN 1e0 WHEN :x >= 0 THEN 0e0 END)")


def choose_values(plans: Sequence[Plan], workspace: Workspace) -> list[Plan]:
    """Each gains its derivations. They are of one source, and may have different rows of it."""
    plans = list(map(_with_dates, plans))
    if plans[0].draft.related:
        # Imported here, as it brings NumPy, which is slow to load.
        from sqlnb.training.related.choosing import choose_related_values

        plans = choose_related_values(plans, workspace)
    for plan in (plan for plan in plans if plan.draft.derives):
        _check_names(plan.draft, plan.training, list(derived_columns(plan.derivations)))
    return plans


def derive_values(
    plans: Sequence[Plan], source: Source, kept: Sequence[str], workspace: Workspace
) -> Source:
    """One copy of the source, with its `kept` columns and the values that any of them uses."""
    if not plans[0].draft.derives:
        return source
    plans[0].training.progress("Deriving features", 0, 1)
    derivations = list(map(_with_all_values, zip_longest(*(plan.derivations for plan in plans))))
    used = {name for plan in plans for name in _used(plan)}
    columns = {name: x for name, x in derived_columns(derivations).items() if name in used}
    row, related = replace(plans[0].row, relation=source.relation), plans[0].draft.related
    row = with_derived(
        row.with_saved_rows(related.saved_rows if related else {}), derivations, used
    )
    names = [*kept, *(column.name for column in columns.values())]
    copy = workspace.save(select_as({name: source_ref(name) for name in names}, row.relation))
    return replace(source, relation=copy, derived=columns)


def _with_all_values(alike: Sequence[Derivation | None]) -> Derivation:
    first, *others = filter(None, alike)
    values = {value.name: value for each in (first, *others) for value in each.values}
    return replace(first, values=tuple(values.values()))


def _used(plan: Plan) -> list[str]:
    values = (value.name for each in plan.derivations for value in each.values)
    return [name for name in values if name not in plan.draft.spec.left_out]


async def measure_values(plan: Plan, draft: Draft) -> Draft:
    """With the history that the gate will expect, and with notes on the derived values."""
    row, used, horizon = plan.row, _used(plan), plan.split.horizon
    usual = all_at_once(with_usual_history(x, row, used, horizon) for x in draft.spec.derivations)
    measured, notes = await at_once(
        only_if(not plan.training.is_trial, usual), _future_dates(draft, row.engine)
    )
    spec = replace(draft.spec, derivations=tuple(measured or draft.spec.derivations))
    return replace(draft, spec=spec).noting(*notes)


def _with_dates(plan: Plan) -> Plan:
    training, draft = plan.training, plan.draft
    source, spec, options = draft.source, draft.spec, training.options
    if not (dated := source.pick(options.dates)):
        return plan
    are_numbers = bool(draft.times and draft.times.is_numeric)
    for column in dated:
        if not (column.family.is_temporal or (are_numbers and column.family.is_numeric)):
            advice = training.runner.engine.advice(Family.DATE, "cast it in a SELECT")
            raise SqlnbError(
                source.misread.get(column.name)
                or f"Column {column.name!r} holds {column.family} values, and `dates` needs dates "
                f"or timestamps; {advice}."
            )
    families = {column.name: column.family for column in source.columns}
    is_alike = all(column.family.is_numeric == are_numbers for column in dated)
    time = spec.time if draft.times and is_alike else None
    dates = Dates.of([column.name for column in dated], families, time, options.timezone)
    left_out = {x.name: EXCLUDED for x in dates.values if x.name in options.exclude}
    if spec.key and spec.time:
        # A split by time may have the same keys on both sides, and would reward learning them.
        left_out |= {x.name: _NAMES_THE_KEY for x in dates.values if x.statistic == DAY_ITSELF}
    return replace(plan, draft=draft.without(left_out), derivations=[dates])


def _check_names(draft: Draft, training: Training, derived: Sequence[str]) -> None:
    source = draft.source
    if clash := next(filter(None, map(source.find, derived)), None):
        raise SqlnbError(
            f"{source.title} has a column {clash.name!r}, the name of a derived one; rename it."
        )
    known = [*(column.name for column in source.columns), *derived, *draft.spec.left_out]
    # On other rows, a value that was left out before may not be built at all.
    is_repeat = training.is_trial or training.is_retraining
    excluded = [] if is_repeat else filter(training.options.is_derived, training.options.exclude)
    for name in (name for name in draft.constraints.columns if name not in derived):
        for unknown, why in draft.spec.left_out.items():
            table, _, column = unknown.rpartition(": ")
            if why in UNKNOWN and name.startswith(f"{table}: ") and column in name:
                raise SqlnbError(
                    f"{name!r} cannot be used, as {unknown!r} is left out ({why}). If that column "
                    "was known at each row's time and has not changed, name it in `fixed`."
                )
    for name in (*draft.constraints.columns, *excluded):
        if name not in known and not source.find(name):
            raise SqlnbError(f"No column or derived value is {name!r}. {suggestion(name, known)}")


def with_features(plan: Plan, source: Source) -> Draft:
    """On a source that has the plan's values, with a feature for each."""
    draft, derivations = replace(plan.draft, source=source), plan.derivations
    spec, to_cut, features = draft.spec, dict(draft.to_cut), list[Feature]()
    for each in derivations:
        draft.constraints.check_not_derived_from(each.families)
        for value in (value for value in each.values if value.name not in spec.left_out):
            kind, why = _kind(value), f"from {value.table!r}" if value.table else "from a date"
            feature = kind(value.name, value.family, null_level=True, reason=why)
            # Counts and ages are skewed, so they are binned: now, or by a fit as it goes.
            if isinstance(feature, Binned) and method_of(spec).fits_curves:
                to_cut[feature.name] = None
            elif isinstance(feature, Binned):
                feature = (Trend if kind is Dated else Gaussian)(
                    value.name, value.family, reason=why
                )
            draft.constraints.check_feature(feature)
            features.append(feature)
    spec = replace(spec, features=(*spec.features, *features), derivations=tuple(derivations))
    return replace(draft, spec=spec, to_cut=to_cut)


def _kind(value: Derived) -> type[Feature]:
    if value.family is Family.TEXT or value.statistic == DAY_ITSELF:
        return Categorical
    return Dated if value.family is Family.DATE else Binned


async def _future_dates(draft: Draft, engine: Engine) -> list[str]:
    """A date that lies ahead may be a plan, which was known, or an outcome, which was not."""
    ages = [
        value
        for each in draft.spec.derivations
        for value in each.among(draft.spec.values)
        if value.statistic == AGE
    ]
    if not ages:
        return []
    row = draft.rows(engine).reader
    shares: list[Sql] = [_NEGATIVE_SHARE(x=row[value.name].sql) for value in ages]
    [found] = await fetch(select(shares, row.relation, "src"))
    return [
        Doubt(
            f"Column {value.column!r} is later than {draft.spec.time!r} in {share:.0%} of its "
            "rows. Unless it was known that far ahead, it leaks the future; name it in "
            "`exclude`, and not in `dates`."
        )
        for value, share in zip(ages, found, strict=True)
        if (share or 0) > _OFTEN_LATER
    ]


def unhelpful_dates(runner: Runner, spec: Spec, statistics: Sql) -> dict[str, str]:
    """The parts of dates whose counts say no more of the class than chance would."""
    derived = {name: value for name, value in spec.derived.items() if value.table is None}
    if not derived or method_of(spec).fits_log_loss:
        return {}
    found = runner.fetch(totals.dependence(statistics, list(derived)))
    gains = {name: g - 2 * degrees for name, g, degrees in found}
    for name, value in derived.items():
        if value.statistic == DAY_ITSELF and name in gains:
            # A day has a month, a weekday and a place in the trend, which must not count twice.
            parts = (
                n for n, x in derived.items() if x.column == value.column and x.follows_the_clock
            )
            gains[name] -= sum(max(gains.get(part, 0), 0) for part in parts if part != name)
    used = [feature.name for feature in spec.features]
    weak = [name for name in used if name in derived and gains.get(name, 0) < _CLEAR_GAIN]
    if weak and len(weak) == len(used):
        weak.remove(max(weak, key=lambda name: gains.get(name, 0)))
    return dict.fromkeys(weak, ADDS_NOTHING)
