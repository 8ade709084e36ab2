"""Keep the charts that a tool shows or leaves open, since there is no screen to put them on."""

from __future__ import annotations

import io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST = 6
_LONGEST_SIDE = 1568  # pixels; models scale a larger picture down
_shown: list[bytes] = []


def fit_pyplot(pyplot: Any) -> None:
    save = pyplot.Figure.savefig

    def savefig(figure: Any, fname: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(fname, io.BytesIO):
            figure._was_kept = True  # as a file, which the user gets anyway
        return save(figure, fname, *arguments, **options)

    def show(*_arguments: Any, **_options: Any) -> None:
        for number in pyplot.get_fignums():
            _keep(pyplot.figure(number))
        pyplot.close("all")  # as closing the windows would, so that the next plot starts afresh

    pyplot.Figure.savefig, pyplot.show = savefig, show
    pyplot.Figure.show = lambda figure, warn=True: _keep(figure)
    # Otherwise an axis of millions reads 1 to 5, with "1e6" in a corner.
    pyplot.rcParams.update({"axes.formatter.limits": (-7, 15), "axes.formatter.useoffset": False})
    _add_fallback_fonts(pyplot)


def _add_fallback_fonts(pyplot: Any) -> None:
    """The default font has no Korean, Chinese or Japanese, and would draw such labels as boxes."""
    installed = {font.name for font in sys.modules["matplotlib.font_manager"].fontManager.ttflist}
    marks = ("Sans CJK", "NanumGothic", "WenQuanYi", "Droid Sans Fallback", "Arial Unicode")
    pyplot.rcParams["font.family"] += sorted(name for name in installed if any(m in name for m in marks))[:3]


def _keep(figure: Any) -> None:
    if getattr(figure, "_was_kept", False) or len(_shown) >= MOST:
        return
    if not (figure.texts or figure.images or any(axes.has_data() or axes.tables for axes in figure.axes)):
        return  # as `plt.figure()` leaves before a library opens its own
    picture = io.BytesIO()
    dpi = min(figure.dpi, _LONGEST_SIDE / max(figure.get_size_inches()))
    figure.savefig(picture, format="png", dpi=dpi, bbox_inches="tight")
    figure._was_kept = True
    _shown.append(picture.getvalue())


def collect() -> list[str]:
    """Every chart that the call has to show, as PNG in base64."""
    if "matplotlib.pyplot" not in sys.modules:
        return []
    from binascii import b2a_base64

    try:
        sys.modules["matplotlib.pyplot"].show()
    except Exception as failure:  # the tool never asked for it to be drawn, so its result stands
        print(f"A chart that was left open could not be drawn: {failure}", file=sys.stderr)
    return [b2a_base64(picture, newline=False).decode() for picture in _shown]
