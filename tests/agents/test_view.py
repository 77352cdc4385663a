"""An agent's view of the node has the operations that admit agents, and no other."""

import inspect

from kithmesh.api.catalogue import features_of, operations_in
from kithmesh.api.testing import open_mesh
from kithmesh.features import ALL_GROUPS
from kithmesh.features.contract import AGENT

from .helpers import hire

# Their routes are handwritten, and admit agents there.
OWN_ROUTES = {("files", "add"), ("files", "read"), ("messages", "inbox")}


def names(function):
    """The parameters that a route can pass, each with its default."""
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.name != "self" and p.kind != p.VAR_KEYWORD}


async def test_the_view_has_exactly_the_operations_that_admit_agents():
    async with open_mesh("alice") as mesh:
        view = await hire(mesh, "alice")
        services = [*mesh["alice"].services]
    operations = [each for feature in features_of(ALL_GROUPS) for each in operations_in(feature)]
    offered = {
        (each.part, each.name): names(method)
        for each in operations
        if (method := getattr(getattr(view, each.part, None), each.name, None))
    }
    assert offered == {
        (each.part, each.name): names(each.function)
        for each in operations
        if AGENT in each.access or (each.part, each.name) in OWN_ROUTES
    }
    assert not [name for name, part in vars(view).items() if part in services]
