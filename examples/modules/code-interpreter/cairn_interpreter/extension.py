"""What runs inside each kernel: its environment, its random state and its charts."""

import json
import os
import random
import socket
import sys
import threading
from collections.abc import Mapping
from typing import Any

from . import restore, wire


def assign(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


class Environment:
    """Keeps os.environ as the session's variables, under what cells assign, under one call's own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._session: dict[str, str] = {}
        self._hidden: dict[str, str | None] = {}

    def set_session(self, variables: dict[str, str]) -> None:
        with self._lock:
            names = variables.keys() | self._session.keys()
            changes = {name: variables.get(name) for name in names if variables.get(name) != self._session.get(name)}
            self._hidden.update({name: changes.pop(name) for name in changes.keys() & self._hidden.keys()})
            assign(changes)
            self._session = variables

    def set_call(self, variables: dict[str, str]) -> None:
        with self._lock:
            assign(self._hidden)
            self._hidden = {name: os.environ.get(name) for name in variables}
            assign(variables)


def renew(environment: Environment) -> None:
    random.seed()
    # Another thread may be halfway through importing it.
    seed = getattr(sys.modules.get("numpy.random"), "seed", None)
    if seed:
        seed()
    with open(restore.ENVIRONMENT) as file:
        environment.set_session(json.load(file))


def renew_at_restores(listener: socket.socket, environment: Environment) -> None:
    while True:
        with listener.accept()[0]:
            renew(environment)


def chart_of(figure: Any) -> dict[str, Any]:
    from . import charts  # A context that never draws need not load matplotlib.

    return {wire.CHART: charts.describe(figure)}


def load_ipython_extension(shell: Any) -> None:
    environment = Environment()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(shell.kernel.parent.connection_file + restore.SUFFIX)
    listener.listen()
    # This covers a restore that came while the kernel was starting.
    renew(environment)
    threading.Thread(target=renew_at_restores, args=(listener, environment), daemon=True).start()

    def before_cell(_: object) -> None:
        environment.set_call(shell.kernel.get_parent()["metadata"].get("env_vars", {}))

    shell.events.register("pre_run_cell", before_cell)
    shell.events.register("post_run_cell", lambda _: environment.set_call({}))
    shell.display_formatter.mimebundle_formatter.for_type_by_name("matplotlib.figure", "Figure", chart_of)


def warm_up(shell: Any) -> None:
    """Draw once, so that the template holds the modules and fonts that a first chart needs."""
    import numpy.random
    from matplotlib import pyplot

    figure, axes = pyplot.subplots()
    axes.plot(numpy.random.random(2))
    shell.display_formatter.format(figure)
    pyplot.close(figure)
