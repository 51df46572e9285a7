"""The errors that users see. Any other exception is a fault of the program or its machine."""


class StreamerError(ValueError):
    """A wrong call, or a file that cannot be used. The message names the cause; commands exit with 2."""


class Refusal(StreamerError):
    """One record is invalid and always will be, so it is answered with an error and never retried.

    `code` becomes a metric label: it is one of a fixed few and holds nothing from the record.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
