"""What happened in each step of a run."""

from fastapi import APIRouter

router = APIRouter(tags=["steps"])
