"""An agent of the OpenAI Agents SDK whose tool runs in a session. Rolled back, it pays again, and is charged once."""

import asyncio
import sys
import threading

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from cairn import AsyncCairn, AsyncSession
from openai import AsyncOpenAI, DefaultAsyncHttpxClient
from services import Services


def make_agent(session: AsyncSession, model: OpenAIChatCompletionsModel) -> Agent[None]:
    @function_tool
    async def shell(script: str) -> str:
        """Run a shell script in your own Linux machine, and return its output."""
        result = await session.exec(["sh", "-c", script], timeout="2m", max_bytes=100_000)
        output = result.stdout + result.stderr
        return output if result.exit_code == 0 else f"exit code {result.exit_code}: {output}"

    return Agent(name="clerk", instructions="Pay invoices at pay.example.com.", model=model, tools=[shell])


async def main(address: str) -> None:
    services = Services(address)
    threading.Thread(target=services.serve_forever, daemon=True).start()

    # Otherwise the framework sends a trace of each run to OpenAI.
    set_tracing_disabled(True)
    no_proxy = DefaultAsyncHttpxClient(trust_env=False)
    async with (
        AsyncOpenAI(base_url=f"http://{address}/v1", api_key="unused", http_client=no_proxy) as model_client,
        AsyncCairn() as client,
        await client.sessions.create("agent-framework", policy="agent-framework", on_destroy="purge") as session,
    ):
        agent = make_agent(session, OpenAIChatCompletionsModel("script", model_client))
        unpaid = await session.checkpoint()

        first = await Runner.run(agent, "Pay invoice inv-1001")
        print("first run:", first.final_output)

        restore = await session.rollback(unpaid)
        for action in restore.actions_not_undone:
            print("rolled back, but not undone:", action.method, action.path)

        # This is a new conversation, so neither the model nor its machine knows of the payment.
        second = await Runner.run(agent, "Pay invoice inv-1001")
        print("second run:", second.final_output)
        print("charges at the service:", len(services.charges))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:8403"))
