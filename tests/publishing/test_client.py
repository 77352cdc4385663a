"""Naming a post by its URL through `Client`."""

import pytest
import trio

from kithmesh.api import Client, NotFound


def use_urls(home):
    with Client(home) as client:
        url = client.posts.publish("plums", path="blog/plums").url
        assert client.posts.edit(post=url, text="pears").text == "pears"
        said = client.comments.add(url, "yum")
        assert client.comments.list(url).items == [said]
        assert client.comments.star(url).starred
        assert not client.comments.star(url, False).starred
        post = client.posts.get(url)
        assert post == client.posts.get(post.id)
        with pytest.raises(NotFound, match="no path"):
            client.posts.get("kith://self")
        assert client.posts.retract(url).id == post.id


@pytest.mark.slow
async def test_a_url_serves_wherever_an_id_does(mesh):
    await mesh.start("alice", api="127.0.0.1:0")
    await trio.to_thread.run_sync(use_urls, mesh.directory / "alice")
