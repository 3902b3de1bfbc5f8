"""What must not be left behind once the system is whole."""

import re

# Every key without an expiry has to be one of these.
_LASTING = re.compile(
    r"kernelfeed:(events|raw|results|restored-results|rerun-requests|scrape-requests"
    r"|groups-touched|events-drafted|reruns-changed|jobs:[a-z0-9_+-]+|scheduler:slugs"
    r"|scraper:(seen|rolls|revisions):.+)"
)
# Repeated results and the source's nonsense are meant to become dead letters. Nothing else is.
_MEANT_TO_DIE = re.compile(r"kernelfeed:results|http://[^,]+")
_GRAVE = re.compile(r'"level": "(error|critical)"|^Traceback')


async def judge_redis(redis):
    faults = []
    async for name in redis.scan_iter(count=1000):
        key = name.decode()
        if await redis.ttl(name) == -1 and not _LASTING.fullmatch(key):
            faults.append(f"the key {key} is left over")
        if await redis.type(name) == b"stream":
            for group in await redis.xinfo_groups(name):
                # The scraper never rests, so only an entry that nobody is working on counts.
                stuck = await redis.xpending_range(name, group["name"], "-", "+", 1, idle=2000)
                if stuck:
                    faults.append(f"{key} has an entry pending for {group['name'].decode()}")
    return faults


def judge_dead_letters(letters):
    for letter in letters:
        if not _MEANT_TO_DIE.fullmatch(letter["origin"]):
            yield f"a sound message is a dead letter: {letter['origin']}: {letter['cause']}"


def judge_logs(folder):
    """An outage is a warning. An error is a fault of ours, even if the system got over it."""
    for log in sorted(folder.glob("*.log")):
        errors = [
            line for line in log.read_text(errors="replace").splitlines() if _GRAVE.search(line)
        ]
        if errors:
            yield f"{log.name} has {len(errors)} errors, the last ending: {errors[-1][-700:]}"
