"""A Flask API limited through weirgate's JSON API.

weirgate serve examples/json-api.yaml
python3 examples/flask/app.py
curl -i 'http://127.0.0.1:3000/api/resource?user_id=42'
"""

import json
import math
import os
from urllib.request import Request, urlopen

from flask import Flask, abort, make_response, request

WEIRGATE_URL = os.environ.get("WEIRGATE_URL", "http://127.0.0.1:8081")
app = Flask(__name__)


def weirgate(verb, **fields):
    call = Request(f"{WEIRGATE_URL}/v1/{verb}", json.dumps(fields).encode(), {"Content-Type": "application/json"})
    with urlopen(call, timeout=2) as answer:
        return json.load(answer)


def take(rule, cost=1):
    """Returns the decision, or ends the request with the refusal."""
    user = request.args.get("user_id") or abort(400, "user_id is required")
    decision = weirgate("take", rule=rule, key=user, cost=cost)
    if not decision["allowed"]:
        wait = decision["retryAfterMs"]  # None if waiting cannot help
        headers = {"Retry-After": math.ceil(wait / 1000)} if wait else {}
        abort(make_response({"error": decision["reason"]}, 403 if decision["reason"] == "banned" else 429, headers))
    return decision


@app.get("/api/resource")
def resource():
    return {"remaining": take("resource")["remaining"]}


@app.post("/api/complete")
def complete():
    """Reserves the most that a call can cost, then pays only for what it used."""
    receipt = take("tokens", cost=1000).get("receipt")  # None for a client on the allowlist
    used = 0
    try:
        used = len(request.get_data(as_text=True).split())
        return {"tokens": used}
    finally:
        if receipt:
            weirgate("settle", receipt=receipt, cost=used)
            weirgate("release", receipt=receipt)


if __name__ == "__main__":
    app.run(port=int(os.environ.get("PORT", 3000)))
