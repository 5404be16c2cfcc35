"""For `uvicorn app.main:app`, with settings from the environment."""

from app.http.server import create_app
from app.logs import show_logs
from app.settings import Settings

show_logs()
app = create_app(Settings())
