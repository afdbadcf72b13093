"""An S3-compatible server."""

from contextlib import contextmanager
from types import SimpleNamespace

import boto3
import pytest
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem


@contextmanager
def s3_bucket(name):
    """Sets the variables that lead to it. Gives them as `env`, and a `client`."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    values = {"ENDPOINT_URL": url, "ENDPOINT_URL_S3": url, "EC2_METADATA_DISABLED": "true"}
    values |= {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy", "DEFAULT_REGION": "us-east-1"}
    env = {f"AWS_{key}": value for key, value in values.items()}
    with pytest.MonkeyPatch.context() as patch:
        for key, value in env.items():
            patch.setenv(key, value)
        client = boto3.client("s3", endpoint_url=url)
        client.create_bucket(Bucket=name)
        # A kept client would speak to another test's server.
        S3FileSystem.clear_instance_cache()
        yield SimpleNamespace(env=env, client=client)
    S3FileSystem.clear_instance_cache()
    server.stop()
