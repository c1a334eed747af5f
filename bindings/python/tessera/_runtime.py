"""The process's runtime: when it starts and ends, and how Ctrl-C reaches a call."""

import os
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from ._library import Error, Handle, call, from_values, to_values

Result = TypeVar("Result")

#: A job on fewer entries ends within a fraction of a second, even if it fills completely.
_BRIEF_ENTRIES = 2000

_lock = threading.RLock()
_options: dict[str, Any] = {}
_held: "Handle | None" = None
_alive: "Callable[[], Handle | None]" = weakref.ref(Handle())


def runtime() -> Handle:
    """Starts it if need be. Whatever goes on using it has to keep the handle."""
    global _held, _alive
    with _lock:
        _held = _held or _alive()
        if _held is None:
            started = Handle()
            call("runtime_create", to_values({"distributed": False, **_options}), started.place)
            _held, _alive = started, weakref.ref(started)
        return _held


def _let_go() -> None:
    """The runtime ends unless an object or a call is using it. Then a child of fork can start its own."""
    global _held
    _lock.acquire()
    _held = None


os.register_at_fork(before=_let_go, after_in_parent=_lock.release, after_in_child=_lock.release)


def configure(**options: Any) -> None:
    """Restarts the runtime with these options, such as threads, gpus and memory_limit, and no others."""
    global _options
    _let_go()
    try:
        if _alive() is not None:
            raise Error(
                "a SparseQR, a SparseOperator or a call is using the runtime; configure it before them"
            )
        before, _options = _options, options
        try:
            runtime()
        except Error:
            _options = before
            raise
    finally:
        _lock.release()


class Errands:
    """What a job has the thread that waits for it do. What an errand raises there ends the job."""

    def __init__(self) -> None:
        self._asked: "queue.SimpleQueue[Callable[[], int] | None]" = queue.SimpleQueue()
        self._answers: "queue.SimpleQueue[int | None]" = queue.SimpleQueue()

    def run(self, errand: Callable[[], int]) -> "int | None":
        """Gives None if that thread has given up."""
        self._asked.put(errand)
        answer = self._answers.get()
        if answer is None:
            self.give_up()
        return answer

    def end(self) -> None:
        self._asked.put(None)

    def give_up(self) -> None:
        self._answers.put(None)

    def serve(self) -> None:
        """Until the job ends."""
        while True:
            try:
                # The system may give a signal to any thread, which would not end a wait without a limit.
                errand = self._asked.get(timeout=0.05)
            except queue.Empty:
                continue
            if errand is None:
                return
            self._answers.put(errand())


def interruptibly(entries: float, job: Callable[[], Result], errands: "Errands | None" = None) -> Result:
    """Only the main thread sees signals, and only while it runs Python. So another does the job."""
    if errands is None:
        if entries < _BRIEF_ENTRIES or threading.current_thread() is not threading.main_thread():
            return job()
        errands = Errands()
    stop = Handle()
    call("stop_create", stop.place)
    results: list[Result] = []
    errors: list[BaseException] = []
    end = errands.end

    def work() -> None:
        try:
            call("stop_obey", stop)
            results.append(job())
        except BaseException as error:
            errors.append(error)
        finally:
            end()

    worker = threading.Thread(target=work, name="tessera")
    try:
        worker.start()
        errands.serve()
    except BaseException:
        errands.give_up()
        call("stop_request", stop)
        raise
    finally:
        if worker.ident is not None:
            worker.join()
    if errors:
        raise errors.pop()
    return results.pop()


def created_on_runtime(name: str, entries: float, *arguments: object) -> Handle:
    """An object that keeps the runtime and its last argument alive, but only once it exists."""
    handle = Handle(keeps=(runtime(), arguments[-1]))
    try:
        interruptibly(entries, lambda: call(name, runtime(), *arguments, handle.place))
    except BaseException:
        handle.keeps = None
        raise
    return handle


def info() -> dict[str, Any]:
    """What the runtime found and took."""
    machine = Handle()
    call("runtime_summary", runtime(), machine.place)
    return from_values(machine)


def calibrate(
    *,
    full: bool = False,
    only: str = "",
    again: bool = False,
    overwrite: bool = False,
    progress: "Callable[[str, float], object] | None" = None,
) -> None:
    """Measures this machine's cost laws into its profile, which later plans go by."""
    options = to_values(
        {"full": full, "only": only, "again": again, "overwrite": overwrite, "progress": progress}
    )
    interruptibly(float("inf"), lambda: call("calibrate", runtime(), options))
