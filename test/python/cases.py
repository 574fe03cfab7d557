"""The executor's behaviour. It is a script, so that its functions are those of a main script."""
import asyncio
import concurrent.futures as cf
import ctypes
import dataclasses
import os
import subprocess
import sys
import threading
import time
import traceback
import unittest
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import drover

LAUNCHER = os.environ.get("LAUNCHER")
MISSING = object()
scale = 1
model = None


@dataclasses.dataclass
class Point:
    x: int


class Diverged(Exception):
    pass


class Awkward(Exception):
    def __init__(self, left, right):
        super().__init__(left + right)


def until(check):
    limit = time.monotonic() + 60
    while not check():
        assert time.monotonic() < limit
        time.sleep(0.005)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[1][0] != "Z"
    except OSError:
        return False


def same(value):
    return value


def scaled(point):
    return Point(point.x * scale)


def fail(error):
    raise error


def fail_awkwardly():
    raise Awkward("a", "b")


def gate(name):
    until(Path(name).exists)


def misbehave(name, how):
    Path(name).write_text(str(subprocess.Popen(["sleep", "300"]).pid))
    ctypes.string_at(8) if how == "crash" else time.sleep(300)


def fail_once(name):
    if not Path(name).exists():
        Path(name).touch()
        raise Diverged
    return "second"


def load_model(value):
    global model
    model = value


def use_model():
    return model, os.getpid()


class Shared(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.ex = drover.Executor(1 if LAUNCHER else 2, launcher=LAUNCHER)

    @classmethod
    def tearDownClass(cls):
        cls.ex.shutdown()

    def fill(self, name):
        blockers = [self.ex.submit(gate, name) for _ in range(2)]
        until(lambda: all(blocker.running() for blocker in blockers))
        self.addCleanup(Path(name).touch)
        return blockers

    def test_the_standard_interface(self):
        ex = self.ex
        self.assertEqual(list(ex.map(pow, range(600), [2] * 600)), [n * n for n in range(600)])
        self.assertEqual(list(ex.map(abs, range(-9, 0), chunksize=4)), list(range(9, 0, -1)))
        self.assertEqual(list(ex.map(abs, [-1, -2, -3], buffersize=1)), [1, 2, 3])
        futures = [ex.submit(dict, fn=n, timeout=n) for n in range(5)]
        self.assertEqual(sorted(f.result()["timeout"] for f in cf.as_completed(futures)), [0, 1, 2, 3, 4])
        self.assertEqual(cf.wait(futures).done, set(futures))

        async def through_asyncio():
            return await asyncio.get_running_loop().run_in_executor(ex, pow, 2, 5)

        self.assertEqual(asyncio.run(through_asyncio()), 32)

    def test_the_script_is_seen_as_after_a_fork(self):
        self.assertEqual(self.ex.submit(scaled, Point(2)).result(), Point(20))
        self.assertEqual(self.ex.submit(under_the_guard).result(), True)

    def test_processes_are_reused(self):
        self.assertLessEqual(len({self.ex.submit(os.getpid).result() for _ in range(20)}), 2)

    def test_a_future_is_an_edge(self):
        ex = self.ex
        two = ex.submit(abs, -2)
        self.assertEqual(ex.submit(same, value={"deep": [two, ex.submit(pow, two, 3)]}).result(), {"deep": [2, 8]})
        chain = two
        for _ in range(50):
            chain = ex.submit(sum, [chain, 1])
        self.assertEqual(chain.result(), 52)

    def test_an_exception_arrives_as_itself_and_reaches_the_descendants(self):
        failed = self.ex.submit(fail, Diverged("at step 3"))
        early = self.ex.submit(same, self.ex.submit(same, failed))
        self.assertIsInstance(failed.exception(), Diverged)
        self.assertIn("in fail\n    raise error", str(failed.exception().__cause__))
        self.assertIs(early.exception(), failed.exception())
        self.assertIs(self.ex.submit(same, failed).exception(), failed.exception())
        self.assertIsInstance(self.ex.submit(sys.exit, 3).exception(), SystemExit)

    def test_what_cannot_be_pickled_fails_one_call(self):
        self.assertIsInstance(self.ex.submit(same, threading.Lock()).exception(), TypeError)
        self.assertIsInstance(self.ex.submit(threading.Lock).exception(), TypeError)
        self.assertRegex(str(self.ex.submit(fail_awkwardly).exception()), "Awkward: ab")

    def test_a_crash_or_a_timeout_costs_one_call_and_its_processes(self):
        crashed = self.ex.submit(misbehave, "crash.pid", "crash")
        late = self.ex.options(timeout=1).submit(misbehave, "late.pid", "hang")
        self.assertIsInstance(crashed.exception(), BrokenProcessPool)
        self.assertIn("SIGSEGV", str(crashed.exception()))
        self.assertIsInstance(late.exception(), drover.TaskTimeout)
        until(lambda: not any(is_alive(Path(name).read_text()) for name in ("crash.pid", "late.pid")))
        self.assertIsInstance(self.ex.submit(os._exit, 0).exception(), drover.TaskCrashed)
        self.assertEqual(self.ex.submit(abs, -1).result(), 1)

    def test_requests(self):
        ex = self.ex
        self.assertEqual(ex.options(tries=2).submit(fail_once, "tried").result(), "second")
        self.assertEqual(ex.options(cpus=2, memory="64M").submit(os.getenv, "PMC_CPUS").result(), "2")
        self.assertEqual(list(ex.options(env={"A": "b c"}).map(os.getenv, ["A"])), ["b c"])
        large = ex.options(cpus=100_000).submit(abs, 1)
        child = ex.submit(abs, large)
        self.assertRegex(str(large.exception()), "100,?000 CPUs")
        self.assertIs(child.exception(), large.exception())
        self.assertRegex(str(ex.options(timeout="soon").submit(abs, 1).exception()), "not a duration")

    def test_commands(self):
        ex = self.ex
        first = ex.submit(Path("in.txt").write_text, "text")
        cat = ex.command(["cat", Path("in.txt")], after=[first], timeout="1h")
        self.assertEqual(ex.submit(getattr, cat, "stdout").result(), "text")
        error = ex.command("echo why >&2; exit 3").exception()
        self.assertIsInstance(error, subprocess.CalledProcessError)
        self.assertEqual((error.returncode, error.stderr), (3, "why\n"))
        self.assertIn("exit status 3", "".join(traceback.format_exception_only(type(error), error)))

    def test_large_values(self):
        data = os.urandom(1 << 20) * 30
        self.assertTrue(self.ex.submit(same, self.ex.submit(same, data)).result() == data)

    def test_a_cancelled_call_never_runs(self):
        list(self.ex.map(abs, range(200)))
        blockers = self.fill("cancel.gate")
        waiting = [self.ex.submit(Path(f"ran{n}").touch) for n in range(20)]
        child = self.ex.submit(same, waiting[0])
        waiting[0].add_done_callback(lambda _: waiting[1].cancel())
        self.assertFalse(blockers[0].cancel())
        self.assertTrue(all(future.cancel() for future in waiting))
        self.assertEqual(len(cf.wait([*waiting, child]).done), 21)
        self.assertTrue(child.cancelled())
        with self.assertRaises(cf.TimeoutError):
            list(self.ex.map(Path.touch, [Path("ran-late")], timeout=0.01))
        Path("cancel.gate").touch()
        cf.wait([*blockers, self.ex.submit(abs, 1)])
        self.assertEqual(list(Path().glob("ran*")), [])


class Separate(unittest.TestCase):
    def test_shutdown_cancels_what_has_not_started(self):
        ex = drover.Executor(1)
        running, waiting = ex.submit(gate, "shutdown.gate"), ex.submit(abs, 1)
        until(running.running)
        ex.shutdown(wait=False, cancel_futures=True)
        self.assertTrue(waiting.cancelled())
        self.assertRaises(RuntimeError, ex.submit, abs, 1)
        Path("shutdown.gate").touch()
        ex.shutdown()
        self.assertIsNone(running.result(0))

    def test_an_initializer_runs_in_each_process(self):
        with drover.Executor(1, initializer=load_model, initargs=("loaded",), max_tasks_per_child=2) as ex:
            models, pids = zip(*(ex.submit(use_model).result() for _ in range(4)))
        self.assertEqual((set(models), len(set(pids))), ({"loaded"}, 2))

    def test_the_death_of_drover_fails_the_futures(self):
        with drover.Executor(1) as ex:
            hung = ex.submit(time.sleep, 300)
            ex._client.process.kill()
            self.assertIsInstance(hung.exception(), drover.RunEnded)
            self.assertRaises(BrokenProcessPool, ex.submit, abs, 1)


if __name__ == "__main__":
    scale = 10

    def under_the_guard(value=MISSING):
        return value is MISSING

    unittest.main()
