import inspect
import re

import msgspec
import pytest
from cairn import errors, models
from cairn._wire import Route

COVERED = {"sessions", "checkpoints", "actions", "proposals", "promotions", "diff", "events", "webhooks"}

# Routes among those that the SDK leaves to the cairn command.
LEFT_OUT = {
    "GET checkpoints/{}/actions",
    "GET checkpoints/{}/drift",
    "GET checkpoints/{}/verification",
    "GET events/latest",
    "GET sessions/{}/console",
    "GET sessions/{}/egress",
    "GET sessions/{}/files",
    "GET sessions/{}/stats",
    "GET sessions/{}/usage",
    "PUT sessions/{}/files",
}


@pytest.fixture(scope="module")
def document(hostd):
    return hostd.get("/v1/openapi.json").json()


@pytest.fixture(scope="module")
def schemas(document):
    return document["components"]["schemas"]


def test_each_code_has_its_own_error(schemas):
    codes = schemas["ErrorResponse"]["properties"]["code"]["x-cairn-codes"]
    assert sorted(errors.BY_CODE) == codes
    assert len(set(errors.BY_CODE.values())) == len(codes)


def test_the_routes_are_the_documents(document):
    served = set()
    for path, methods in document["paths"].items():
        template = re.sub(r"\{\w+\}", "{}", path.removeprefix("/v1/").removesuffix("{path}"))
        if template.split("/")[0] in COVERED:
            served |= {f"{'*' if '/ports/' in path else method.upper()} {template}" for method in methods}
    assert {route.value for route in Route} == served - LEFT_OUT
    assert served >= LEFT_OUT


def test_models_have_only_the_documents_fields_and_require_no_more(schemas):
    found = [m for _, m in inspect.getmembers(models, inspect.isclass) if m.__module__ == models.__name__]
    assert models.SessionInfo in found
    for model in set(found) - {models.Named}:
        schema = schemas[model.__name__.removesuffix("Info")]
        for field in msgspec.structs.fields(model):
            assert field.encode_name in schema["required" if field.required else "properties"], model
