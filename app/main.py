"""For `uvicorn app.main:app`, with settings from the environment."""

from app.logs import show_logs
from app.server import create_app
from app.settings import Settings

show_logs()
app = create_app(Settings())
