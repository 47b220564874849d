"""How quickly Inspect's and Review's routes answer for one run of 20,000 items.

Every fourth item asks a person. Run it from the repository: python -m benchmarks.long_run
"""

import statistics
import tempfile
import time
from pathlib import Path

from tests.api.office import Office, open_office

ITEMS = 20_000
REPEATS = 15


def report(office: Office, name: str, path: str, repeats: int = REPEATS) -> None:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        reply = office.api.get(path).raise_for_status()
        seconds.append(time.perf_counter() - began)
    print(f"{name:<34}{statistics.median(seconds) * 1000:>8.0f} ms{len(reply.content):>9,} bytes")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, open_office(Path(folder)) as office:
        amounts = [5000 if number % 4 == 0 else 1 for number in range(ITEMS)]
        run_id = office.scripted("lines", {"amounts": amounts}, {})
        run = f"/runs/{run_id}"
        report(office, "progress, read for the first time", f"{run}/progress", 1)
        report(office, "progress", f"{run}/progress")
        report(office, "the last page of items", f"{run}/steps?inside=lines&cursor=19975&limit=25")
        report(office, "unfinished items", f"{run}/steps?inside=lines&only=unfinished&limit=25")
        report(office, "one step", f"{run}/step?path=lines[19996]/ask")
        late = office.api.get(f"{run}/step?path=lines[19000]/ask").json()["moves"][0]["request_id"]
        report(office, "a late page of the inbox", f"/inbox?cursor={late}&limit=25")
        report(office, "the inbox's count", "/inbox/count")
        report(office, "one question", f"/inbox/{late}")
        events = office.api.get(f"{run}/progress").json()["seq"] + 1
        for turn in ("an answer", "the answer after it"):
            began = time.perf_counter()
            office.api.post(f"/inbox/{late}/answer", json={"value": {"approved": True}})
            late = office.api.get(f"/inbox?cursor={late}&limit=1").json()["items"][0]["request_id"]
            office.api.get(f"/inbox/{late}").raise_for_status()
            print(f"{turn + ', and the next':<34}{(time.perf_counter() - began) * 1000:>8.0f} ms")
        print(f"{events:,} events, {office.api.get('/inbox/count').json()['count']:,} questions")


if __name__ == "__main__":
    main()
