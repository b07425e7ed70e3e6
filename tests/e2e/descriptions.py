"""Descriptions in words, each with the three answers that a scripted model gives to it."""

import re

from conftest import DATA

FOLDER = DATA / "descriptions"
NAMES = sorted(path.stem for path in FOLDER.glob("*.txt"))
# A third of the candidates go to the built-in generators.
SMALL_SEARCH = {"GAIA_GENERATORS": "all", "GAIA_MAX_CANDIDATES": "3"}


class Description:
    def __init__(self, name):
        content = (FOLDER / f"{name}.txt").read_text()
        self.text, *self.answers = re.split(r"\n==== .*\n", content)
        self.manifest, self.second, self.checks = self.answers
