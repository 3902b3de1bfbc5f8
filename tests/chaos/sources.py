"""GPU MODE, FlashInfer, Liger and KernelBench, whose results keep changing, on one mirror."""

import json
from collections import defaultdict

from kernelfeed.sources.kernelbench.fetch import HOSTS, known_problems
from tests.support import sites
from tests.support.mirror import FLASHINFER, KERNELBENCH, LIGER, LIGER_CSV, PROBLEMS
from tests.support.sites import COMPILED, EAGER

FIRST_RESULTS, MOST_RESULTS = 24, 120
# So few are ever gone that no list can be said to have lost most of its rows.
_MOST_GONE = 2


class Restless:
    """Results by number. A subclass shows them, and says how each is named and grouped."""

    def __init__(self, mirror, chance):
        self._mirror, self._chance = mirror, chance
        self._nanoseconds, self._gone, self._ever = {}, {}, defaultdict(set)
        # Those that can no longer change.
        self._settled = set()
        for _ in range(FIRST_RESULTS):
            self._add()
        self._show()

    @property
    def results(self):
        return {
            (self.slug, self._name(n)): ((self.slug, self._group(n)), nanoseconds)
            for n, nanoseconds in self._nanoseconds.items()
        }

    @property
    def history(self):
        return {(self.slug, self._name(n)): values for n, values in self._ever.items()}

    def stir(self):
        if len(self._ever) < MOST_RESULTS:
            self._add()
        number = self._chance.choice(sorted(self._nanoseconds.keys() - self._settled))
        match self._chance.choice(["correct", "revert", "withdraw", "return"]):
            case "correct":
                self._put(number, self._latency(number))
            case "revert":
                self._put(number, self._chance.choice(sorted(self._ever[number])))
            case "withdraw" if len(self._gone) < _MOST_GONE:
                self._gone[number] = self._nanoseconds.pop(number)
            case "return" if self._gone:
                self._put(*self._gone.popitem())
        self._show()

    def _add(self):
        number = len(self._ever) + 1
        self._put(number, self._latency(number))

    def _put(self, number, nanoseconds):
        self._nanoseconds[number] = nanoseconds
        self._ever[number].add(nanoseconds)

    def _latency(self, number):
        """Whole microseconds, so that there are ties."""
        return self._chance.randrange(5, 100) * 1000


class GpuMode(Restless):
    """Two fleets. Now and then a row of the site reaches the dataset, with its code."""

    name, slug = "gpu-mode", "gpumode-kernelbot"

    def __init__(self, mirror, chance):
        mirror.commit(PROBLEMS, sites.problem_files())
        super().__init__(mirror, chance)

    @property
    def with_code(self):
        return {(self.slug, self._name(n)) for n in self._settled}

    def _add(self):
        super()._add()
        if len(self._ever) % 3 == 0:
            self._settled.add(self._chance.choice(sorted(self._nanoseconds)))

    def _name(self, number):
        return f"submission/{number}"

    def _group(self, number):
        return ("B200", "NVIDIA")[number % 2]

    def _show(self):
        shown, kept = defaultdict(list), []
        for number, nanoseconds in self._nanoseconds.items():
            runner, score = self._group(number), nanoseconds / 1e9
            shown[runner].append(sites.site_row(number, score))
            if number in self._settled:
                kept.append(sites.dataset_row(number, score, runner=runner))
        self._mirror.site = sites.site_files(shown)
        sites.show_dataset(self._mirror, kept)


class FlashInfer(Restless):
    name, slug = "flashinfer", "flashinfer-bench"

    def _latency(self, number):
        """No ties, since a tie may take the lead unannounced, and is then not rerun."""
        return super()._latency(number) + number

    def _name(self, number):
        return f"solution_{number}"

    def _group(self, number):
        return None

    def _show(self):
        traced = [sites.traced_solution(n, ns / 1e6) for n, ns in self._nanoseconds.items()]
        self._mirror.commit(FLASHINFER, sites.flashinfer_files(traced))


class Liger(Restless):
    name, slug = "liger", "liger-kernel-bench"

    def _provider(self, number):
        return ("liger", "torch", "huggingface")[number % 3]

    def _name(self, number):
        case = f"hidden{self._group(number)}-rows64-bf16"
        return f"softmax/forward/{self._provider(number)}/nvidia-b200/{case}/2026-05-01-10-00-07"

    def _group(self, number):
        return 64 * (1 + number // 3)

    def _show(self):
        rows = [
            sites.liger_row(self._provider(n), ns / 1e6, x_value=self._group(n))
            for n, ns in self._nanoseconds.items()
        ]
        self._mirror.commit(LIGER, {LIGER_CSV: sites.liger_csv(rows)})


class KernelBench(Restless):
    name = slug = "kernelbench"
    _PROBLEMS = tuple(name for name in known_problems() if name.startswith("level1/"))
    _DEVICES = ("NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe")

    def _name(self, number):
        host, problem = self._group(number)
        return f"{HOSTS[host]}/{('torch', 'torch-compile-inductor')[number % 2]}/{problem}"

    def _group(self, number):
        return number // 2 % 2, self._PROBLEMS[number // 4]

    def _show(self):
        files = defaultdict(dict)
        for number, nanoseconds in self._nanoseconds.items():
            host, problem = self._group(number)
            timing = sites.timing(nanoseconds / 1e6, hardware=self._DEVICES[host])
            path = f"results/timing/{HOSTS[host]}/{(EAGER, COMPILED)[number % 2]}"
            files[path][problem.removeprefix("level1/")] = timing
        bodies = {path: json.dumps({"level1": times}).encode() for path, times in files.items()}
        self._mirror.commit(KERNELBENCH, bodies)


KINDS = (GpuMode, FlashInfer, Liger, KernelBench)
