"""The window, and what a browser would do around the page: saving, notifying, zooming."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import shiboken6
from PySide6.QtCore import QLocale, QSettings, QUrl
from PySide6.QtGui import QCloseEvent, QContextMenuEvent, QKeySequence, QShortcut
from PySide6.QtWebEngineCore import (
    QWebEngineDownloadRequest,
    QWebEngineNotification,
    QWebEnginePage,
    QWebEngineProfile,
)
from PySide6.QtWebEngineWidgets import QWebEngineView
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QMessageBox, QSystemTrayIcon

from ...base.files import Busy, locked
from .page import AppPage
from .toolkit import run_until_closed

_TITLE = "Kithmesh"
_SIZE = 1200, 800
_ZOOM_STEP = 1.1
_EDITS = (
    QWebEnginePage.WebAction.Cut,
    QWebEnginePage.WebAction.Copy,
    QWebEnginePage.WebAction.Paste,
    QWebEnginePage.WebAction.SelectAll,
)


class Window(QWebEngineView):
    """The desktop window that shows the web app."""

    def __init__(self, page: AppPage, folder: Path) -> None:
        super().__init__()
        self.setPage(page)
        self.setWindowTitle(_TITLE)
        self.titleChanged.connect(self._entitle)
        self.iconChanged.connect(self.setWindowIcon)
        self._kept = QSettings(str(folder / "window.ini"), QSettings.Format.IniFormat)
        self.resize(*_SIZE)
        if self._kept.contains("geometry"):
            self.restoreGeometry(self._kept.value("geometry"))
        self._tray = QSystemTrayIcon(self)
        self._tray.messageClicked.connect(self._follow_notice)
        self._notice: QWebEngineNotification | None = None
        page.profile().setNotificationPresenter(self._notify)
        page.profile().downloadRequested.connect(self._save)
        shortcuts: dict[str, Callable[[], object]] = {
            "Ctrl+Q": self.close,
            "Ctrl+R": self.reload,
            "Ctrl++": lambda: self._zoom(_ZOOM_STEP),
            "Ctrl+=": lambda: self._zoom(_ZOOM_STEP),
            "Ctrl+-": lambda: self._zoom(1 / _ZOOM_STEP),
            "Ctrl+0": lambda: self.setZoomFactor(1),
        }
        for keys, action in shortcuts.items():
            QShortcut(QKeySequence(keys), self).activated.connect(action)

    def _entitle(self, title: str) -> None:
        # Until the page has a title Qt gives its address, which is the link that signs in.
        self.setWindowTitle(_TITLE if "/" in title else title)

    def _zoom(self, factor: float) -> None:
        self.setZoomFactor(self.zoomFactor() * factor)

    def _save(self, download: QWebEngineDownloadRequest) -> None:
        usual = Path(download.downloadDirectory())
        offered = (usual if usual.is_dir() else Path.home()) / download.downloadFileName()
        chosen, _ = QFileDialog.getSaveFileName(self, dir=str(offered))
        if not chosen:
            return download.cancel()

        def finished() -> None:
            if download.state() == download.DownloadState.DownloadInterrupted:
                why = download.interruptReasonString()
                QMessageBox.warning(self, _TITLE, f"The file was not saved: {why}")

        download.setDownloadDirectory(str(Path(chosen).parent))
        download.setDownloadFileName(Path(chosen).name)
        download.isFinishedChanged.connect(finished)
        return download.accept()

    def _notify(self, notice: QWebEngineNotification) -> None:
        QApplication.alert(self)
        if QSystemTrayIcon.isSystemTrayAvailable():
            self._notice = notice
            self._tray.setIcon(self.windowIcon())
            self._tray.show()
            self._tray.showMessage(notice.title(), notice.message())

    def _follow_notice(self) -> None:
        self.activateWindow()
        if self._notice:
            self._notice.click()

    def contextMenuEvent(self, arg__1: QContextMenuEvent) -> None:
        """Qt's own offers new tabs and the page's source."""
        menu = QMenu()
        menu.addActions([self.pageAction(action) for action in _EDITS])
        menu.exec(arg__1.globalPos())

    def closeEvent(self, arg__1: QCloseEvent) -> None:
        self._kept.setValue("geometry", self.saveGeometry())
        self._kept.sync()
        super().closeEvent(arg__1)


def _profile(folder: Path) -> QWebEngineProfile:
    """It keeps the app's language and theme. The cookie and the cache stay in memory."""
    profile = QWebEngineProfile("kithmesh")
    profile.setPersistentStoragePath(str(folder))
    profile.setCachePath(str(folder))
    profile.setHttpCacheType(profile.HttpCacheType.MemoryHttpCache)
    profile.setPersistentCookiesPolicy(profile.PersistentCookiesPolicy.NoPersistentCookies)
    profile.setHttpAcceptLanguage(",".join(QLocale.system().uiLanguages()))
    return profile


def show_window(link: str, folder: Path, shown: Callable[[], None]) -> None:
    """Returns when it is closed."""
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / "window.lock"))
        except Busy:
            raise Busy("this home has a window already: use that one, or `kith open`") from None
        # Qt needs each to be gone before what it was made from.
        stack.callback(shiboken6.delete, profile := _profile(folder))
        stack.callback(shiboken6.delete, page := AppPage(profile, QUrl(link)))
        stack.callback(shiboken6.delete, window := Window(page, folder))
        window.load(QUrl(link))
        window.show()
        shown()
        run_until_closed()
