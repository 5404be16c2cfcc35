"""`python -m app.http.probe`: exit with 0 if the service on this machine is ready. For Docker."""

import sys
from http.client import HTTPConnection

from app.settings import Settings

if __name__ == "__main__":
    connection = HTTPConnection("127.0.0.1", Settings().port, timeout=4)
    connection.request("GET", "/readyz")
    sys.exit(connection.getresponse().status != 200)
