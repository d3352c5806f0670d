"""Send markers from an experiment to a running `inion live`.

python send_markers.py [http://127.0.0.1:8765]

A program that owns the stream calls `stream.mark("text")` instead.
"""

import sys
import time

import httpx

with httpx.Client(base_url=sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8765", trust_env=False) as live:
    for trial in (1, 2, 3):
        shown_at = time.time()  # Take the time as the stimulus appears; the request may then be late.
        marker = live.post("/api/markers", json={"text": f"trial {trial}", "at_unix_s": shown_at})
        print(marker.raise_for_status().json())
        time.sleep(0.2)
