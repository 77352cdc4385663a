"""The methods of `Client.comments` that take a post, which may be given by its URL."""

from ..generated.client import comments as generated
from .posts import taking_urls


class Comments(generated.Comments):
    """Comments and stars on posts."""

    add = taking_urls(generated.Comments.add)
    list = taking_urls(generated.Comments.list)
    star = taking_urls(generated.Comments.star)
