from markdown_it import MarkdownIt

from kernelfeed.benchmarking.ratios import ratio_of
from kernelfeed.models.bench import BenchCase, BenchReport, BenchSolution

HOSTILE = "a|b\\| `c` <img src=x> [d](e) @someone *f* www.example.com\x1b[2J"


def report_of(case, name="v2", output=""):
    solution = BenchSolution(
        name=name, file=None, is_baseline=False, outcome=case.outcome, cases=[case], output=output
    )
    machine = {"hardware": "CPU", "device": "cpu", "timer": "perf_counter", "sandbox": "bubblewrap"}
    return BenchReport(problem=name, fail_if_slower=None, solutions=[solution], **machine)


def test_a_report_is_true_only_if_all_passed_and_nothing_is_too_slow():
    assert report_of(BenchCase(name="n=1", outcome="passed"))
    assert not report_of(BenchCase(name="n=1", outcome="not_judged"))
    assert not report_of(BenchCase(name="n=1", outcome="passed", too_slow=True))


def test_an_interval_that_holds_one_is_said_to_show_no_difference():
    case = BenchCase(name="n=1", outcome="passed", vs_baseline=ratio_of([102] * 50, [100] * 50))
    assert "| n=1 | v2 | 1.02 | 0.98 to 1.06 | no difference found |" in str(report_of(case))


def test_names_and_output_stay_text_in_markdown():
    case = BenchCase(name=HOSTILE, outcome="error", reason=HOSTILE, median_ns=1500)
    text = str(report_of(case, HOSTILE, "```\n# out of the fence"))
    html = MarkdownIt().enable("table").render(text)
    assert html.count("<td") == html.count("<th>") + html.count("<th ") == 4
    assert "1.50 µs</td>" in html
    assert [tag for tag in ("<img", "<a ", "<em>", "<h1>", "\x1b") if tag in html] == []
