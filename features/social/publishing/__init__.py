"""Profiles, posts and pages, what others say of them, and whom the owner follows."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .comments import Comments
    from .feature import FEATURE
    from .follows import Follows
    from .posts import Posts
    from .profiles import Profiles
    from .publications import Publications
    from .values import (
        FETCH_SECONDS,
        LISTINGS,
        MAX_PAGE,
        Audience,
        Comment,
        Followed,
        Opened,
        PostCard,
        PostKind,
        PostPreview,
        Profile,
        Published,
        Retracted,
    )
else:
    __getattr__ = lazily(__name__)
