"""Questions that wait for a person. A reviewer's token opens every route under /inbox."""

from fastapi import APIRouter

router = APIRouter(tags=["inbox"])
