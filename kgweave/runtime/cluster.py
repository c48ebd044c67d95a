"""Run the tasks of one step on the workers of a Dask cluster.

Arguments and results travel as bytes. So a worker can spill a result to its disk, and no task can
change what another one reads. The scheduler holds the arguments of each task, so it can repeat the
task, and those that led to it, if a worker dies.
"""

import io
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from kgweave.errors import ClusterError, KgweaveError
from kgweave.runtime.pickling import dump_value, load_value
from kgweave.runtime.resources import release_free_memory


class RemoteValue(NamedTuple):
    """A result that stays on the cluster. A later task with the same shared objects can take it."""

    future: Any


class ClusterStep:
    def __init__(self, client: Any, name: str, shared_objects: Sequence[object]) -> None:
        """The `shared_objects` are sent once, however many arguments and results refer to them."""
        self._client, self._name, self._shared_objects = client, name, shared_objects
        self._shared_future = self._submit_call(bytes, _dump_bytes(list(shared_objects), ()))

    def map_tasks(
        self,
        function: Callable[..., Any],
        tasks: Mapping[int, tuple[Any, ...]],
        summarize: Callable[[Any], Any] | None = None,
    ) -> Iterator[tuple[int, Any]]:
        """Yield the key and the result of each task, in order of completion.

        With `summarize`, a result is the summary of the function's value and its `RemoteValue`.
        """
        import distributed

        futures = {}
        for key, task in tasks.items():
            remote = {i: item.future for i, item in enumerate(task) if type(item) is RemoteValue}
            arguments = [None if index in remote else item for index, item in enumerate(task)]
            call = _dump_bytes((function, arguments, list(remote), summarize), self._shared_objects)
            future = self._submit_call(_run_task, self._shared_future, call, *remote.values())
            futures[self._submit_call(itemgetter(1), future) if summarize else future] = key, future
        try:
            for done in distributed.as_completed(list(futures), loop=self._client.loop):
                (key, future), content = futures.pop(done), done.result()
                value = load_value(
                    io.BytesIO(content if summarize else content[0]), self._shared_objects
                )
                yield key, (value, RemoteValue(future)) if summarize else value
        except KgweaveError:
            raise
        except Exception as error:
            cause = f"the cluster could not finish the step {self._name!r}"
            raise ClusterError(f"{cause}: {type(error).__name__}: {error}") from error
        finally:
            for done, (_, future) in futures.items():
                done.release()
                future.release()

    def _submit_call(self, *call: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, key=f"kgweave-{self._name}-{os.urandom(8).hex()}")


def _dump_bytes(value: object, shared_objects: Sequence[object]) -> bytes:
    dump_value(value, stream := io.BytesIO(), shared_objects)
    return stream.getvalue()


def _run_task(
    shared: bytes, call: bytes, *remote_values: tuple[bytes, bytes]
) -> tuple[bytes, bytes]:
    """Return the value and its summary."""
    release_free_memory()
    shared_objects = load_value(io.BytesIO(shared), ())
    function, arguments, indices, summarize = load_value(io.BytesIO(call), shared_objects)
    for index, (content, _) in zip(indices, remote_values, strict=True):
        arguments[index] = load_value(io.BytesIO(content), shared_objects)
    value = function(*arguments)
    release_free_memory()
    return _dump_bytes(value, shared_objects), _dump_bytes(
        summarize and summarize(value), shared_objects
    )
