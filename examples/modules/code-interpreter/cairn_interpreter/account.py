"""The account that runs cells."""

import os
import pwd

NAME = "user"


def enter() -> None:
    """Continue as that account, in its home."""
    account = pwd.getpwnam(NAME)
    if os.getuid() == 0:
        os.initgroups(NAME, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
    elif os.getuid() != account.pw_uid:
        raise SystemExit(f"user {os.getuid()} cannot run cells as {NAME!r}: make the image's USER root or {NAME}")
    os.environ.update(HOME=account.pw_dir, USER=NAME, LOGNAME=NAME)
    os.chdir(account.pw_dir)
