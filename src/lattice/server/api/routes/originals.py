"""Routes for the pages that a question is about. Whoever may see the question may see them."""

import asyncio

from fastapi import APIRouter, Response

from lattice.runtime.people import originals
from lattice.runtime.people.originals import PageWord, ShownOriginal
from lattice.server.api.questions import find_question, with_context
from lattice.server.api.state import Caller, Server
from lattice.server.api.uploads import FILE

router = APIRouter(prefix="/inbox/{request_id}/originals", tags=["inbox"])


@router.get("")
async def list_originals(server: Server, caller: Caller, request_id: str) -> list[ShownOriginal]:
    """List the PDFs and pictures whose text the question shows, with each value's box."""
    record = find_question(server.service, caller, request_id)
    found, context = server.service.originals.of(record), with_context(server.service, record)
    return await asyncio.to_thread(lambda: [originals.describe(each, *context) for each in found])


@router.get(
    "/{content_hash}/pages/{page}",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": FILE}}},
)
async def get_page(
    server: Server, caller: Caller, request_id: str, content_hash: str, page: int
) -> Response:
    """Get a page, counted from 1, as a picture. The file itself is never served."""
    record = find_question(server.service, caller, request_id)
    drawn = await server.in_thread(lambda own: own.originals.picture(record, content_hash, page))
    return Response(drawn, media_type="image/jpeg")


@router.get("/{content_hash}/pages/{page}/words")
async def get_words(
    server: Server, caller: Caller, request_id: str, content_hash: str, page: int
) -> list[PageWord]:
    """List a page's words, with their boxes and the numbers and dates that they state."""
    record = find_question(server.service, caller, request_id)
    original = server.service.originals.find(record, content_hash, page)
    _, corrected = with_context(server.service, record)
    return await asyncio.to_thread(originals.words_on, original, page, corrected)
