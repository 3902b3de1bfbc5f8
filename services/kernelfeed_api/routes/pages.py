import importlib
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from kernelfeed_api.pages import views
from kernelfeed_api.pages.rendering import compile_templates
from kernelfeed_api.settings import PageSettings


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.page_settings = PageSettings.load()
    compile_templates()
    yield


router = APIRouter(include_in_schema=False, lifespan=_lifespan)
for module in pkgutil.iter_modules(views.__path__, f"{views.__name__}."):
    router.include_router(importlib.import_module(module.name).router)
