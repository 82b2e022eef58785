"""One line on standard error: bytes read, rate and time left."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(total: int | None, *, shown: bool) -> Iterator[Callable[[int], None]]:
    """Gives the function to tell of bytes read. `total` is None where it is not known."""
    if not shown:
        yield lambda _: None
        return
    from tqdm import tqdm

    columns, rows = shutil.get_terminal_size()  # tqdm draws nothing on a terminal of no size
    with tqdm(
        total=total, unit="B", unit_scale=True, leave=False, ncols=columns, nrows=rows
    ) as bar:
        yield bar.update
