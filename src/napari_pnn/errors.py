"""The errors that a user can put right, as opposed to bugs."""

from pathlib import Path


class InputError(Exception):
    """Bad input. The message is one line that names the file, if there is one, and the cause."""


class MissingChoiceError(InputError):
    """The input leaves something open that must not be guessed, such as the pixel size.

    `option` names the argument that settles it. The command line turns that into its flag
    (`pixel_um` is `--pixel-um`), and the docks into a question, offering `choices` if any.
    """

    def __init__(self, message: str, option: str, choices: tuple[str, ...] = ()) -> None:
        # All three go to the base class so that the error can cross to another process.
        super().__init__(message, option, choices)
        self.option = option
        self.choices = choices

    def __str__(self) -> str:
        return str(self.args[0])


class StorageError(InputError):
    """The study file cannot be read or written. `cause` says why without naming it."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"
