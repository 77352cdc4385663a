import sys
from importlib import import_module

import pytest

from kithmesh.features.contract import Backoff

PACKAGE = """
from typing import TYPE_CHECKING
from kithmesh.base.lazy import lazily

if TYPE_CHECKING:
    from .light import shown
    from .broken import faulty
else:
    __getattr__ = lazily(__name__)
"""


def test_a_lazy_package_exports_only_what_it_lists_and_hides_no_error(tmp_path, monkeypatch):
    (folder := tmp_path / "lazy_example").mkdir()
    (folder / "__init__.py").write_text(PACKAGE)
    (folder / "light.py").write_text("shown, hidden = 1, 2")
    (folder / "broken.py").write_text("faulty = ''.missing")
    monkeypatch.syspath_prepend(tmp_path)
    package = import_module("lazy_example")
    assert package.shown == 1 and "lazy_example.broken" not in sys.modules
    assert not hasattr(package, "hidden")
    with pytest.raises(ImportError) as caught:
        from lazy_example import faulty  # noqa: F401
    assert "missing" in str(caught.value.__cause__)


def test_delays_double_up_to_the_longest():
    assert [*map(Backoff(0.5, 3).delay, (1, 2, 3, 4, 10**9))] == [0.5, 1, 2, 3, 3]
