"""Drives the code-interpreter template with E2B's published SDK."""

import base64

from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import Context, Sandbox

DRAW = "import random, numpy; print(random.random(), numpy.random.random())"


def run(sandbox, code, **options):
    execution = sandbox.run_code(code, **options)
    assert execution.error is None, execution.error
    return execution


def printed(sandbox, code, **options):
    return "".join(run(sandbox, code, **options).logs.stdout).split()


def refused(kind, words, call):
    try:
        call()
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} about {words}")


def output_and_results(sandbox):
    first = run(sandbox, "import sys; warm = 'matplotlib.pyplot' in sys.modules; print('out'); print('err', file=sys.stderr); warm")
    assert (first.text, first.execution_count) == ("True", 1), first
    assert ("".join(first.logs.stdout), "".join(first.logs.stderr)) == ("out\n", "err\n"), first
    second = run(sandbox, "display({'text/html': '<b>a</b>', 'application/json': {'a': 1}, 'a/b': 'c'}, raw=True); 'main'")
    shown, main = second.results
    assert (shown.html, shown.json, shown.extra, shown.is_main_result) == ("<b>a</b>", {"a": 1}, {"a/b": "c"}, False)
    assert (main.text, main.is_main_result, second.execution_count) == ("main", True, 2)


def errors(sandbox):
    error = sandbox.run_code("1 / 0").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero"), error
    assert "1 / 0" in error.traceback and "\x1b" not in error.traceback, error
    refused(SandboxException, "only Python", lambda: sandbox.run_code("1", language="r"))
    refused(SandboxException, "'A=B'", lambda: sandbox.run_code("1", envs={"A=B": "c"}))
    refused(NotFoundException, "absent", lambda: sandbox.run_code("1", context=Context("absent", "python", "/")))


def environment(sandbox):
    show = "import os; print(os.getenv('WHOSE'), os.getenv('EXTRA'))"
    assert printed(sandbox, show, envs={"WHOSE": "call", "EXTRA": "too"}) == ["call", "too"]
    assert printed(sandbox, show) == ["session", "None"]


def leaving_interrupts_the_cell(sandbox):
    def leave(_):
        raise InterruptedError("left")

    forever = "import time\ntry:\n print('begun', flush=True)\n while True: time.sleep(1)\nexcept KeyboardInterrupt: stopped = True"
    refused(InterruptedError, "left", lambda: sandbox.run_code(forever, on_stdout=leave))
    assert run(sandbox, "stopped").text == "True"
    refused(TimeoutException, "", lambda: sandbox.run_code(forever, timeout=2))
    assert run(sandbox, "1 + 1").text == "2"


def charts(sandbox):
    (result,) = run(sandbox, """
import matplotlib.pyplot as plt
figure, (line, scatter, bar, pie) = plt.subplots(1, 4)
line.plot([1, 2], [3, float('nan')], label='speed')
line.set(title='Trip', xlabel='Time (s)')
scatter.scatter([5], [6])
bar.bar(['a', 'b'], [7, 8], label='sales')
pie.pie([1, 3], labels=['few', 'many'])
plt.show()
""").results
    assert base64.b64decode(result.png).startswith(b"\x89PNG")
    assert [chart.type for chart in result.chart.elements] == ["line", "scatter", "bar", "pie"], result.chart.to_dict()
    line, scatter, bar, pie = result.chart.elements
    assert (line.title, line.x_unit, line.elements[0].label, line.elements[0].points) == ("Trip", "s", "speed", [(1, 3), (2, None)])
    assert scatter.elements[0].points == [(5, 6)]
    assert [(b.group, b.label, b.value) for b in bar.elements] == [("sales", "a", 7), ("sales", "b", 8)]
    assert [(p.label, round(p.angle)) for p in pie.elements] == [("few", 90), ("many", 270)]


def contexts(sandbox):
    context = sandbox.create_code_context(cwd="/tmp", request_timeout=600)
    assert [c.id for c in sandbox.list_code_contexts()] == ["default", context.id]
    look = "import os; print(os.getcwd(), os.getenv('WHOSE'), 'mine' in dir()); mine = 1"
    run(sandbox, "mine = 0")
    assert printed(sandbox, look, context=context) == ["/tmp", "session", "False"]
    assert printed(sandbox, look, context=context)[2] == "True"
    sandbox.restart_code_context(context)
    assert printed(sandbox, look, context=context)[2] == "False"
    assert sandbox.run_code("os._exit(1)", context=context).error.name == "KernelDied"
    assert printed(sandbox, look, context=context)[2] == "False"
    sandbox.remove_code_context(context)
    refused(NotFoundException, context.id, lambda: sandbox.run_code("1", context=context))


def account(sandbox):
    assert printed(sandbox, "import os, pwd; print(pwd.getpwuid(os.getuid()).pw_name, os.getcwd())") == ["user", "/home/user"]


def forks(sandbox):
    run(sandbox, "kept = [41]; " + DRAW)
    family = [sandbox, *sandbox.fork(count=2, timeout=3000, request_timeout=600)]
    numbers = []
    for member in family:
        assert run(member, "kept[0] += 1; kept[0]").text == "42"
        numbers += printed(member, DRAW)
    assert len(set(numbers)) == 6, numbers
    for fork in family[1:]:
        fork.kill()


if __name__ == "__main__":
    with Sandbox.create(timeout=3000, envs={"WHOSE": "session"}, request_timeout=600) as sandbox:
        for check in output_and_results, account, errors, environment, charts, forks, leaving_interrupts_the_cell, contexts:
            check(sandbox)
            print("passed:", check.__name__, flush=True)
