from rich.text import Text

from kernelfeed.display.labels import duration
from kernelfeed.harness.self_test import SelfTest
from kernelfeed_cli.views.terminal import complain, plain, print_table, say


def print_self_test(test: SelfTest) -> None:
    say()
    if test.timer_fault:
        complain(test.timer_fault)
    else:
        print_table(
            ("timed", ">its length", ">our timer", ">torch's", "=state"),
            (
                (
                    each.kernel,
                    *map(duration, (each.known_ns, each.ours_ns, each.torch_ns)),
                    _state(each.agrees),
                )
                for each in test.timer
            ),
        )
    say()
    print_table(
        ("kernel", "=expected", "=outcome", "=state"),
        ((k.kernel, k.expected, k.outcome, _state(k.outcome == k.expected)) for k in test.kernels),
    )
    for kernel in test.kernels:
        if kernel.outcome != kernel.expected and kernel.reason:
            say(f"{kernel.kernel}: {kernel.reason}")
    say()
    if test.passed:
        say("The self-test passed.", "bold green")
    else:
        say("The self-test failed: do not trust what is measured here.", "bold red")
    say("For a report to send us: kernelfeed doctor --self-test --json > self-test.json", "dim")


def _state(holds: bool) -> Text:
    return plain("ok", "green") if holds else plain("broken", "red")
