"""The plugin that the `semantic` extra makes usable."""

from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path

from ....base.errors import Unavailable
from .plugin import Plugin

_MINILM = "Xenova/all-MiniLM-L6-v2"


class Semantic(Plugin):
    """Search by meaning too. Its model is downloaded once, and runs on this device."""

    class Settings(Plugin.Settings):
        model: str = _MINILM
        folder: Path | None = None  # that holds the model, so that nothing is downloaded

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        try:
            from fastembed import TextEmbedding
            from fastembed.common.model_description import ModelSource, PoolingType
        except ImportError:
            raise Unavailable("it needs `pip install 'kithmesh[semantic]'`") from None
        if _MINILM not in (each["model"] for each in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                _MINILM, PoolingType.MEAN, True, ModelSource(hf=_MINILM), dim=384
            )
        self._model = TextEmbedding(
            settings.model,
            cache_dir=str(user_cache_path("kithmesh") / "models"),
            specific_model_path=settings.folder and str(settings.folder.expanduser()),
        )

    def embed(self, text: str) -> Sequence[float]:
        # One at a time: in a batch, the other texts would change its last digits.
        return next(iter(self._model.embed(text))).tolist()
