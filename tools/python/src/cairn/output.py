"""What a command wrote."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Chunk:
    """A part of "stdout" or "stderr". In `text`, a character that is split over two chunks comes with the second."""

    stream: str
    data: bytes
    text: str


@dataclass(frozen=True)
class Result:
    """A command that has ended. After a signal, `exit_code` is 128 plus its number.

    `dropped_bytes` counts output that the guest discarded before it was read, as it does a detached command's oldest.
    """

    exit_code: int
    stdout_bytes: bytes
    stderr_bytes: bytes
    dropped_bytes: int = 0

    @property
    def stdout(self) -> str:
        """Standard output as UTF-8, with U+FFFD for whatever is not."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        """Standard error as UTF-8, with U+FFFD for whatever is not."""
        return self.stderr_bytes.decode(errors="replace")
