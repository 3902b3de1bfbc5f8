"""Who may do what in Redis. A pair of parentheses allows its commands on its keys alone."""

from collections.abc import Mapping
from hashlib import sha256


def _may(keys: str, *commands: str) -> str:
    patterns = (f"~kernelfeed:{key}" for key in keys.split())
    return f"({' '.join((*patterns, *(f'+{name}' for name in ' '.join(commands).split())))})"


_CONNECT = "+@connection -@admin -@dangerous"
_TRANSACT = "+multi +exec +discard +time"
_JOIN_A_GROUP = "xgroup|create xgroup|delconsumer xreadgroup xautoclaim xclaim xack xpending"
_MEASURE = "xlen xinfo|groups xinfo|consumers"
_BE_PRESENT = "zadd zrem zremrangebyscore expire"
_READ = "xread xrange xrevrange xlen xinfo|stream"

USERS = {
    # They hold the database, so a narrower list would protect nothing more.
    "services": (
        f"{_TRANSACT} ~kernelfeed:* +@read +@write +eval +evalsha +script|load -@dangerous",
    ),
    "scraper": (
        f"{_TRANSACT} +script|load",
        _may("raw", "xadd xlen memory|usage"),
        _may("scrape-requests", _JOIN_A_GROUP, _MEASURE, "xtrim"),
        _may("scraper:*", "get set del exists pttl pexpire hget hmget hkeys hvals hset hdel"),
        # What a script does is checked too, command by command.
        _may("raw scraper:*", "eval evalsha"),
        _may("alive:scraper", _BE_PRESENT),
    ),
    "worker": (
        "+time",
        _may("jobs:*", "xgroup|create xreadgroup xack xdel"),
        _may("results", "xadd xrange"),
        _may("worker:state:*", "set del"),
        _may("worker:orders:*", "blpop"),
        _may("alive:worker", _BE_PRESENT),
    ),
    "subscriber": (_may("events", _READ, _JOIN_A_GROUP, _MEASURE, "xgroup|setid xgroup|destroy"),),
    "requester": (_may("rerun-requests", "xadd"), _may("events", _READ)),
    "autoscaler": (_may("jobs:* raw", "xlen"),),
}

# Nobody can log in as this. It keeps its rights because some versions replay the append-only file
# as this user, and would silently drop every transaction in it.
_DEFAULT_USER = "user default reset off ~* &* +@all\n"


def acl_file(passwords: Mapping[str, str]) -> str:
    return _DEFAULT_USER + "".join(acl_line(user, passwords[user]) for user in USERS)


def acl_line(user: str, password: str) -> str:
    """It holds a hash of the password, which is too random to be found from it."""
    hashed = sha256(password.encode()).hexdigest()
    return f"user {user} reset on #{hashed} {_CONNECT} {' '.join(USERS[user])}\n"
