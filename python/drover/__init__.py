"""Runs Python functions and commands through drover, on this machine or across a batch job.

    with drover.Executor() as ex:
        energies = list(ex.map(energy, candidates))

This is one file, so that it can be copied, and it needs only the standard library. It has three
parts: values, the client of drover's request protocol, and the process that runs calls on a worker.
The manual is docs/python.md, and the protocol is in docs/protocol.md.
"""

from __future__ import annotations

import ast
import atexit
import collections
import concurrent.futures
import contextlib
import hashlib
import inspect
import io
import itertools
import json
import linecache
import marshal
import os
import pickle
import re
import select
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import types
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from typing import IO, Any, NamedTuple, NoReturn, TypeVar, Union

__all__ = ["CommandFailed", "Executor", "Future", "RunEnded", "TaskCrashed", "TaskError", "TaskTimeout"]

_T = TypeVar("_T")
_Path = Union[str, "os.PathLike[str]"]

_PROTOCOL_VERSION = 1
_LARGEST_VALUE_BYTES = 1 << 30
# The most that is gathered for one request.
_BATCH_CALLS, _BATCH_BYTES = 256, 1 << 20
_LENGTHS = struct.Struct("<II")
# `drover init --python` puts its own path here.
_WRITTEN_BY = ""


class TaskError(Exception):
    """A call or a command did not succeed, and has no exception of its own to show for it."""


class TaskTimeout(TaskError, TimeoutError):
    """It ran for longer than its `timeout`."""


class TaskCrashed(TaskError, BrokenProcessPool):
    """Its process died or its host was lost. Other calls are not affected."""


class RunEnded(TaskError, BrokenProcessPool):
    """drover could not start, or has stopped, so the executor can run nothing more."""


class CommandFailed(TaskError, subprocess.CalledProcessError):
    """A command exited with another code than 0, or was killed."""

    def __init__(self, returncode: int, cmd: Any, output: Any = None, stderr: Any = None) -> None:
        subprocess.CalledProcessError.__init__(self, returncode, cmd, output, stderr)


class _RemoteTraceback(Exception):
    """The `__cause__` of an exception from a worker."""


# Values ---------------------------------------------------------------------------------------------------------------


class _ThreadState(threading.local):
    # The futures met in the call that is being pickled, or their values in the one that is being unpickled.
    inputs: list[Any] | None = None


_state = _ThreadState()
_encode_json = json.JSONEncoder(separators=(",", ":")).encode


def _input(index: int) -> Any:
    assert _state.inputs is not None
    return _state.inputs[index]


def _read_script() -> tuple[str, bytes] | None:
    """The main script's path and text. None at a prompt, in a notebook and with `python -c`."""
    main = sys.modules["__main__"]
    path, loader = getattr(main, "__file__", None), getattr(main, "__loader__", None)
    # A script that is installed as a command has no suffix.
    if not (isinstance(path, str) and (path.endswith(".py") or isinstance(loader, SourceFileLoader))):
        return None
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return os.path.abspath(path), file.read()


def _pin_source(path: str, text: bytes) -> None:
    """Tracebacks and `inspect` then show this text, whatever becomes of the file."""
    linecache.cache[path] = (len(text), None, io.StringIO(decode_source(text)).readlines(), path)


def _dumps(value: Any, has_script: bool = True) -> bytes:
    """Functions and classes go by name where a worker can find them, so that they share its global variables."""
    try:
        data = pickle.dumps(value, 5)
        if not has_script and b"__main__" in data:
            data = (_cloudpickle() or pickle).dumps(value, 5)
    except (pickle.PicklingError, AttributeError, TypeError):
        cloudpickle = _cloudpickle()
        if cloudpickle is None:
            raise
        data = cloudpickle.dumps(value, 5)
    if len(data) > _LARGEST_VALUE_BYTES:
        raise ValueError("the value is larger than 1 GB; pass it as a file")
    return data


def _cloudpickle() -> Any:
    try:
        return __import__("cloudpickle")
    except ImportError:
        return None


def _loads(data: memoryview) -> Any:
    """A function's value is a pickle. That of a command is JSON, which drover writes."""
    if data[:1] != b"{":
        return pickle.loads(data)
    fields = json.loads(bytes(data))
    return subprocess.CompletedProcess(fields["argv"], 0, fields["stdout"], fields["stderr"])


def _write_frame(fd: int, head: Any, parts: Sequence[bytes] = ()) -> None:
    text, size = _encode_json(head).encode(), sum(map(len, parts))
    pieces = [_LENGTHS.pack(len(text), size) + text, *parts]
    for piece in [b"".join(pieces)] if size <= _BATCH_BYTES else pieces:
        rest = memoryview(piece)
        while rest:
            rest = rest[os.write(fd, rest) :]


def _read_frame(stream: IO[bytes]) -> tuple[Any, memoryview]:
    lengths = stream.read(_LENGTHS.size)
    if len(lengths) == _LENGTHS.size:
        head_size, data_size = _LENGTHS.unpack(lengths)
        frame = stream.read(head_size + data_size)
        if len(frame) == head_size + data_size:
            return json.loads(frame[:head_size].decode()), memoryview(frame)[head_size:]
    raise EOFError


def _part(data: memoryview, span: Sequence[int]) -> memoryview:
    return data[span[0] : span[0] + span[1]]


def _names_in(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(c) for c in code.co_consts if isinstance(c, types.CodeType)))


class _Script(NamedTuple):
    """The main script as it stands at the first call, which is what a forked process would have of it."""

    path: str
    # Workers start at any time, and the file may have been edited by then.
    text: bytes
    package: str | None
    # The pickled global variables that its functions mention.
    variables: dict[str, bytes]
    # The line at which each global function was defined, in case there are several of one name.
    lines: dict[str, int]

    @staticmethod
    def capture(path: str, text: bytes) -> _Script:
        _pin_source(path, text)
        main = dict(vars(sys.modules["__main__"]))
        scopes = [n for n in ast.walk(ast.parse(text, path)) if isinstance(n, (ast.Lambda, *_DEFINITIONS))]
        names = {n.id for scope in scopes for n in ast.walk(scope) if isinstance(n, ast.Name)}
        variables = {}
        for name in names & main.keys():
            if not name.startswith("__") and not isinstance(main[name], types.ModuleType):
                # What cannot be sent, such as an open file, keeps the value that the worker's own import gives it.
                with contextlib.suppress(Exception):
                    variables[name] = _dumps(main[name])
        own = {k: v for k, v in main.items() if isinstance(v, types.FunctionType) and v.__globals__.get(k) is v}
        lines = {k: v.__code__.co_firstlineno for k, v in own.items() if v.__code__.co_name == k}
        return _Script(path, text, main.get("__package__"), variables, lines)


_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class _Changes(NamedTuple):
    """What the script did to its folder and environment between drover's start and the first call: (old, new)."""

    folder: tuple[str, str]
    environment: dict[str, tuple[str | None, str | None]]

    @staticmethod
    def since(folder: str, environment: Mapping[str, str]) -> _Changes:
        pairs = {name: (environment.get(name), os.environ.get(name)) for name in {*environment, *os.environ}}
        return _Changes((folder, os.getcwd()), {name: pair for name, pair in pairs.items() if pair[0] != pair[1]})

    def apply(self) -> None:
        """Only old values are replaced, so a call's own `cwd` and `env` come first."""
        if os.getcwd() == self.folder[0]:
            os.chdir(self.folder[1])
        for name, (old, new) in self.environment.items():
            if os.environ.get(name) != old:
                continue
            if new is None:
                del os.environ[name]
            else:
                os.environ[name] = new


class _Setup(NamedTuple):
    """What a worker's process reads once, from a file, before its first call."""

    path: list[str]
    argv: list[str]
    script: _Script | None
    # Otherwise the script is loaded only if a later call needs it.
    loads_script: bool
    initializer: bytes | None
    most_calls: int | None
    changes: _Changes


# The client -----------------------------------------------------------------------------------------------------------


class Future(concurrent.futures.Future[_T]):
    """In the arguments of a later call it stands for its result, and that call waits for it."""

    def __init__(self, client: _Client) -> None:
        super().__init__()
        #: The task's id, for `drover logs` and `drover cancel`.
        self.id = ""
        self._client = client
        self._parents: Sequence[Future[Any]] = ()
        self._command: list[str] | None = None

    def cancel(self) -> bool:
        """Asks drover, so True means that the call will never start."""
        self._client.cancel([self])
        return self.cancelled()

    def __reduce__(self) -> tuple[Any, ...]:
        inputs = _state.inputs
        if inputs is None:
            raise TypeError("a Future can be sent only in the arguments of a call")
        inputs.append(self)
        return _input, (len(inputs) - 1,)

    def __del__(self) -> None:
        if self.id:
            self._client.released.append(self.id)

    def _withdraw(self) -> None:
        super().cancel()
        self.set_running_or_notify_cancel()


class _Options(NamedTuple):
    # As on a TASK line.
    words: list[str]
    after: list[Future[Any]]
    # Those of the words that can change a result.
    identity: list[str]


class _Task(NamedTuple):
    future: Future[Any]
    program: str
    payload: bytes
    inputs: list[Future[Any]]
    version: int = 0


class _Batch:
    """The tasks of one `add` request."""

    def __init__(self) -> None:
        self.options: _Options | None = None
        self.futures: list[Future[Any]] = []
        self.rows: list[dict[str, Any]] = []
        self.parts: list[bytes] = []
        self.size = 0

    def add(self, task: _Task, argv: list[str] | None, options: _Options) -> None:
        row: dict[str, Any] = {"id": task.future.id, "argv": argv, "options": options.words}
        if task.future._command is None:
            # src/inputs/script/calls.ts reads this line.
            header = " ".join([str(task.version), *(parent.id for parent in task.inputs)]).encode() + b"\n"
            size = len(header) + len(task.payload)
            row.update(program=task.program, runner="python", payload=(self.size, size))
            self.parts += header, task.payload
            self.size += size
        self.options = options
        self.futures.append(task.future)
        self.rows.append(row)


def _program_name(function: Any) -> str:
    name = getattr(function, "__name__", None) or getattr(getattr(function, "func", None), "__name__", None)
    return name if isinstance(name, str) else type(function).__name__


def _find_drover() -> str:
    found = os.environ.get("DROVER_EXECUTABLE") or shutil.which(_WRITTEN_BY) or shutil.which("drover")
    if not found:
        raise RunEnded("cannot find the program drover; put it on PATH, or set DROVER_EXECUTABLE")
    return found


def _remote_error(data: memoryview) -> BaseException:
    text, pickled = pickle.loads(data)
    try:
        error: BaseException = pickle.loads(pickled)
    except Exception:
        error = TaskError(f"{text.strip().splitlines()[-1]} (this exception cannot be sent as it is)")
    error.__cause__ = _RemoteTraceback(f'\n"""\n{text}"""')
    return error


def _error_of(future: Future[Any], end: dict[str, Any], data: memoryview) -> BaseException:
    outcome, status = end["outcome"], end.get("status", 0)
    message = f"task {future.id} failed: {end.get('reason', outcome)}"
    if outcome == "timeout":
        return TaskTimeout(message)
    if outcome in ("cancelled", "blocked"):
        return TaskError(message)
    if outcome == "failed" and "value" in end:
        return _remote_error(_part(data, end["value"]))
    if outcome != "failed" or future._command is None:
        return TaskCrashed(message)
    out, err = (
        bytes(_part(data, end[name]["bytes"])).decode(errors="replace") if name in end else ""
        for name in ("stdout", "stderr")
    )
    return CommandFailed(status >> 8 or -(status & 127), future._command, out, err)


class _Client:
    """One drover process and the stream to it. A thread reads the stream and completes the futures."""

    def __init__(self, flags: list[str], is_named: bool, initializer: Any, most_calls: int | None) -> None:
        self.is_named, self.initializer, self.most_calls = is_named, initializer, most_calls
        self.source = _read_script()
        self.has_script = self.source is not None
        self.script: _Script | None = None
        self.started_with = os.getcwd(), dict(os.environ)
        self.worker_argv: list[str] | None = None
        # Held while a request is made and sent, so that parents reach drover before their children.
        self.lock = threading.RLock()
        self.numbers = itertools.count(1)
        self.repeats: collections.Counter[str] = collections.Counter()
        self.versions: dict[types.CodeType, int] = {}
        self.unfinished: dict[str, Future[Any]] = {}
        self.unanswered: dict[int, Callable[[Any], object]] = {}
        self.released: collections.deque[str] = collections.deque()
        self.batch = _Batch()
        self.additions_sent = 0
        self.is_closed = False
        self.end_reason: str | None = None
        with tempfile.TemporaryDirectory(prefix="drover-") as folder:
            ready = self._start(flags, folder)
        self.slots: int = ready["slots"]
        self.setup_path = os.path.abspath(ready["name"] + ".setup")
        # The script that takes an elastic run over writes the same file.
        self.owns_setup = "--elastic" not in flags
        self.is_kept_open = "--keep-open" in flags
        self.reader = threading.Thread(target=self._read, name="drover", daemon=True)
        _clients.add(self)
        self.reader.start()

    def _start(self, flags: list[str], folder: str) -> Any:
        requests, answers = paths = os.path.join(folder, "in"), os.path.join(folder, "out")
        for path in paths:
            os.mkfifo(path, 0o600)
        # With both of its ends open here, drover can open this pipe at any time without taking the stream for ended.
        with open(requests, "r+b", buffering=0), contextlib.ExitStack() as on_failure:
            self.answers = on_failure.enter_context(open(os.open(answers, os.O_RDONLY | os.O_NONBLOCK), "rb"))
            argv = [_find_drover(), "serve", "--client", ",".join(paths), *flags]
            # A launcher that started this script may have left it a descriptor, which MPI needs.
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, close_fds=False, start_new_session=True)
            on_failure.callback(self.process.terminate)
            poller = select.poll()
            poller.register(self.answers, select.POLLIN)
            while not poller.poll(50) and self.process.poll() is None:
                pass
            os.set_blocking(self.answers.fileno(), True)
            try:
                ready = _read_frame(self.answers)[0]
            except EOFError:
                ready = {}
            if ready.get("kind") != "ready":
                if self.process.wait() == 0:
                    # Another copy of the script led the run, and this one has done its share as a worker.
                    sys.exit(0)
                raise RunEnded(f"drover ended with exit code {self.process.returncode}; its message is on stderr")
            self.requests = os.open(requests, os.O_WRONLY)
            on_failure.pop_all()
            return ready

    def check_open(self) -> None:
        if self.is_closed:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if self.end_reason is not None:
            raise RunEnded(self.end_reason)

    def prepare(self, function: Any, call: tuple[Any, ...], future: Future[Any]) -> _Task | None:
        """None if the call cannot be pickled. The future then has that error, as with ProcessPoolExecutor."""
        outer, inputs = _state.inputs, list[Future[Any]]()
        try:
            _state.inputs = inputs
            payload = _dumps(call, self.has_script)
        except Exception as error:
            future.set_exception(error)
            return None
        finally:
            _state.inputs = outer
        if self.worker_argv is None:
            self._write_setup(payload)
        return _Task(future, _program_name(function), payload, inputs, self._version_of(function))

    def _write_setup(self, first_call: bytes) -> None:
        with self.lock:
            if self.worker_argv is not None:
                return
            self.script = _Script.capture(*self.source) if self.source else None
            initializer = self.initializer and _dumps(self.initializer, self.has_script)
            search_path = [os.path.abspath(folder) for folder in sys.path]
            loads_script, changes = b"__main__" in first_call, _Changes.since(*self.started_with)
            setup = _Setup(search_path, sys.argv, self.script, loads_script, initializer, self.most_calls, changes)
            # Workers of an elastic run may be reading the file of an earlier script.
            with open(os.open(self.setup_path + ".new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                pickle.dump(setup, file, 5)
            os.replace(self.setup_path + ".new", self.setup_path)
            home = os.path.dirname(os.path.abspath(__file__))
            home = os.path.dirname(home) if os.path.basename(__file__) == "__init__.py" else home
            boot = f"import sys; sys.path.insert(0, sys.argv[1]); import {__name__} as d; d._work(sys.argv[2])"
            self.worker_argv = [sys.executable, "-c", boot, home, self.setup_path]

    def _version_of(self, function: Any) -> int:
        """A checksum of the function's text and of the script's variables that it mentions."""
        code = self.is_named and getattr(getattr(function, "func", function), "__code__", None)
        if not isinstance(code, types.CodeType):
            return 0
        if code not in self.versions:
            try:
                text = inspect.getsource(code).encode()
            except OSError:
                text = code.co_code + marshal.dumps(code.co_consts, 2)
            variables = self.script.variables if self.script and function.__module__ == "__main__" else {}
            self.versions[code] = zlib.crc32(text + b"".join(variables.get(n, b"") for n in sorted(_names_in(code))))
        return self.versions[code]

    def _id_of(self, task: _Task, options: _Options) -> str:
        """In a named run the id stands for the work, so that the script finds its results whatever its order."""
        stem = re.sub(r"[^\w.-]", "", task.program)[:40] or "task"
        if not self.is_named:
            return f"{stem}-{next(self.numbers)}"
        digest = hashlib.blake2b(task.payload, digest_size=8)
        digest.update(repr((task.future._command, [f.id for f in task.future._parents], options.identity)).encode())
        stem = f"{stem}-{digest.hexdigest()}"
        self.repeats[stem] += 1
        return stem if self.repeats[stem] == 1 else f"{stem}-{self.repeats[stem]}"

    def add(self, task: _Task, options: _Options) -> None:
        """While drover is busy with one request, tasks gather for the next, which costs both sides far less."""
        future, parents = task.future, task.inputs + options.after
        if any(parent._client is not self for parent in parents):
            raise ValueError("a task can wait only for futures of the same executor")
        future._parents = parents
        # A parent that was refused is unknown to drover, so what follows a failure is settled here.
        if self._follow_failure(future):
            return
        with self.lock:
            self.check_open()
            # A request is refused as a whole, so it holds only tasks that would be refused alike.
            if parents or options is not self.batch.options or len(task.payload) >= _BATCH_BYTES:
                self._send_batch()
            future.id = self._id_of(task, options)
            self.unfinished[future.id] = future
            batch = self.batch
            batch.add(task, future._command or self.worker_argv, options)
            if parents or not self.additions_sent or len(batch.rows) >= _BATCH_CALLS or batch.size >= _BATCH_BYTES:
                self._send_batch()

    def _send_batch(self) -> None:
        with self.lock:
            batch, futures = self.batch, self.batch.futures
            if not futures:
                return
            self.batch = _Batch()
            self.additions_sent += 1
            edges = [(parent.id, future.id) for future in futures for parent in future._parents]
            release = [self.released.popleft() for _ in range(len(self.released))]
            request = {"kind": "add", "tasks": batch.rows, "edges": edges, "release": release}
            self._send(request, batch.parts, lambda answer: self._note_addition(futures, answer))

    def _note_addition(self, futures: Iterable[Future[Any]], answer: Any) -> None:
        with self.lock:
            self.additions_sent -= 1
            if not self.additions_sent:
                self._send_batch()
        for future in futures if "error" in answer else ():
            if self.unfinished.pop(future.id, None) and not self._follow_failure(future):
                future.set_exception(ValueError(answer["error"].splitlines()[0]))

    def _follow_failure(self, future: Future[Any]) -> bool:
        """If a parent has failed or was cancelled, gives the future the same end."""
        for parent in future._parents:
            if parent.cancelled():
                future._withdraw()
            elif parent.done() and parent.exception() is not None:
                future.set_exception(parent.exception())
            else:
                continue
            return True
        return False

    def _send(self, request: dict[str, Any], parts: Sequence[bytes] = (), on_answer: Any = None) -> None:
        with self.lock:
            self._send_batch()
            if self.end_reason is not None:
                if on_answer:
                    on_answer({})
                return
            number = next(self.numbers)
            if on_answer:
                self.unanswered[number] = on_answer
            try:
                _write_frame(self.requests, {"version": _PROTOCOL_VERSION, "id": number, **request}, parts)
            except BrokenPipeError:
                pass  # drover has gone, and the reader is about to fail what is unfinished.
            except BaseException:
                # Ctrl-C may have cut the frame short, and nothing can follow that.
                self.process.terminate()
                raise

    def cancel(self, futures: Iterable[Future[Any]]) -> None:
        ids = [future.id for future in futures if not future.done() and not future.running()]
        if not ids:
            return
        answered = threading.Event()

        def on_answer(answer: Any) -> None:
            for task in answer.get("cancelled", ()):
                future = self.unfinished.get(task)
                if future and not future.running():
                    self.unfinished.pop(task)._withdraw()
            answered.set()

        self._send({"kind": "cancel", "tasks": ids, "ifUnstarted": True}, on_answer=on_answer)
        if threading.current_thread() is not self.reader:
            answered.wait()
        # A future's callback runs on the reader's thread, which must then go on reading from here.
        with contextlib.suppress(EOFError):
            while not answered.is_set():
                self._receive()

    def close(self, wait: bool, cancels: bool = False, stops: bool = False) -> None:
        if self not in _clients:
            return
        try:
            self.is_closed = True
            if cancels and not stops:
                self.cancel(list(self.unfinished.values()))
            self._send({"kind": "stop" if stops else "close"})
            if wait and threading.current_thread() is not self.reader:
                self.reader.join()
        except KeyboardInterrupt:
            self._send({"kind": "stop"})
            raise

    def _read(self) -> None:
        self.ends: collections.deque[tuple[dict[str, Any], memoryview]] = collections.deque()
        self.last_words = "drover has ended; if that was an error, its message is on stderr"
        try:
            with contextlib.suppress(EOFError):
                while True:
                    self._receive()
        finally:
            # First, since it frees a thread that is writing and holds the lock.
            self.answers.close()
            with self.lock:
                self.end_reason = self.last_words
                os.close(self.requests)
            while self.unanswered:
                self.unanswered.popitem()[1]({})
            while self.unfinished:
                self.unfinished.popitem()[1].set_exception(RunEnded(self.end_reason))
            self.process.wait()
            self._remove_files()
            _clients.discard(self)

    def _remove_files(self) -> None:
        folder = os.path.dirname(self.setup_path)
        if not self.is_named and os.path.basename(folder).startswith(".drover-"):
            # drover removes its temporary folder itself, unless it is killed.
            shutil.rmtree(folder, ignore_errors=True)
        elif self.owns_setup:
            with contextlib.suppress(FileNotFoundError):
                os.remove(self.setup_path)

    def _receive(self) -> None:
        """Takes one step. A callback may call it again, so ends that are not yet handled wait in a queue."""
        if self.ends:
            return self._finish(*self.ends.popleft())
        message, data = _read_frame(self.answers)
        if message["kind"] == "answer" and message["id"] in self.unanswered:
            self.unanswered.pop(message["id"])(message)
        elif message["kind"] == "events":
            for task in message.get("started", ()):
                future = self.unfinished.get(task)
                if future and not future.running():
                    future.set_running_or_notify_cancel()
            self.ends.extend((end, data) for end in message.get("ended", ()))
        elif message["kind"] == "finished":
            self.last_words = message.get("error") or "the run has been stopped or closed"

    def _finish(self, end: dict[str, Any], data: memoryview) -> None:
        future = self.unfinished.pop(end["task"], None)
        if future is None:
            return
        if end["outcome"] == "done":
            try:
                value = _loads(_part(data, end["value"]))
            except Exception as error:
                future.set_exception(error)
            else:
                future.set_result(value)
        elif end["outcome"] == "cancelled" and not future.running():
            future._withdraw()
        elif end["outcome"] != "blocked" or not self._follow_failure(future):
            future.set_exception(_error_of(future, end, data))
        future._parents = ()


_clients: set[_Client] = set()


@atexit.register
def _finish_at_exit() -> None:
    for client in list(_clients):
        client.close(wait=True, stops=isinstance(getattr(sys, "last_value", None), KeyboardInterrupt))


def _let_go_after_fork() -> None:
    """drover learns of the script's death from the end of the stream, so a forked child must not hold that open."""
    for client in _clients:
        if client.end_reason is None:
            os.close(client.requests)
            client.end_reason = "an executor cannot be used in a forked process"
    _clients.clear()


os.register_at_fork(after_in_child=_let_go_after_fork)


def _call_chunk(function: Callable[..., _T], chunk: Iterable[tuple[Any, ...]]) -> list[_T]:
    return [function(*args) for args in chunk]


def _words(options: Mapping[str, object]) -> list[str]:
    return [word for flag, value in options.items() if value is not None for word in (flag, str(value))]


def _pairs(flag: str, values: Mapping[str, object] | None) -> list[str]:
    return [word for name, value in (values or {}).items() for word in (flag, f"{name}={value}")]


class Executor(concurrent.futures.Executor):
    """Runs calls and commands on this machine or, inside a batch job, on all of its hosts.

    The first five parameters are those of ProcessPoolExecutor. `max_workers` is for each host, and `mp_context` is
    ignored. With `name` the run keeps its state and results in files of that name. `elastic` lets other allocations
    join. `launcher`, as in "mpiexec -n 8", starts drover in place of the batch system's own. `flags` are further
    options of `drover run`.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: object = None,
        initializer: Callable[..., object] | None = None,
        initargs: tuple[Any, ...] = (),
        *,
        max_tasks_per_child: int | None = None,
        name: _Path | None = None,
        elastic: bool = False,
        launcher: str | Sequence[str] | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        if _is_loading_script:
            raise _ScriptLoaded
        for what, count in ("max_workers", max_workers), ("max_tasks_per_child", max_tasks_per_child):
            if count is not None and count <= 0:
                raise ValueError(f"{what} must be greater than 0")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        if elastic and name is None:
            raise ValueError("an elastic run needs a name, by which others find it")
        words = ["--slots", str(max_workers or "auto"), *["--elastic"] * elastic]
        if name is not None:
            words += ["--name", os.fspath(name)]
        if launcher is not None:
            words += ["--launcher", launcher if isinstance(launcher, str) else shlex.join(launcher)]
        words += shlex.split(flags) if isinstance(flags, str) else flags
        self._client = _Client(words, name is not None, initializer and (initializer, initargs), max_tasks_per_child)
        self._options = _Options([], [], [])
        # Dask reads this to decide how many calls to keep in flight. An elastic run may grow at any time.
        self._max_workers = 1024 if elastic else self._client.slots

    def options(
        self,
        *,
        cpus: int | None = None,
        memory: int | str | None = None,
        gpus: float | None = None,
        ranks: int | None = None,
        tries: int | None = None,
        timeout: float | str | None = None,
        runtime: float | str | None = None,
        priority: int | None = None,
        uses: Mapping[str, int] | None = None,
        cwd: _Path | None = None,
        env: Mapping[str, str] | None = None,
        after: Iterable[Future[Any]] = (),
    ) -> Executor:
        """The same executor, with these requests for what is submitted through it.

        Numbers are megabytes and seconds; text is as on a TASK line, such as "2G" or "1h".
        """
        after = list(after)
        if not all(isinstance(parent, Future) for parent in after):
            raise TypeError("after must be a list of this executor's futures")
        timeout, runtime = (f"{span:f}s" if isinstance(span, (int, float)) else span for span in (timeout, runtime))
        requests = {"-c": cpus, "-m": memory, "-g": gpus, "-t": tries, "-p": priority, "-r": runtime}
        words = _words({**requests, "--timeout": timeout}) + _pairs("--uses", uses)
        identity = _words({"--ranks": ranks, "--cwd": cwd and os.fspath(cwd)}) + _pairs("--env", env)
        own = self._options
        view = object.__new__(type(self))
        vars(view).update(vars(self))
        view._options = _Options(own.words + words + identity, own.after + after, own.identity + identity)
        return view

    def submit(self, fn: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:  # type: ignore[override]
        """Schedules `fn(*args, **kwargs)`. A Future anywhere in the arguments is replaced by its result."""
        return self._submit_all(fn, [(fn, args, kwargs)])[0]

    def _submit_all(self, function: Any, calls: Iterable[tuple[Any, ...]]) -> list[Future[Any]]:
        client = self._client
        client.check_open()
        if "--ranks" in self._options.identity:
            raise ValueError("ranks is for commands; a function runs in one process")
        futures: list[Future[Any]] = []
        for call in calls:
            futures.append(Future(client))
            task = client.prepare(function, call, futures[-1])
            if task:
                client.add(task, self._options)
        return futures

    def map(
        self,
        fn: Callable[..., _T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[_T]:
        """Gives the results in order. `timeout` limits the wait for all of them; for one call, see `options`."""
        if chunksize < 1 or (buffersize is not None and buffersize < 1):
            raise ValueError("chunksize and buffersize must be >= 1.")
        deadline = None if timeout is None else time.monotonic() + timeout
        rows = zip(*iterables)
        chunks = iter(lambda: list(itertools.islice(rows, chunksize)), [])
        calls: Iterator[tuple[Any, ...]]
        calls = ((fn, row, {}) for row in rows) if chunksize == 1 else ((_call_chunk, (fn, c), {}) for c in chunks)
        futures = collections.deque(self._submit_all(fn, itertools.islice(calls, buffersize)))

        def results() -> Iterator[_T]:
            try:
                while futures:
                    value = futures[0].result(None if deadline is None else deadline - time.monotonic())
                    futures.popleft()
                    if buffersize is not None and not self._client.is_closed:
                        futures.extend(self._submit_all(fn, itertools.islice(calls, 1)))
                    yield from [value] if chunksize == 1 else value
            finally:
                if not sys.is_finalizing():
                    self._client.cancel(futures)

        return results()

    def command(self, argv: str | Sequence[object], **options: Any) -> Future[subprocess.CompletedProcess[str]]:
        """Schedules a program, or a line for /bin/sh. It takes the keywords of `options`."""
        if not argv:
            raise ValueError("the command is empty")
        if not isinstance(argv, str) and any(isinstance(word, concurrent.futures.Future) for word in argv):
            raise TypeError("a Future cannot be a word of a command; use its result(), or after=[...]")
        future: Future[subprocess.CompletedProcess[str]] = Future(self._client)
        future._command = ["/bin/sh", "-c", argv] if isinstance(argv, str) else [str(word) for word in argv]
        program = "sh" if isinstance(argv, str) else os.path.basename(future._command[0])
        self._client.add(_Task(future, program, b"", []), self.options(**options)._options)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._client.close(wait, cancels=cancel_futures)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: object) -> None:
        # Python shows an exception only after this returns, and an open run would hide it until `drover close`.
        is_stuck = isinstance(error, Exception) and self._client.is_kept_open
        self._client.close(wait=True, stops=is_stuck or isinstance(error, KeyboardInterrupt))


# The worker's process -------------------------------------------------------------------------------------------------

_CALLS_FD, _ANSWERS_FD = 3, 4
_is_loading_script = False


class _ScriptLoaded(BaseException):
    """Ends a worker's import of a script that makes its Executor with no `if __name__ == "__main__"` around it."""


def _definitions_in(node: ast.AST, after_line: int) -> Iterator[ast.stmt]:
    """The imports, functions and classes that an import has passed over, outside any function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.Import, ast.ImportFrom, *_DEFINITIONS)):
            if child.lineno > after_line:
                yield child
        else:
            is_guard = isinstance(child, ast.If) and "__name__" in ast.dump(child.test)
            yield from _definitions_in(child, 0 if is_guard else after_line)


@contextlib.contextmanager
def _loading_script() -> Iterator[None]:
    """What the script prints on the way has been printed once already."""
    global _is_loading_script
    sys.stdout.flush()
    stdout = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    _is_loading_script = True
    try:
        yield
    finally:
        _is_loading_script = False
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)


def _load_script(script: _Script, names: dict[str, Any]) -> None:
    """Imports the script as multiprocessing's `spawn` does, then adds what a `fork` would also have given."""
    _pin_source(script.path, script.text)
    tree, last_line = ast.parse(script.text, script.path), sys.maxsize
    code = compile(tree, script.path, "exec", dont_inherit=True)
    try:
        exec(code, names)
    except _ScriptLoaded as end:
        last_line = next(line for frame, line in traceback.walk_tb(end.__traceback__) if frame.f_code is code)

    def is_current(node: Any) -> bool:
        first_line = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
        return bool(script.lines.get(getattr(node, "name", ""), first_line) == first_line)

    def define(node: ast.stmt) -> bool:
        flags = code.co_flags & __import__("__future__").annotations.compiler_flag
        with contextlib.suppress(Exception):
            exec(compile(ast.Module([node], []), script.path, "exec", flags, dont_inherit=True), names)
            return True
        return False

    # A definition may need a variable, and a variable a class, so each gets a second try. What fails again stays
    # undefined, and a call that needs it says so.
    definitions = [node for node in _definitions_in(tree, last_line) if is_current(node)]
    variables = dict(script.variables)
    for _ in range(2):
        definitions = [node for node in definitions if not define(node)]
        for name in list(variables):
            with contextlib.suppress(Exception):
                _adopt(names, name, variables[name])
                del variables[name]


def _adopt(names: dict[str, Any], name: str, data: bytes) -> None:
    """An equal value is kept, since other objects may refer to it."""
    value = pickle.loads(data)
    with contextlib.suppress(Exception):
        if name in names and _dumps(names[name]) == _dumps(value):
            return
    names[name] = value


def _provide_script(script: _Script | None) -> Callable[[], None]:
    """Replaces `__main__` with a module that loads the script when it is first asked for one of its names."""
    main = sys.modules["__main__"] = sys.modules["__mp_main__"] = types.ModuleType("__mp_main__")
    names = vars(main)

    def load() -> None:
        if script and names.pop("__getattr__", None):
            names.update(__file__=script.path, __package__=script.package)
            with _loading_script():
                _load_script(script, names)

    def look_up(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if not script:
            raise ImportError(f"{name} is not defined in a file, so sending it needs cloudpickle")
        load()
        return getattr(main, name)

    names["__getattr__"] = look_up
    return load


def _failure(error: BaseException) -> tuple[str, bytes]:
    """One line for drover's views, and the exception for the script."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace))
    summary = f"{type(error).__name__}: {error}".splitlines()[0][:300]
    for frame in traceback.extract_tb(trace)[-1:]:
        summary += f" ({os.path.basename(frame.filename)}:{frame.lineno})"
    try:
        pickled = _dumps(error)
    except Exception:
        pickled = b""
    return summary, pickle.dumps((text, pickled), 5)


def _run_call(lengths: Sequence[int], data: memoryview) -> bytes:
    call, *inputs = (data[end - size : end] for end, size in zip(itertools.accumulate(lengths), lengths))
    _state.inputs = [_loads(each) for each in inputs]
    try:
        function, args, kwargs = pickle.loads(call)
    finally:
        _state.inputs = None
    return _dumps(function(*args, **kwargs))


def _buffer_by_line() -> Callable[[], object]:
    """So that `drover logs --follow` shows a line when it is printed, and a crash does not lose it.

    Gives a function that writes out what compiled code has left in the C library's buffer for stdout.
    """
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[attr-defined,union-attr]
    try:
        import ctypes

        libc = ctypes.CDLL(None)
        stdout = ctypes.c_void_p.in_dll(libc, "stdout")
        libc.setlinebuf(stdout)
    except (ImportError, OSError, ValueError):
        return lambda: None  # Python can be built without ctypes, or linked statically.
    return lambda: libc.fflush(stdout)


def _work(setup_path: str) -> NoReturn:
    """Answers calls until drover ends this process; src/runners/function/python.ts is the other side."""
    for fd in _CALLS_FD, _ANSWERS_FD:
        os.set_inheritable(fd, False)
    flush_native = _buffer_by_line()
    with open(setup_path, "rb") as file:
        setup: _Setup = pickle.load(file)
    sys.path[:], sys.argv[:] = setup.path, setup.argv
    load_script, setup_error = _provide_script(setup.script), None
    try:
        if setup.loads_script:
            load_script()
        # After the import, which may read files by the names that they had at the script's start.
        setup.changes.apply()
        if setup.initializer:
            initializer, initargs = pickle.loads(setup.initializer)
            initializer(*initargs)
    except BaseException as error:
        setup_error = error
    calls, pid = open(_CALLS_FD, "rb"), os.getpid()
    _write_frame(_ANSWERS_FD, {})
    with contextlib.suppress(EOFError):
        for count in itertools.count(1):
            head, data = _read_frame(calls)
            os.environ["PMC_TASK"], os.environ["PMC_MEMORY"] = head["id"], str(head["memory"])
            answer: dict[str, Any] = {"isLast": count == setup.most_calls or setup_error is not None}
            before = time.process_time()
            try:
                if setup_error:
                    raise setup_error
                value = _run_call(head["lengths"], data)
            except BaseException as error:
                answer["error"], value = _failure(error)
            answer["cpuSeconds"] = time.process_time() - before
            for stream in sys.stdout, sys.stderr:
                if stream and not stream.closed:
                    stream.flush()
            flush_native()
            # A child that the function has forked may return here too, and must not answer.
            if os.getpid() != pid:
                break
            _write_frame(_ANSWERS_FD, answer, [value])
            del data, value
    os._exit(0)
