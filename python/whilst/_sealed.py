"""Classes that only this package makes, so that their constructors are free to change."""

from collections.abc import Callable
from typing import NoReturn, ParamSpec, TypeVar, cast

Arguments = ParamSpec("Arguments")
Made = TypeVar("Made")


class Sealed(type):
    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(f"whilst.{cls.__name__} has no constructor: its help says what gives one")


def make(cls: Callable[Arguments, Made], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Made:
    return cast(Made, type.__call__(cast(type, cls), *args, **kwargs))
