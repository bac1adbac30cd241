"""Two sandboxes pay one invoice, and the service is charged once. This uses only E2B's SDK."""

import os
import sys

from e2b import Sandbox

PAY = """wget -q -O - --header 'Content-Type: application/json' \
  --post-data '{"invoice": "inv-1001", "cents": 4200}' http://pay.example.com/v1/charges"""


def pay(sandbox: Sandbox) -> str:
    return sandbox.commands.run(PAY).stdout.strip()


def main() -> None:
    if "E2B_DOMAIN" not in os.environ:
        sys.exit("Set the variables in README.md first, or the SDK would call E2B's own service.")

    with Sandbox.create(metadata={"cairn.policy": "payments"}) as first:
        unpaid = first.create_snapshot()
        print("first: ", pay(first))

    # This one knows of no payment, so it pays again.
    with Sandbox.create(unpaid.snapshot_id) as second:
        print("second:", pay(second))
    Sandbox.delete_snapshot(unpaid.snapshot_id)


if __name__ == "__main__":
    main()
