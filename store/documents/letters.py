"""Where the letters of a text have gone. Equal letters make that a guess for any diff."""

from .changes import OpId
from .replica import Reading


def kept(before: Reading, after: Reading, text: OpId) -> list[tuple[int, int, int]]:
    """Runs of letters that are in both: where each was, where it is, and its length."""
    places = {id: index for index, id in enumerate(before.letters(text))}
    runs: list[tuple[int, int, int]] = []
    for now, id in enumerate(after.letters(text)):
        if (was := places.get(id)) is None:
            continue
        if runs and (runs[-1][0] + runs[-1][2], runs[-1][1] + runs[-1][2]) == (was, now):
            runs[-1] = *runs[-1][:2], runs[-1][2] + 1
        else:
            runs.append((was, now, 1))
    return runs
