"""A real server process."""

from contextlib import contextmanager

import httpx


@contextmanager
def serving(site, **options):
    process = site.start("serve", "--port", "0", **options)
    try:
        line = process.stderr.readline()
        assert line.startswith("Serving http://127.0.0.1:"), line
        with httpx.Client(base_url=line.split()[1], trust_env=False, timeout=60) as client:
            yield client
    finally:
        process.terminate()
        assert "Traceback" not in (said := process.communicate()[1]), said
