import socket
import sys
from copy import deepcopy

import pytest
from distributed import Status

from surgscribe.core import cluster as dask_side
from surgscribe.core import workers
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.workers import JobLost, run_jobs
from tests.cluster import Cluster, wait_until
from tests.core import jobs


@pytest.fixture(params=["here", "on a cluster"])
def scheduler(request):
    return None if request.param == "here" else request.getfixturevalue("cluster").address


def test_a_failure_is_a_result_and_warnings_reach_the_caller(scheduler, caplog):
    results = dict(run_jobs(jobs.square, range(5), scheduler))
    failure = results.pop(2)
    assert (type(failure), str(failure)) == (SurgscribeError, "2 is refused.")
    assert results == {0: 0, 1: 1, 3: 9, 4: 16}
    assert caplog.messages == ["3 is 100% odd."]


def test_a_bug_is_raised(scheduler):
    with pytest.raises(ZeroDivisionError):
        list(run_jobs(jobs.inverse, [1, 0], scheduler))


def test_jobs_use_the_callers_cache(scheduler, tmp_path, monkeypatch):
    monkeypatch.setenv("SURGSCRIBE_CACHE", str(tmp_path))
    assert list(run_jobs(jobs.cache_in_use, [0], scheduler)) == [(0, tmp_path)]


def test_each_process_loads_once_in_each_run(scheduler, tmp_path):
    model = tmp_path / "model"
    for weights in ("old", "new"):
        model.write_text(weights)
        texts, loads, processes = zip(
            *(result for _, result in run_jobs(jobs.loaded, [model] * 6, scheduler)), strict=True
        )
        assert texts == (weights,) * 6
        assert len(set(loads)) == len(set(processes)) == (2 if scheduler else 1)


def test_the_threads_of_a_worker_share_one_load_but_not_their_warnings(cluster, tmp_path, caplog):
    cluster.scale(0)
    cluster.scale(1, threads=4)
    (model := tmp_path / "model").write_text("weights")
    results = [result for _, result in run_jobs(jobs.loaded, [model] * 8, cluster.address)]
    list(run_jobs(jobs.square, [3, 1] * 8, cluster.address))
    cluster.scale(0)
    assert len(set(results)) == 1
    assert caplog.messages == ["3 is 100% odd."] * 8


def test_the_jobs_of_a_killed_worker_are_done_by_another(cluster):
    with cluster.losing_a_worker():
        results = sorted(run_jobs(jobs.slow_negative, range(6), cluster.address))
    assert results == [(number, -number) for number in range(6)]


def test_a_job_that_kills_workers_fails_alone(tmp_path):
    with Cluster(tmp_path, {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}) as strict:
        strict.scale(2)
        results = dict(run_jobs(jobs.fatal_if_zero, range(4), strict.address))
    assert "Every worker that took this job died" in str(results.pop(0))
    assert results == {1: 1, 2: 2, 3: 3}


def test_a_cluster_without_workers_is_not_waited_for(cluster, monkeypatch):
    monkeypatch.setattr(dask_side, "IDLE_SECONDS", 0.1)
    cluster.scale(1)
    results = dict(run_jobs(jobs.fatal_if_zero, [1, 0, 2], cluster.address))
    assert results[1] == 1
    assert all("lost all its workers" in str(results[number]) for number in (0, 2))
    monkeypatch.setattr(dask_side, "START_SECONDS", 2)
    with pytest.raises(SurgscribeError, match="has no workers"):
        list(run_jobs(jobs.square, [1], cluster.address))


def test_workers_that_have_paused_are_not_waited_for(cluster, monkeypatch):
    def statuses():
        return {w["status"] for w in cluster.client.scheduler_info(-1)["workers"].values()}

    def set_status(status):
        cluster.client.run(lambda dask_worker: setattr(dask_worker, "status", status))
        wait_until(lambda: statuses() == {status.name})

    monkeypatch.setattr(dask_side, "IDLE_SECONDS", 0.1)
    ended = run_jobs(jobs.square, [1, 4, 5], cluster.address)
    next(ended)
    set_status(Status.paused)
    try:
        failure = dict(ended)[5]
    finally:
        set_status(Status.running)
    assert isinstance(failure, JobLost)
    assert "--memory-limit" in str(failure)


def test_a_scheduler_that_dies_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_side, "START_SECONDS", 3)
    with Cluster(tmp_path) as mortal:
        mortal.scale(1)
        ended = run_jobs(jobs.slow_negative, range(5), mortal.address)
        assert next(ended) == (0, 0)
        mortal.client.close()
        mortal.scheduler.kill()
        with pytest.raises(SurgscribeError, match="connection to the scheduler"):
            list(ended)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "htp://127.0.0.1:{}", "127.0.0.1:x"])
def test_a_scheduler_that_cannot_be_reached(address, monkeypatch):
    monkeypatch.setattr(dask_side, "START_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SurgscribeError, match="Cannot reach a Dask scheduler"):
            list(run_jobs(jobs.square, [1], address.format(closed.getsockname()[1])))


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "surgscribe.core.cluster")
    assert list(run_jobs(jobs.square, [4])) == [(4, 16)]
    with pytest.raises(SurgscribeError, match=r"surgscribe\[cluster\]"):
        list(run_jobs(jobs.square, [4], "tcp://127.0.0.1:1"))


def test_a_worker_of_another_version_does_no_job(cluster, monkeypatch):
    monkeypatch.setattr(workers, "__version__", "0.0.1")
    with pytest.raises(SurgscribeError, match=r"this command 0\.0\.1"):
        list(run_jobs(jobs.square, [1], cluster.address))


@pytest.mark.parametrize(
    ("package", "version", "message"),
    [
        ("surgscribe", None, "has no surgscribe"),
        ("distributed", "2020.12.0", "has distributed 2020.12.0"),
        ("python", "3.9.1.final.0", "has Python 3.9,"),
    ],
)
def test_a_cluster_of_other_versions_is_refused(cluster, package, version, message):
    versions = cluster.client.get_versions(packages=["surgscribe"])
    address = min(versions["workers"])
    odd = deepcopy(versions)
    odd["workers"][address]["packages"][package] = version
    dask_side.check_versions(versions)
    with pytest.raises(SurgscribeError, match=f"{address} {message}"):
        dask_side.check_versions(odd)
