"""`kith projection`: declaring, listing and dropping projections."""

from .command import FileArgument, Kith, Limit, everything
from .queries import Name, trace
from .render import Renderer
from .terminal import count, table
from .waiting import with_progress


def list_(kith: Kith) -> None:
    """List projections, with their lag and failures.

    Examples:
      kith projection list
    """
    listed = everything(kith.client.projections.list)
    rows = [
        [
            p.name,
            p.stream,
            p.declaration.kind if p.declaration else f"code v{p.version}",
            p.state,
            p.lag,
            p.failed,
        ]
        for p in listed
    ]
    empty = "No projections: see `kith projection declare` and `kith up --app`."
    headings = "projection", "stream", "kind", "state", "lag", "failed"
    kith.answer(listed, table(headings, rows, empty))


def declare(kith: Kith, file: FileArgument) -> None:
    """Declare the projections of a TOML file, for good.

    \b
    [projections.spent_by]
    stream = "expenses"
    kind = "sum"       # or latest, or count
    key = "$author"    # or a field of the body
    field = "cents"

    Examples:
      kith projection declare expenses.toml
    """
    from .. import apps  # only now, since it brings in the store

    declarations = apps.read_declarations(file)
    client = kith.client
    done = [
        with_progress(client, client.projections.declare, *each) for each in declarations.items()
    ]
    lines = [
        f"{each.name} is ready"
        + (f", but raised on {count(each.failed, 'event')}." if each.failed else ".")
        for each in done
    ]
    kith.answer(done, *lines)


def drop(kith: Kith, name: Name) -> None:
    """Delete a projection. Its stream's events stay.

    Examples:
      kith projection drop spent_by
    """
    kith.answer(kith.client.projections.drop(name), f"Dropped {name}.")


def failures(kith: Kith, name: Name, limit: Limit = 20) -> None:
    """Show the events on which a projection raised, with their tracebacks.

    Examples:
      kith projection failures balances
    """
    page, renderer = kith.client.projections.failures(name, limit=limit), Renderer(kith.client)
    lines = [
        line
        for each in page.items
        for line in (renderer.message(each.event), trace(each.traceback))
    ]
    kith.answer(page, *(lines or ["No failures."]))
    if page.next:
        kith.hint("There are more: raise --limit.")
