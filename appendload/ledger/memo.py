"""What earlier commands worked out from a feed's whole ledger, so that the next need not read it to say the same.

Each answer is kept with a stamp of all that it depends on, and counts only while the stamp is the same. Notes on
what the last run saw have the stamp "".
"""

import json
from contextlib import suppress
from typing import Any

from appendload import hashes
from appendload.lazy import lazy
from appendload.store import Missing
from appendload.store.lake_cache import LakeCache

NAME = "memo.json"


class Memo:
    def __init__(self, cache: LakeCache) -> None:
        self._cache, self._key = cache, cache.folder + NAME
        self._has_changed = False

    @lazy
    def _answers(self) -> dict[str, Any]:
        with suppress(Missing, ValueError, TypeError, KeyError):
            if any(stored.key == self._key for stored in self._cache.listing):
                found = json.loads(self._cache.lake.store.read(self._key))
                if hashes.of_value(found["answers"], 32) == found["hash"]:
                    return dict(found["answers"])
        return {}

    def get(self, question: str, stamp: str) -> Any:
        """None if there is no answer with this stamp."""
        its_stamp, answer = self._answers.get(question, (None, None))
        return answer if its_stamp == stamp else None

    def note(self, question: str, stamp: str, answer: object) -> None:
        """It is stored by the next `save`."""
        if self.get(question, stamp) != answer:
            self._answers[question], self._has_changed = [stamp, answer], True

    def save(self) -> None:
        if self._has_changed:
            lake, answers = self._cache.lake, self._answers
            with lake.scratch() as scratch:
                (scratch / NAME).write_text(json.dumps({"hash": hashes.of_value(answers, 32), "answers": answers}))
                lake.store.upload(self._key, scratch / NAME, replace=True)
            self._cache.note_stored(self._key, 0)
            self._has_changed = False
