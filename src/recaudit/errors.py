"""The errors that recaudit raises on purpose. The command line prints each as one message and exits with 2."""

from importlib.util import find_spec
from os import PathLike


class RecauditError(Exception):
    """The request could not be carried out; the message says why and what to do."""


class InputError(RecauditError):
    """A file cannot be read as what it seems to be."""

    def __init__(self, cause: str, file: str | PathLike[str] | None = None, line: int | None = None) -> None:
        self.cause, self.file, self.line = cause, file, line
        place = "" if file is None else f"{file}: " if line is None else f"{file}:{line}: "
        super().__init__(place + cause)


class RefusedError(RecauditError):
    """The input is readable, but going on would give a wrong result or destroy something."""


class MissingExtraError(RecauditError):
    """An optional dependency is not installed."""


_EXTRA_MODULES = {
    "neural": ("torch", "safetensors"),
    "embeddings": ("sentence_transformers",),
    "ray": ("ray",),
    "hub": ("huggingface_hub",),
}


def has_extra(extra: str) -> bool:
    return all(find_spec(module) is not None for module in _EXTRA_MODULES[extra])


def require_extra(extra: str, purpose: str) -> None:
    if not has_extra(extra):
        raise MissingExtraError(
            f'{purpose} needs the {extra} extra: in the recaudit checkout, pip install ".[{extra}]"'
        )
