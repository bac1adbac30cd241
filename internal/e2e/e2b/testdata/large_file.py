import hashlib
import io
import random

from e2b import Sandbox

SIZE = 1 << 30
BLOCK = random.randbytes(1 << 16)


class Source(io.RawIOBase):
    def __init__(self):
        self.at, self.sum = 0, hashlib.sha256()

    def readable(self):
        return True

    def readinto(self, buffer):
        start = self.at % len(BLOCK)
        data = BLOCK[start:][: min(len(buffer), SIZE - self.at)]
        buffer[: len(data)] = data
        self.at += len(data)
        self.sum.update(data)
        return len(data)


with Sandbox.create(timeout=7200, request_timeout=0) as box:
    source, received = Source(), hashlib.sha256()
    box.files.write("/large", source, use_octet_stream=True, request_timeout=0)
    assert box.files.get_info("/large").size == SIZE
    for data in box.files.read("/large", format="stream", request_timeout=0):
        received.update(data)
    assert received.digest() == source.sum.digest()
