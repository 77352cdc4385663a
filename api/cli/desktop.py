"""The web app in a window of its own."""

import os
import shlex
import sys

from ...base.errors import Unavailable
from .command import Kith, Mode


def _check_toolkit() -> None:
    try:
        from .. import desktop
    except ModuleNotFoundError:
        python = f'"{sys.executable}"' if os.name == "nt" else shlex.quote(sys.executable)
        raise Unavailable(
            f'the window needs an extra: run {python} -m pip install "kithmesh[desktop]"'
        ) from None
    except ImportError as error:
        raise Unavailable(f"Qt cannot load ({error}): install that, or use `kith open`") from None
    desktop.start_toolkit()


def desktop(kith: Kith) -> None:
    """Open the web app in a window of its own, signed in.

    If no node is running, one runs until the window closes. It needs the extra kithmesh[desktop].

    Examples:
      kith desktop
    """
    # First, so that a computer which can show no window gets no node and no identity.
    _check_toolkit()
    from ..desktop import show_window

    with kith.holding(Mode.SERVE) as client:

        def shown() -> None:
            kith.answer({"app": f"{client.api}/", "attached": kith.attached})
            kith.welcome()
            if not kith.attached:
                kith.hint("The node runs until the window closes: see `kith service install`.")

        # The link never leaves this process, so it is in nobody's arguments.
        show_window(client.login(), kith.home.path / "desktop", shown)
