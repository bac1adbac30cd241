"""Uploads /data to S3, reads it back, and sends a message with each of SQS and SES. It is given no key."""

import sys
from pathlib import Path

import boto3

s3_url, aws_url, bucket, key, queue = sys.argv[1:]
s3 = boto3.client("s3", endpoint_url=s3_url)
s3.upload_file("/data", bucket, key)
if s3.get_object(Bucket=bucket, Key=key)["Body"].read() != Path("/data").read_bytes():
    sys.exit("the object is not what was uploaded")

print(boto3.client("sqs", endpoint_url=aws_url).send_message(QueueUrl=queue, MessageBody="Please pay.")["MessageId"])
email = boto3.client("ses", endpoint_url=aws_url).send_email(
    Source="agent@example.com",
    Destination={"ToAddresses": ["ann@example.org"]},
    Message={"Subject": {"Data": "Invoice"}, "Body": {"Text": {"Data": "Please pay."}}},
)
print(email["MessageId"])
