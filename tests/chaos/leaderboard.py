"""A SOL-ExecBench that keeps adding, correcting and withdrawing rows, and remembers them."""

from collections import defaultdict, deque

from tests.support.sol import row

ROWS_PER_KERNEL = 400


def _ns(milliseconds):
    return round(milliseconds * 1e6)


class RestlessLeaderboard:
    name = slug = "sol-execbench"

    def __init__(self, leaderboard, chance, records):
        self._leaderboard, self._chance = leaderboard, chance
        self._kernels = range(1, 2 + records // ROWS_PER_KERNEL)
        self.rows = {kernel: {} for kernel in self._kernels}
        # Every latency that each submission has had.
        self.latencies = defaultdict(set)
        self.last_stirred = deque(maxlen=50)
        self._gone = []
        self._next_id = 1
        self._show(self._kernels)

    @property
    def results(self):
        return {
            self._name(key): ((kernel, row["evaluation_stack_version"]), _ns(row["latency_ms"]))
            for kernel, rows in self.rows.items()
            for key, row in rows.items()
            if not row["is_disqualified"]
        }

    @property
    def history(self):
        return {self._name(key): set(map(_ns, ever)) for key, ever in self.latencies.items()}

    def add(self, count):
        """To one kernel at a time, as a list that changes under every reading is never complete."""
        kernel = min(self._kernels, key=lambda k: (len(self.rows[k]), self._chance.random()))
        for _ in range(count):
            version = self._chance.choice(["v1.0", "v1.1"])
            author = f"user-{self._chance.randrange(50)}"
            new = row(self._next_id, self._latency(), author, evaluation_stack_version=version)
            self._put(kernel, new)
            self._next_id += 1
        self._show([kernel])

    def stir(self):
        kernel = self._chance.choice(self._kernels)
        # So few ever go that the list cannot be said to have lost most of its rows.
        if len(self.rows[kernel]) < 20:
            return
        old = self.rows[kernel][self._chance.choice(list(self.rows[kernel]))]
        self.last_stirred.append(self._name(old["id"]))
        match self._chance.choice(["correct", "revert", "disqualify", "withdraw", "return"]):
            case "correct":
                self._put(kernel, old | {"latency_ms": self._latency()})
            case "revert":
                earlier = self._chance.choice(sorted(self.latencies[old["id"]]))
                self._put(kernel, old | {"latency_ms": earlier})
            case "disqualify":
                self._put(kernel, old | {"is_disqualified": not old["is_disqualified"]})
            case "withdraw" if len(self._gone) < 8 or self._chance.random() < 0.5:
                self._gone.append((kernel, self.rows[kernel].pop(old["id"])))
            case "return" if self._gone:
                kernel, back = self._gone.pop(self._chance.randrange(len(self._gone)))
                self._put(kernel, back)
        self._show([kernel])

    def _name(self, key):
        return self.slug, f"submission/{key}"

    def _latency(self):
        """Whole microseconds, so that there are ties."""
        return self._chance.randrange(5, 600) / 1000

    def _put(self, kernel, submission):
        self.rows[kernel][submission["id"]] = submission
        self.latencies[submission["id"]].add(submission["latency_ms"])

    def _show(self, kernels):
        for kernel in kernels:
            newest_first = sorted(self.rows[kernel].values(), key=lambda r: -r["id"])
            self._leaderboard.show(*newest_first, kernel=kernel)
