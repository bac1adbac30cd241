from collections.abc import AsyncIterator

from .._wire import Page, Route
from ..models import Action, ActionContent, Response
from .transport import AsyncTransport


def action_id(action: Action | str) -> str:
    return action if isinstance(action, str) else action.id


class AsyncActions:
    """The ledger's record of each write that a project's sessions have made to the outside world."""

    def __init__(self, api: AsyncTransport) -> None:
        self._api = api

    def list(
        self, *, session: str | None = None, ledger: str | None = None, state: str | None = None, holding: bool = False
    ) -> AsyncIterator[Action]:
        """Yield the actions that match. `session` stands for its family, or with `holding` for what holds it."""
        query = {"session": session, "ledger": ledger, "state": state, "holding": holding}
        return self._api.pages(Page[Action], Route.LIST_ACTIONS, query=query)

    async def get(self, action: Action | str) -> Action:
        """Return an action as it is now."""
        return await self._api.fetch(Action, Route.GET_ACTION, action_id(action))

    async def content(self, action: Action | str) -> ActionContent:
        """Return an action's request and answer. A guest or a service chose them, so escape what you display."""
        return await self._api.fetch(ActionContent, Route.GET_ACTION_CONTENT, action_id(action))

    async def resolve(
        self,
        action: Action | str,
        *,
        happened: bool,
        response: Response | None = None,
        reason: str | None = None,
        correct: bool = False,
    ) -> Action:
        """End a doubt, once you have asked the service. The agent's retry is sent if the write did not happen.

        If it did, the retry gets `response`. `correct` lets this replace an earlier resolution.
        """
        body = {"happened": happened, "response": response, "reason": reason, "correct": correct}
        return await self._api.fetch(Action, Route.RESOLVE, action_id(action), body=body)

    async def release(self, action: Action | str) -> Action:
        """Free a finished action's declared key, so that the same write can be made afresh."""
        return await self._api.fetch(Action, Route.RELEASE, action_id(action))
