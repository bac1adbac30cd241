from collections.abc import AsyncIterator

from .._wire import Page, Route
from ..models import Proposal, ProposedWrite
from .transport import AsyncTransport


def proposal_id(proposal: Proposal | str) -> str:
    return proposal if isinstance(proposal, str) else proposal.id


class AsyncProposals:
    """The writes that a project's sessions have made, and that wait for a decision or have had one."""

    def __init__(self, api: AsyncTransport) -> None:
        self._api = api

    def list(
        self, *, session: str | None = None, checkpoint: str | None = None, state: str | None = None
    ) -> AsyncIterator[Proposal]:
        """Yield the proposals that match, oldest first."""
        query = {"session": session, "checkpoint": checkpoint, "state": state}
        return self._api.pages(Page[Proposal], Route.LIST_PROPOSALS, query=query)

    async def get(self, proposal: Proposal | str) -> Proposal:
        """Return a proposal as it is now."""
        return await self._api.fetch(Proposal, Route.GET_PROPOSAL, proposal_id(proposal))

    async def content(self, proposal: Proposal | str) -> ProposedWrite:
        """Return the write that would be sent. A guest chose it, so escape what you display."""
        return await self._api.fetch(ProposedWrite, Route.GET_PROPOSED_WRITE, proposal_id(proposal))

    async def approve(self, proposal: Proposal | str) -> Proposal:
        """Send the write, unless that has been done."""
        return await self._api.fetch(Proposal, Route.APPROVE, proposal_id(proposal))

    async def reject(self, proposal: Proposal | str, *, reason: str | None = None) -> Proposal:
        """Turn the write down. A guest that waits for it is told `reason`."""
        return await self._api.fetch(Proposal, Route.REJECT, proposal_id(proposal), body={"reason": reason})
