"""Serves SQS and SES with moto at a host and port, to one key, which it writes to key.json."""

import json
import signal
import sys
from pathlib import Path

import boto3
from moto import settings
from moto.server import ThreadedMotoServer

signal.signal(signal.SIGINT, signal.SIG_DFL)
host, port = sys.argv[1:]
ThreadedMotoServer(ip_address=host, port=int(port)).start()

session = boto3.Session(aws_access_key_id="none", aws_secret_access_key="none", region_name="us-east-1")
iam, sqs, ses = (session.client(name, endpoint_url=f"http://{host}:{port}") for name in ("iam", "sqs", "ses"))
sqs.create_queue(QueueName="orders")
ses.verify_email_identity(EmailAddress="agent@example.com")
iam.create_user(UserName="agent")
policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
iam.put_user_policy(UserName="agent", PolicyName="all", PolicyDocument=json.dumps(policy))
key = iam.create_access_key(UserName="agent")["AccessKey"]

settings.INITIAL_NO_AUTH_ACTION_COUNT = 0  # it checks signatures from here on
Path("key.json").write_text(json.dumps({name: key[name] for name in ("AccessKeyId", "SecretAccessKey")}))
signal.pause()
