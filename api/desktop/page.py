"""What the page may do. The window has no address bar, so it shows the app and nothing else."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWebEngineCore import (
    QWebEngineNewWindowRequest,
    QWebEnginePage,
    QWebEnginePermission,
    QWebEngineProfile,
    QWebEngineSettings,
)

# Any other could start a program of a peer's choosing.
_OUTSIDE_SCHEMES = ("http", "https", "mailto")
_GRANTED = (
    QWebEnginePermission.PermissionType.MediaAudioCapture,
    QWebEnginePermission.PermissionType.Notifications,
)


def _origin(url: QUrl) -> tuple[str, str, int]:
    return url.scheme(), url.host(), url.port()


class AppPage(QWebEnginePage):
    """The web app's page, which cannot navigate away from the node's origin."""

    def __init__(self, profile: QWebEngineProfile, app: QUrl) -> None:
        super().__init__(profile)
        self._origin = _origin(app)
        self.newWindowRequested.connect(self._open_window)
        self.permissionRequested.connect(self._decide)
        attribute = QWebEngineSettings.WebAttribute
        self.settings().setAttribute(attribute.JavascriptCanAccessClipboard, True)
        # A call rings without a click.
        self.settings().setAttribute(attribute.PlaybackRequiresUserGesture, False)

    def _is_ours(self, url: QUrl) -> bool:
        return _origin(QUrl(url.path()) if url.scheme() == "blob" else url) == self._origin

    def _send_outside(self, url: QUrl) -> None:
        """Never one of the app's own, which may carry the session's key."""
        if url.scheme() in _OUTSIDE_SCHEMES and not self._is_ours(url):
            QDesktopServices.openUrl(url)

    def _open_window(self, request: QWebEngineNewWindowRequest) -> None:
        if request.isUserInitiated():
            self._send_outside(request.requestedUrl())

    def acceptNavigationRequest(
        self, url: QUrl | str, type: QWebEnginePage.NavigationType, isMainFrame: bool
    ) -> bool:
        if type == QWebEnginePage.NavigationType.NavigationTypeLinkClicked:
            self._send_outside(QUrl(url))
        return self._is_ours(QUrl(url))

    def _decide(self, permission: QWebEnginePermission) -> None:
        """The app asks for these only when its user presses a button."""
        if self._is_ours(permission.origin()) and permission.permissionType() in _GRANTED:
            permission.grant()
        else:
            permission.deny()
