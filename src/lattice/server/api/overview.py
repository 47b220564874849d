"""Spending, and who answered, over time."""

from fastapi import APIRouter

router = APIRouter(tags=["overview"])
