"""A PE that is refused a call may go on, and its peers would then wait for that call for ever. The library tells them
of its own refusals. These decorators have it tell them of the package's."""

import functools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_REFUSALS = (TypeError, ValueError, IndexError, RuntimeError)


def _telling(
    call: Callable[_Arguments, _Result], tell: Callable[[Mapping[str, Any]], None]
) -> Callable[_Arguments, _Result]:
    @functools.wraps(call)
    def wrapper(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return call(*arguments, **options)
        except _REFUSALS as error:
            if not vars(error).get("_peers_know"):
                vars(error)["_peers_know"] = True
                # If the team or the signal is itself what was wrong, nobody can be told.
                with suppress(*_REFUSALS, AttributeError, KeyError):
                    tell(dict(zip(call.__code__.co_varnames, arguments, strict=False)) | options)
            raise

    return wrapper


def collective(call: Callable[_Arguments, _Result], name: str | None = None) -> Callable[_Arguments, _Result]:
    """For a job's method that is a call over its `team`, or over the job if it has none."""

    def tell(given: Mapping[str, Any]) -> None:
        job = given["self"]
        team = job._handle_of(given["team"]) if "team" in given else job._core.team
        job._core.owe_collective(name or call.__name__, team, given.get("stream") is not None)

    return _telling(call, tell)


def signalling(call: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a job's method that updates the `signal` of its `pe`."""

    def tell(given: Mapping[str, Any]) -> None:
        pe = given.get("pe")
        given["self"]._core.owe_signal(call.__name__, given["signal"], pe if isinstance(pe, int) else -1)

    return _telling(call, tell)
