"""GitHub's webhook."""

from fastapi import APIRouter

router = APIRouter()
