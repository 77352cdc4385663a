"""The methods of `Client.comments` that take a post, which may be given by its URL."""

from ...features.social.publishing import PostCard
from ..generated.client import comments as generated
from .posts import taking_urls
from .transport import segment


class Comments(generated.Comments):
    """Comments and stars on posts."""

    add = taking_urls(generated.Comments.add)
    list = taking_urls(generated.Comments.list)

    @taking_urls
    def star(self, post: str, starred: bool = True) -> PostCard:
        """Star a post, or take your star back."""
        return self._call(PostCard, "PUT" if starred else "DELETE", f"/posts/{segment(post)}/star")
