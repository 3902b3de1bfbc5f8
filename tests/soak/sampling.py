"""What an installation holds at one moment."""

from contextlib import suppress

import psutil

_MEGABYTE = 1 << 20
_CLIENTS = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"


def processes_of(up):
    """`kernelfeed up`, its servers and its services, by name."""
    named = {"up": up}
    for child in up.children():
        command = child.cmdline()
        if "serve" in command:
            named[command[command.index("serve") + 1]] = child
        else:
            named["postgres" if child.name() == "postgres" else "redis"] = child
    return named


def sample_processes(processes):
    sample = {("all", "processes"): 1 + len(processes["up"].children(recursive=True))}
    for name, process in processes.items():
        with suppress(psutil.NoSuchProcess):
            sample[name, "open files"] = process.num_fds()
            sample[name, "threads"] = process.num_threads()
            # Postgres has a process for each connection. Those are counted; the largest is taken.
            members = [process, *(process.children() if name == "postgres" else ())]
            sample[name, "MB"] = max(map(_megabytes, members))
    return sample


def _megabytes(process):
    """Shared memory is left out: it is mapped files, and Postgres's buffers, which have a size."""
    try:
        memory = process.memory_info()
    except psutil.NoSuchProcess:
        return 0
    return (memory.rss - memory.shared) / _MEGABYTE


async def sample_servers(postgres, redis):
    info = await redis.info()
    sample = {
        ("postgres", "connections"): await postgres.fetchval(_CLIENTS),
        ("redis", "connections"): info["connected_clients"],
        ("redis", "MB stored"): info["used_memory"] / _MEGABYTE,
        ("redis", "keys"): await redis.dbsize(),
    }
    async for stream in redis.scan_iter(_type="stream", count=1000):
        sample[stream.decode(), "entries"] = await redis.xlen(stream)
    return sample
