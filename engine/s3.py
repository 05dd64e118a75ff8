"""Requests to S3. A missing object is a FileNotFoundError, and every other failure an Outage.

An Outage is neither a UserError nor an OSError, so no caller can take it for a bad document.
"""

import errno
import io
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from itertools import chain, count, islice
from typing import IO, Any, NamedTuple, TypeVar

from pagemill.engine.errors import Outage

T = TypeVar("T")

THREADS = 16
PART_BYTES = 32 << 20  # of an upload, which may have 10,000 parts
BLOCK_BYTES = 512 << 10  # a request costs more than reading this much in vain
PAUSE_SECONDS = 0.2
_ATTEMPTS = 8  # botocore's, for throttling, server errors and connections
_OWN_ATTEMPTS = 5
_LARGEST_COPY = 5 << 30


class Found(NamedTuple):
    url: str
    size: int
    etag: str
    written: float


class Refused(Outage):
    """S3 answered, with an error."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


def head(url: str) -> Found | None:
    try:
        return _found(url, _call("head_object", url))
    except FileNotFoundError:
        return None


def scan(prefix: str, *, after: str = "", deep: bool = True, page: int = 1000) -> Iterator[Found]:
    """The objects whose URLs start with `prefix`, in order, with one page in memory at a time."""
    bucket, key = _split(prefix)
    asked: dict[str, Any] = {"Bucket": bucket, "Prefix": key, "MaxKeys": page}
    asked |= {"StartAfter": _split(after)[1]} if after else {}
    asked |= {} if deep else {"Delimiter": "/"}
    while True:
        reply = _request(prefix, lambda s3: s3.list_objects_v2(**asked))
        for each in reply.get("Contents", ()):
            if not each["Key"].endswith("/"):  # what consoles make of an empty folder
                url, etag = f"s3://{bucket}/{each['Key']}", each["ETag"].strip('"')
                yield Found(url, each["Size"], etag, each["LastModified"].timestamp())
        if not reply.get("IsTruncated"):
            return
        asked["ContinuationToken"] = reply["NextContinuationToken"]


def read(url: str, start: int = 0, end: int | None = None) -> bytes:
    span = f"{start}-{'' if end is None else end - 1}" if start or end is not None else ""
    return b"" if start == end else _get(url, span)[0]


def download(url: str, file: IO[bytes]) -> Found:
    """Says which version of the object it wrote."""

    def fill(s3: Any) -> Found:
        reply = s3.get_object(**_address(url))
        file.seek(0)
        file.truncate()
        file.writelines(reply["Body"].iter_chunks(1 << 20))
        file.flush()
        return _found(url, reply)

    return _request(url, fill)


def write(url: str, chunks: Iterable[bytes], *, overwrite: bool = False) -> bool:
    """False if the name was taken, perhaps by an attempt of this call whose reply was lost."""
    condition = {} if overwrite else {"IfNoneMatch": "*"}
    parts = _parts(chunks)
    first = list(islice(parts, 2))
    try:
        if len(first) == 1:
            _call("put_object", url, Body=first[0], **condition)
        else:
            _write_parts(url, chain(first, parts), condition)
    except Refused as error:
        # S3 ends an upload in parts that met a conflict, or whose completion went unheard.
        ended = error.code in ("NoSuchUpload", "ConditionalRequestConflict")
        if error.code != "PreconditionFailed" and not (ended and condition and head(url)):
            raise
        return False
    return True


def copy(source: str, url: str, size: int) -> None:
    origin = _address(source)
    if size < _LARGEST_COPY:
        _call("copy_object", url, CopySource=origin)
    else:
        _request(url, lambda s3: s3.copy(origin, *_split(url)))


def delete(url: str) -> None:
    with suppress(FileNotFoundError):
        _call("delete_object", url)


class Reader(io.RawIOBase):
    """An object as a file. It starts with the end, where Parquet has its footer."""

    def __init__(self, url: str) -> None:
        self.url, self.position = url, 0
        tail, self.size = _get(url, f"-{BLOCK_BYTES}")
        self.blocks = [(self.size - len(tail), tail)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def read(self, size: int | None = -1) -> bytes:
        start = min(self.position, self.size)
        self.position = end = (
            self.size if size is None or size < 0 else min(start + size, self.size)
        )
        for offset, block in self.blocks:
            if offset <= start and end <= offset + len(block):
                return block[start - offset : end - offset]
        block = read(self.url, start, max(end, start + BLOCK_BYTES))
        self.blocks[1:] = [(start, block)]
        return block[: end - start]

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def peek(self, size: int = 0) -> bytes:
        """Without it, Python reads a line one byte at a time."""
        start, data = self.position, self.read(1024)
        self.position = start
        return data


class _Stopwatch:
    """Runs while any thread of this process waits for S3."""

    def __init__(self) -> None:
        self.lock, self.waiting, self.since, self.total = threading.Lock(), 0, 0.0, 0.0

    def add(self, threads: int) -> float:
        with self.lock:
            now = time.monotonic()
            self.total += (now - self.since) * bool(self.waiting)
            self.waiting, self.since = self.waiting + threads, now
            return self.total


_stopwatch, _starting = _Stopwatch(), threading.Lock()


def seconds_waited() -> float:
    """Time limits leave this out, so that a slow S3 is not taken for a page that hangs."""
    return _stopwatch.add(0)


def client() -> Any:
    settings = tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
    with _starting:
        return _client(os.getpid(), settings)


@lru_cache(maxsize=1)
def _client(process: int, settings: object) -> Any:
    """One for each process, since connections do not survive a fork."""
    import boto3
    import botocore.session
    from botocore.config import Config
    from botocore.utils import parse_timestamp

    def parse_time(text: str) -> Any:  # botocore's own takes most of a listing's time
        return datetime.fromisoformat(text) if text[-1:] == "Z" else parse_timestamp(text)

    session = botocore.session.get_session()
    session.get_component("response_parser_factory").set_parser_defaults(
        timestamp_parser=parse_time
    )
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        for provider in ("iam-role", "container-role"):  # both ask a metadata address
            session.get_component("credential_provider").remove(provider)
    attempts = session.get_config_variable("max_attempts") or _ATTEMPTS
    config = Config(
        retries={"mode": "standard", "total_max_attempts": attempts},
        defaults_mode="standard",  # "auto" asks a metadata address for the region
        connect_timeout=10,
        read_timeout=30,
        max_pool_connections=THREADS,
        # Many stores other than Amazon's refuse its newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.Session(botocore_session=session).client("s3", config=config)


def _call(operation: str, url: str, **arguments: Any) -> Any:
    return _request(url, lambda s3: getattr(s3, operation)(**_address(url), **arguments))


def _request(url: str, send: Callable[[Any], T]) -> T:
    """Retries what botocore does not: a broken body, a conflict, and a denial, which may pass."""
    from botocore import exceptions as faults
    from urllib3.exceptions import HTTPError

    broken = faults.ResponseStreamingError, faults.IncompleteReadError, HTTPError
    with _waiting():
        for attempt in count(1):
            try:
                return send(client())
            except faults.ClientError as error:
                status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
                if status not in (403, 409) or attempt == _OWN_ATTEMPTS:
                    raise _refusal(url, status, error.response.get("Error", {})) from None
            except faults.NoCredentialsError:
                raise Outage(
                    f"no credentials for {url}; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
                    "AWS_SECRET_ACCESS_KEY, or for an instance role AWS_EC2_METADATA_DISABLED=false"
                ) from None
            except (faults.BotoCoreError, HTTPError, ValueError) as error:
                # Each time-out may have had all of botocore's attempts.
                most = 2 if isinstance(error, faults.ReadTimeoutError) else _OWN_ATTEMPTS
                if not isinstance(error, broken) or attempt >= most:
                    cause = " ".join(str(error).split())
                    fix = "check the network and the AWS settings, and run again"
                    raise Outage(f"cannot reach {url} ({cause}); {fix}") from None
            time.sleep(random.uniform(0, PAUSE_SECONDS * 2**attempt))
    raise AssertionError("unreachable")


@contextmanager
def _waiting() -> Iterator[None]:
    _stopwatch.add(1)
    try:
        yield
    finally:
        _stopwatch.add(-1)


def _refusal(url: str, status: int | None, error: dict[str, str]) -> Exception:
    code = error.get("Code", "")
    if code in ("NoSuchKey", "404"):
        return FileNotFoundError(errno.ENOENT, "No such object", str(url))
    if code == "NoSuchBucket":
        return Refused(f"there is no bucket {_split(url)[0]}; create it, or check the name", code)
    fix = "check the credentials and their rights" if status in (400, 401, 403) else "run again"
    answer = code if code == str(status) else f"{status} {code}"  # a HEAD has only the number
    message = f"S3 answers {answer} for {url}; {fix}"
    return Refused(message, {412: "PreconditionFailed", 416: "InvalidRange"}.get(status or 0, code))


def _get(url: str, span: str) -> tuple[bytes, int]:
    """Some bytes, and the size of the whole."""

    def get(s3: Any) -> tuple[bytes, int]:
        reply = s3.get_object(**_address(url), **({"Range": f"bytes={span}"} if span else {}))
        data = reply["Body"].read()
        return data, int(reply.get("ContentRange", "").partition("/")[2] or len(data))

    try:
        return _request(url, get)
    except Refused as error:
        if error.code != "InvalidRange":
            raise
        return b"", 0  # an empty object has no range at all


def _parts(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while len(held) > PART_BYTES:
            yield bytes(held[:PART_BYTES])
            del held[:PART_BYTES]
    yield bytes(held)


def _write_parts(url: str, parts: Iterable[bytes], condition: dict[str, str]) -> None:
    upload = {"UploadId": _call("create_multipart_upload", url)["UploadId"]}
    try:
        sent = []
        for number, part in enumerate(parts, 1):
            reply = _call("upload_part", url, PartNumber=number, Body=part, **upload)
            sent.append({"PartNumber": number, "ETag": reply["ETag"]})
        whole = {"MultipartUpload": {"Parts": sent}}
        _call("complete_multipart_upload", url, **whole, **upload, **condition)
    except BaseException:
        with suppress(Outage, FileNotFoundError):  # or its parts are paid for, unseen, for ever
            _call("abort_multipart_upload", url, **upload)
        raise


def _found(url: str, reply: dict[str, Any]) -> Found:
    etag = reply["ETag"].strip('"')
    return Found(url, reply["ContentLength"], etag, reply["LastModified"].timestamp())


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def _address(url: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), _split(url), strict=True))
