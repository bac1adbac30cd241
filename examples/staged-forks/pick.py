"""Lets three attempts each open a pull request and send an email, and has only the best one's arrive."""

import sys
from pathlib import Path

from cairn import Cairn, Session

HERE = Path(__file__).resolve().parent

# The task is a script that turns a title into a slug. These stand for what a model would propose.
CANDIDATES = {
    "lower-case": "tr A-Z a-z | tr ' ' -",
    "squeeze-and-trim": "tr A-Z a-z | sed -E 's/[^a-z0-9]+/-/g; s/^-|-$//g'",
    "squeeze": "tr A-Z a-z | sed -E 's/[^a-z0-9]+/-/g'",
}


def attempt(fork: Session, name: str) -> int:
    fork.exec(["sh", "/work/attempt.sh", name, CANDIDATES[name]], timeout="5m", check=True)
    passed = int(fork.exec(["sh", "/work/check.sh"], timeout="2m", check=True).stdout)
    print(f"{name}: {passed} of 4, with {len(list(fork.proposals()))} writes staged")
    return passed


def main(template: str) -> None:
    with Cairn() as client, client.sessions.create(template, policy="staged-forks", on_destroy="purge") as session:
        session.files.upload(HERE / "attempt.sh", "/work/attempt.sh")
        session.files.upload(HERE.parent / "best-of-n" / "check.sh", "/work/check.sh")
        started = session.checkpoint().fork(len(CANDIDATES), writes="staged", deadline_in="30m", on_destroy="purge")
        forks = dict(zip(CANDIDATES, started, strict=True))
        scores = {name: attempt(fork, name) for name, fork in forks.items()}
        *_, second, best = sorted(scores, key=lambda name: scores[name])

        diff = client.diff(forks[second], forks[best], path="/work")
        print(f"from {second} to {best}:")
        for file in diff.files:
            print(f"  {file.change} {file.path}")
        for pair in diff.proposals:
            if proposal := pair.b or pair.a:
                print(f"  {pair.change} {proposal.method} {proposal.path}")

        promotion = forks[best].promote()
        print(f"promoted {best}: sent {len(promotion.proposals)}, rejected {promotion.rejected}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "base")
