from kithmesh.features.core.news import News
from kithmesh.features.social.publishing import Publications
from kithmesh.store import Channel, Kind
from kithmesh.store.channels import FOR_FRIENDS


async def feed(node):
    """Each post's text, or a page's title, newest first."""
    return [post.text or post.title for post in (await node.posts.feed()).items]


def comments(node, post):
    return [(each.text, each.state) for each in node.comments.list(post.id).items]


def runs(node, author, *kinds):
    """Those of the author's that the node holds, by default of what is for friends."""
    channels = (Channel.published(kind, author.address).id for kind in kinds or FOR_FRIENDS)
    return [run for channel in channels for run in node.store.logs.runs_in(channel)]


def has_pages(node, author):
    return bool(runs(node, author, Kind.PAGES, Kind.FRIENDS_PAGES))


def fetched(node, post):
    """Its card, once its text is held. Unlike `posts.get`, this asks for nothing."""
    with node.services[Publications].read() as views:
        stored = views.get(bytes.fromhex(post.id))
        card = stored and views.describe(stored)
    return card if card and card.fetched else None


async def notices(node, after="0"):
    """All that the event stream has to say by now."""
    return node.services[News]._read(int(after))[0]
