"""Meshes of workers, whose every subtask the test does by hand or by a function."""

from contextlib import asynccontextmanager

import trio

from kithmesh.api import Joining, Offer, Skill
from kithmesh.api.testing import open_mesh
from kithmesh.base.tasks import background
from kithmesh.features.agents.jobs import Jobs
from kithmesh.features.agents.tasks import TaskDispatcher, Tasks

from ..helpers import until


def leaves(tasks):
    return [leaf for each in tasks for leaf in (leaves(each.tasks) or [each])]


def plan(*tasks, **terms):
    """A task may be just its id, which is then its skill too."""
    steps = [{"id": each, "skill": each} if isinstance(each, str) else each for each in tasks]
    return {"title": "Leaflet", "budget": "10", "tasks": steps, **terms}


class Team:
    def __init__(self, mesh, nursery):
        self.mesh, self._nursery = mesh, nursery
        self.given = []  # (worker, task)

    def __getitem__(self, name):
        return self.mesh[name]

    async def hire(self, name, skill, price, do=None, *, capacity=4, **terms):
        """`do(node, task)` gives the result; by default, the skill and its inputs."""
        node = self.mesh[name]

        async def work():
            while True:
                async with node.services[TaskDispatcher].take(skill) as task:
                    self.given.append((name, task))
                    value = await do(node, task) if do else f"{skill}({task.args['inputs']})"
                    if not node.services[Tasks].now(task.id).is_over:
                        await node.tasks.finish(task.id, value)

        await node.tools.offer(skill, Offer(to=[]))
        await node.membership.join(Joining(capacity=capacity))
        await node.membership.offer(skill, Skill(price=price, **terms))
        for _ in range(3):
            self._nursery.start_soon(work)
        await self.mesh.settle()

    async def ended(self, job, name="alice"):
        await until(lambda: self[name].services[Jobs].now(job.id).state != "running")
        await self.mesh.settle()
        return self[name].services[Jobs].now(job.id)

    async def run(self, *tasks, **terms):
        return await self.ended(await self["alice"].jobs.run(plan(*tasks, **terms)))

    def workers(self, job):
        """Of each award, in order."""
        names = {node.address: self.mesh._name(node) for node in self.mesh.nodes}
        return {leaf.id: [names[a.worker] for a in leaf.awards] for leaf in leaves(job.tasks)}


@asynccontextmanager
async def team_of(*names):
    async with open_mesh("alice", *names) as mesh, background() as nursery:
        yield Team(mesh, nursery)


async def hangs(node, task):
    await node.tasks.progress(task.id, "half of it", 0.5)
    await node.tasks.get(task.id, wait=60)


async def fails(node, task):
    await node.tasks.finish(task.id, error="out of ink")


def waits_for(event: trio.Event):
    async def do(node, task):
        await event.wait()
        return "done"

    return do
