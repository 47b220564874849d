"""Cursors for the journal's lists, where a place is a number."""

from typing import Annotated

from fastapi import Depends, Query

from lattice.server.api.shapes import Item, Page


async def _place(
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,18}$", description="The `next` of the page before.")
    ] = None,
) -> int | None:
    return None if cursor is None else int(cursor)


Place = Annotated[int | None, Depends(_place)]


def page_of(items: list[Item], following: int | None) -> Page[Item]:
    return Page(items=items, next=None if following is None else str(following))
