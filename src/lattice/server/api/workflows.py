"""Workflow files: listing, checking and saving them."""

from fastapi import APIRouter

router = APIRouter(tags=["workflows"])
