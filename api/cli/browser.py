"""Opening the web app."""

import html
import threading
import webbrowser

from ...base.files import reporting, write_private
from .command import Kith, Mode


def open_app(kith: Kith) -> None:
    with kith.holding(Mode.SERVE) as client:
        kith.answer({"link": (link := client.login())}, link)
        if not kith.json:
            # Any user of this machine can read a browser's arguments, so the link is not one.
            with reporting(page := kith.home.path.absolute() / "open.html"):
                write_private(
                    page, f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">'
                )
            webbrowser.open(page.as_uri())
            kith.hint(
                "If the app does not open, paste that link into a browser here. It works once."
            )
        if not kith.attached:
            kith.welcome()
            kith.hint("The node runs until Ctrl-C.")
            threading.Event().wait()
