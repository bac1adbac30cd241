"""Uses S3 and SQS at the endpoint in the environment, and prints what came of it."""

import functools
import io
import os
import ssl
import sys
import urllib.request

import boto3
from boto3.s3.transfer import TransferConfig
from botocore.config import Config

bucket, prefix = sys.argv[1:]
client = functools.partial(boto3.client, endpoint_url=os.environ["AWS_ENDPOINT_URL"])
s3 = client("s3")

for name, size in (("empty", 0), ("a b+é", 1000), ("parts", 6 << 20)):
    data, copy = os.urandom(size), io.BytesIO()
    parts = TransferConfig(multipart_threshold=5 << 20, multipart_chunksize=5 << 20)
    s3.upload_fileobj(io.BytesIO(data), bucket, prefix + name, Config=parts)
    s3.download_fileobj(bucket, prefix + name, copy)
    print(copy.getvalue() == data)
print(s3.list_objects_v2(Bucket=bucket, Prefix=prefix + "a b+")["KeyCount"])

trust = ssl.create_default_context(cafile=os.environ["AWS_CA_BUNDLE"])
for signer in (s3, client("s3", config=Config(signature_version="s3v4"))):
    url = signer.generate_presigned_url("get_object", {"Bucket": bucket, "Key": prefix + "a b+é"})
    print(len(urllib.request.urlopen(url, context=trust).read()))

print(client("sqs").send_message(QueueUrl="queue", MessageBody="hello")["MessageId"])
