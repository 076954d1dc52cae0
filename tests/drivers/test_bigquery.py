"""BigQuery's own rules. The stand-in's front gives the answers that the service documents."""

from contextlib import closing

import pytest

import sqlnb
from sqlnb import SqlnbError
from sqlnb.errors import DeniedError
from tests.support.bigquery import BILLED, PROJECT
from tests.support.servers import need_module

TRAIN = {"x": list("ppqq"), "y": list("aabb")}
pytestmark = pytest.mark.engines("bigquery")


@pytest.fixture
def query(db):
    found = db.train(db.load("t", TRAIN), "y", name="m").predict("t")
    found.to_table("s")
    db.front.jobs.clear()
    return found


def sent(db, start):
    return [
        job for job in db.front.jobs if job["configuration"]["query"]["query"].startswith(start)
    ]


def failing(db, start, reason, message="No", times=1):
    """The next jobs that start so end with an error, and do nothing."""
    failed = {}

    def interfere(request, forward):
        if request.sql.startswith(start) and len(failed) < times:
            status = {"state": "DONE", "errorResult": {"reason": reason, "message": message}}
            failed[request.json["jobReference"]["jobId"]] = request.json | {"status": status}
        name = request.json.get("jobReference", {}).get("jobId") or request.path
        return next(((200, job) for key, job in failed.items() if key in name), None) or forward()

    db.front.interfere = interfere


def taking_time(db):
    """As on the service, a job is running until it is awaited, which raises if it failed."""
    at_once, running = db.front.interfere, {}

    def interfere(request, forward):
        status, answer = at_once(request, forward)
        if request.sql and not request.json["configuration"].get("dryRun"):
            running[answer["jobReference"]["jobId"]] = answer["status"].get("errorResult")
        name = next((name for name in running if name in request.path + str(request.json)), None)
        if name and "/queries/" not in request.path:
            return status, answer | {"status": {"state": "RUNNING"}, "statistics": {}}
        if name and (error := running.pop(name)):
            return 400, {"error": {"message": error["message"], "errors": [error]}}
        return status, answer

    db.front.interfere = interfere


def test_jobs_are_labelled_limited_and_billed_and_work_tables_expire(db, cli):
    db.load("t", TRAIN)
    db.front.jobs.clear()
    taking_time(db)
    url = f"{db.url}?location=US&maximum_bytes_billed=5000"
    status, _, err = cli(f"train 'SELECT * FROM t' --target y --model m --db '{url}'")
    assert status == 0
    for job in db.front.jobs:
        assert job["configuration"]["labels"] == {"application": "sqlnb"}
        assert job["configuration"]["query"]["maximumBytesBilled"] == "5000"
        assert job["jobReference"]["location"] == "US"
    billed = sum(not job["configuration"].get("dryRun") for job in db.front.jobs) * BILLED
    assert err.splitlines()[-1] == f"Bytes billed: {billed:,}"
    made = sent(db, "CREATE TABLE `sqlnb_work")
    assert made
    assert all("expiration_timestamp" in str(job) for job in made)

    db.model("m")
    assert db.front.jobs[-1]["configuration"]["labels"] == {"application": "sqlnb", "team": "risk"}
    assert db.connection.default_query_job_config.labels == {"team": "risk"}


@pytest.mark.parametrize("pace", [lambda db: None, taking_time], ids=["at once", "later"])
def test_a_rate_limit_is_waited_out_and_no_other_failure_is_run_again(db, query, pace, monkeypatch):
    monkeypatch.setattr("sqlnb.drivers.bigquery._PAUSES", (0, 0, 0))
    failing(db, "INSERT", "jobRateLimitExceeded", times=2)
    pace(db)
    query.to_table("s", append=True)
    assert (len(sent(db, "INSERT")), db.sql("SELECT COUNT(*) FROM s")) == (3, [(8,)])
    failing(db, "INSERT", "jobBackendError", "It broke")
    pace(db)
    with pytest.raises(SqlnbError, match="BigQuery: It broke"):
        query.to_table("s", append=True)
    assert len(sent(db, "INSERT")) == 4


def test_a_write_whose_answer_is_lost_happens_once(db, query):
    started = set()

    def interfere(request, forward):
        if not request.sql.startswith("INSERT"):
            return forward()
        if (name := request.json["jobReference"]["jobId"]) in started:
            return 409, {
                "error": {"message": "Already Exists", "errors": [{"reason": "duplicate"}]}
            }
        started.add(name)
        answer = forward()
        return answer if len(started) > 1 else None

    db.front.interfere = interfere
    query.to_table("s", append=True)
    assert (len(sent(db, "INSERT")), db.sql("SELECT COUNT(*) FROM s")) == (2, [(8,)])


def test_a_failed_replacement_says_why_and_keeps_the_old_rows(db, query):
    failing(db, "MERGE", "accessDenied", "Permission bigquery.tables.updateData denied on table s")
    with pytest.raises(DeniedError) as raised:
        query.to_table("s", replace=True)
    assert raised.value.right == "bigquery.tables.updateData"
    failing(db, "MERGE", "bytesBilledLimitExceeded")
    with pytest.raises(SqlnbError, match="raise maximum_bytes_billed"):
        db.train("t", "y", name="m", alpha=5)
    assert db.sql("SELECT COUNT(*) FROM s") == [(4,)]
    assert list(db.model("m").predict("t").rows()) == list(db.sql("SELECT * FROM s"))


@pytest.mark.parametrize("during", ["_begin", "result"], ids=["starting", "waiting"])
def test_ctrl_c_cancels_the_job(db, query, monkeypatch, during):
    from google.cloud.bigquery import QueryJob

    call = getattr(QueryJob, during)

    def interrupted(*arguments, **options):
        call(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(QueryJob, during, interrupted)
    with pytest.raises(KeyboardInterrupt):
        query.df()
    assert f"{db.front.jobs[-1]['jobReference']['jobId']}/cancel" in db.front.paths[-1]


def test_what_is_protected_is_changed_in_place_or_refused(db, query):
    query.to_view("v")
    answers = {
        "rowAccessPolicies": {"rowAccessPolicies": [{"filterPredicate": "x = 'p'"}]},
        "getIamPolicy": {
            "bindings": [{"role": "roles/bigquery.dataViewer", "members": ["user:a"]}]
        },
    }

    def interfere(request, forward):
        status, body = forward()
        if "/tables/s?" in request.path:
            body["schema"]["fields"][0]["policyTags"] = {"names": ["secret"]}
        return status, next((x for part, x in answers.items() if part in request.path), body)

    db.front.interfere = interfere
    narrow = db.train("t", "y", name="m", alpha=2).predict("t", keep=["y"])
    db.model("m").predict("t").to_table("s", replace=True)
    narrow.to_view("v", replace=True)
    with pytest.raises(SqlnbError, match="row access policy and a policy on a column and grants"):
        narrow.to_table("s", replace=True)
    assert not sent(db, "CREATE OR REPLACE")
    assert db.sql("SELECT * FROM v") == list(narrow.rows())
    assert (
        f"`{PROJECT}`.`{db.dataset}`.`m`" in db.connection.get_table(f"{db.dataset}.v").view_query
    )


def test_bare_names_in_a_select_mean_the_same_inside_a_view(db, query):
    source = f"""
        WITH s AS (SELECT x FROM t), `kept` AS (SELECT 'FROM t é' AS note, s.x FROM s)  -- FROM t
        SELECT k.* FROM kept AS k, UNNEST([1]) AS one
        WHERE k.x IN (SELECT x FROM `t`) AND k.x IN (SELECT x FROM {db.dataset}.t)"""
    db.model("m").predict(source).to_view("v")
    home = f"`{PROJECT}`.`{db.dataset}`"
    expected = source.replace("FROM t)", f"FROM {home}.t)").replace("`t`", f"{home}.`t`")
    assert expected.strip() in db.connection.get_table(f"{db.dataset}.v").view_query
    assert db.sql("SELECT COUNT(*) FROM v") == [(4,)]


def test_a_client_with_no_default_dataset_needs_longer_names(db):
    db.load("t", TRAIN)
    with closing(sqlnb.connect(f"bigquery://{PROJECT}")) as bare:
        model = bare.train(f"{db.dataset}.t", "y", name=f"`{PROJECT}.{db.dataset}.m`")
        assert list(model.predict(f"{db.dataset}.t").df()["prediction"]) == TRAIN["y"]


def test_with_no_credentials_the_login_is_explained(monkeypatch):
    need_module("google.cloud.bigquery")
    from google.auth.exceptions import DefaultCredentialsError

    def none_found(*_, **__):
        raise DefaultCredentialsError("Your default credentials were not found.")

    monkeypatch.setattr("google.auth.default", none_found)
    with pytest.raises(SqlnbError, match="gcloud auth application-default login"):
        sqlnb.connect("bigquery://project/bank")
    with pytest.raises(SqlnbError, match="whole number over 0"):
        sqlnb.connect("bigquery://project/bank?maximum_bytes_billed=1GB")
