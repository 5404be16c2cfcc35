"""For `uvicorn app.main:app --http app.http.connections:Connection`. Settings are variables."""

from app.http.server import create_app
from app.logs import show_logs
from app.settings import Settings

show_logs()
app = create_app(Settings())
