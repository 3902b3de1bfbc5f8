"""Which of a board's submissions are kept: each author's best, and the steps that led to it."""

import math
from array import array
from collections import defaultdict, deque
from collections.abc import Container

from kernelfeed.sources.gpu_mode.manifests import LEAST_SCORE

# Of each author's improvements on their own best, this many of the latest are kept.
STEPS = 20


class Scores:
    """The rows that count on one board and runner, at 36 bytes each."""

    def __init__(self) -> None:
        self._authors: dict[str, int] = {}
        self._author, self._score = array("i"), array("d")
        self._position, self._submission, self._time = array("q"), array("q"), array("q")

    def __len__(self) -> int:
        return len(self._score)

    def add(self, position: int, submission: int, author: str, time: int, score: float) -> None:
        self._author.append(self._authors.setdefault(author, len(self._authors)))
        self._position.append(position)
        self._submission.append(submission)
        self._time.append(time)
        self._score.append(score)

    def bests(self) -> dict[str, float]:
        best = [math.inf] * len(self._authors)
        for author, score in zip(self._author, self._score, strict=True):
            best[author] = min(best[author], score)
        return dict(zip(self._authors, best, strict=True))

    def kept(self, shown: Container[int], cheats: Container[int]) -> dict[int, int]:
        """The position of each one's row, by submission.

        Besides the steps, they are those that held the board's record and those that the site
        shows. A cheat is kept to be held, and hides none of its author's honest steps.
        """
        scores, submissions = self._score, self._submission
        record, best, chosen = math.inf, [math.inf] * len(self._authors), set()
        steps: dict[int, deque[int]] = defaultdict(lambda: deque(maxlen=STEPS))
        for row in sorted(range(len(scores)), key=self._time.__getitem__):
            score, submission, author = scores[row], submissions[row], self._author[row]
            is_cheat = score < LEAST_SCORE or submission in cheats
            if is_cheat or score < record or submission in shown:
                chosen.add(submission)
            if not is_cheat and score <= best[author]:
                record, best[author] = min(record, score), score
                if submission not in steps[author]:
                    steps[author].append(submission)
        chosen.update(*steps.values())
        # A submission may have run twice.
        rows = (row for row, submission in enumerate(submissions) if submission in chosen)
        fastest_last = sorted(rows, key=scores.__getitem__, reverse=True)
        return {submissions[row]: self._position[row] for row in fastest_last}
