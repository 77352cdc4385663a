"""Profiles, posts and pages, what others say of them, and whom the owner follows."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .files import for_readers, titled
    from .follows import Follows
    from .order import BAZAAR
    from .profiles import profile_in
    from .publications import Publications
    from .urls import MAX_PATH, check_path, is_url, parse, slug, url_of
    from .values import (
        FETCH_SECONDS,
        LISTINGS,
        MAX_PAGE,
        MAX_TITLE,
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
