import multiprocessing
import os
import pickle
import shutil
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime

import psutil
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import whilst


def assert_same(result, whole):
    assert result.table.equals(whole.table) and result.pending.equals(whole.pending)
    for name in ["matched", "pending", "warnings"]:
        assert getattr(result.summary, name) == getattr(whole.summary, name)


def test_slices_keep_their_answer_while_the_store_changes(shop, unpaid, fill):
    whole, slices = shop.replay(unpaid), pickle.dumps(shop.replay_slices(unpaid, slices=5))
    fill(shop, 2_000, 2_100)
    shop.append("Paid", [{"ts": datetime.fromtimestamp(8, UTC), "id": 7}])
    shop.declare("declare Order @role(event) @timestamp(ts) ts : Date id : double n : long end")
    results = [part.run() for part in reversed(pickle.loads(slices))]
    assert len(results) == 5 and all(abs(len(part) - len(whole) / 5) < 6 for part in results)
    assert_same(whilst.join_slices(results), whole)
    for wrong in [[], results[1:], results + results[:1], [whole]]:
        with pytest.raises(whilst.InvalidArgumentError, match="each slice"):
            whilst.join_slices(wrong)


def test_joined_slices_give_the_warnings_of_the_run(shop, unpaid):
    results = [part.run() for part in shop.replay_slices(unpaid, slices=3, drain=True)]
    with pytest.warns(whilst.RunWarning, match="found absent until") as caught:
        whilst.join_slices(results)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_query_in_slices(shop):
    slices = shop.query_slices("Order( $id : id, id % 3 == 0 )", slices=4)
    whole = whilst.join_slices(part.run(path=shop.path) for part in slices)
    assert (len(slices), whole.table["id"].to_pylist()) == (4, list(range(0, 2_000, 3)))


@pytest.mark.filterwarnings("ignore::whilst.RunWarning")
@pytest.mark.parametrize(
    "options", [{}, {"drain": True}, {"limit": 100}, {"limit": 0}, {"end": "1970-01-01T00:20:00Z"}]
)
def test_an_executor_changes_nothing(shop, unpaid, options):
    query = "query Some(long $n) Order( $id : id, id % $n == 0 ) end"
    with ThreadPoolExecutor(3) as pool:
        shared = {"executor": pool, "slices": 7}
        assert_same(shop.replay(unpaid, **shared, **options), shop.replay(unpaid, **options))
        options = {"name": "Some", "params": {"n": 3}, **options}
        assert_same(shop.query(query, **shared, **options), shop.query(query, **options))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_read_beside_a_writer(shop, unpaid, method):
    whole, done = shop.replay(unpaid), threading.Event()

    def write():
        while not done.wait(0.005):
            shop.append("Paid", [{"ts": datetime.fromtimestamp(0, UTC), "id": -1}])

    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        pool.submit(int).result()
        writer = threading.Thread(target=write)
        writer.start()
        try:
            assert_same(shop.replay(unpaid, executor=pool, slices=12), whole)
        finally:
            done.set()
            writer.join()


def test_an_unbounded_rule_is_not_split(shop):
    rules = "rule Daily @cooldown( 1d, $id ) when Order( $id : id ) then end"
    (only,) = shop.replay_slices(rules, slices=4)
    assert '"Daily"' in only.unsplit_because and "@cooldown" in only.unsplit_because
    with ThreadPoolExecutor(2) as pool, pytest.warns(whilst.RunWarning, match="not split.*Daily"):
        assert_same(shop.replay(rules, executor=pool), shop.replay(rules))


def test_a_backup_serves_and_another_store_does_not(shop, unpaid, fill, tmp_path):
    shop.backup(tmp_path / "copy")
    whole, slices = shop.replay(unpaid), shop.replay_slices(unpaid, slices=2)
    with ThreadPoolExecutor(2) as pool:
        assert_same(shop.replay(unpaid, executor=pool, worker_path=tmp_path / "copy"), whole)
        with pytest.raises(whilst.NotFoundError):
            shop.replay(unpaid, executor=pool, worker_path=tmp_path / "none")
    shop.close()
    shutil.rmtree(shop.path)
    with whilst.Store(shop.path) as other:
        fill(other, 0, 2_000)
    with pytest.raises(whilst.ConflictError, match="not cut from this store"):
        slices[0].run()


def test_a_dask_cluster_gives_the_same_rows_even_when_a_worker_is_killed(shop, unpaid, tmp_path):
    whole, marker = shop.replay(unpaid), tmp_path / "killed"

    class DieOnce(WorkerPlugin):
        """Ends the first worker to begin its third task, with no chance to clean up."""

        begun = 0

        def transition(self, key, start, finish, **_):
            self.begun += finish == "executing"
            if self.begun == 3 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster) as client,
    ):
        assert_same(shop.replay(unpaid, executor=client, slices=6), whole)
        ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [socket for process in ours for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        client.register_plugin(DieOnce())
        assert_same(shop.replay(unpaid, executor=client, slices=12), whole)
        assert marker.exists()
