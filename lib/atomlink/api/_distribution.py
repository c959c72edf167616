"""What a call says when it needs more than the light distribution has."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from atomlink.errors import InputError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_ONLY_IN_THE_FULL_ONE = {
    *("delta", "py4j", "pyspark", "keras", "tensorboard", "tensorflow", "gensim", "xgboost", "sklearn"),
    *("matplotlib", "pandas", "fsspec", "hdfs_native"),
}


def saying_what_to_install(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **options)
        except ModuleNotFoundError as error:
            if (package := str(error.name).partition(".")[0]) not in _ONLY_IN_THE_FULL_ONE:
                raise
            raise InputError(
                f"This needs {package}, which atomlink-light does not bring. For the full distribution: "
                "pip uninstall atomlink-light && pip install atomlink"
            ) from None

    return call
