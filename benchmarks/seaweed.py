"""A real S3 server on the loopback address, for the checks that a mock cannot make."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from pagemill.engine.errors import Outage, UserError

BUCKET = "pagemill"
_START_SECONDS = 180


@contextmanager
def seaweed() -> Iterator[dict[str, str]]:
    """Starts SeaweedFS with an empty `BUCKET`, and yields the AWS_ variables that reach it."""
    if not (program := shutil.which(os.environ.get("PAGEMILL_WEED", "weed"))):
        raise UserError("SeaweedFS is not installed; put weed on PATH, or set PAGEMILL_WEED")
    names = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": "pagemill",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    keys = {"accessKey": "pagemill", "secretKey": environment["AWS_SECRET_ACCESS_KEY"]}
    user = {"name": "pagemill", "credentials": [keys], "actions": ["Admin"]}
    with tempfile.TemporaryDirectory(prefix="pagemill-weed-") as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [user]}))
        options = ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": f"{folder}/filer.sock",
            "s3": "true",
            "s3.config": f"{folder}/s3.json",
            "s3.localSocket": f"{folder}/s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [program, "server", *(f"-{name}={value}" for name, value in options.items())]
        with (log := Path(folder, "log")).open("w") as output:
            server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        try:
            _make_bucket(server, environment, log)
            yield environment
        finally:
            server.kill()
            server.wait()


_PARTS = "master", "volume", "filer", "s3"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def _make_bucket(server: subprocess.Popen[bytes], environment: dict[str, str], log: Path) -> None:
    client = boto3.client(
        "s3",
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
        region_name=environment["AWS_DEFAULT_REGION"],
        config=Config(retries={"total_max_attempts": 1}, defaults_mode="standard"),
    )
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"1")  # volumes come up last
            client.delete_object(Bucket=BUCKET, Key="ready")
            return
        except (BotoCoreError, ClientError):
            time.sleep(0.5)
    raise Outage(f"SeaweedFS did not start: {log.read_text(errors='replace')[-300:]}")
