"""The marks by which a file's name says that it is another file sent again."""

import re

WORDS = "[ _.-]+(?:v|ver|version|r|rev|revision|resend|corr|correction)[ _.-]?"
"""What comes before the number of a numbered one."""
RESEND_MARK = re.compile(
    rf"(?i)(?:{WORDS}[0-9]{{1,3}}| ?\([0-9]{{1,2}}\)|[ _.-]+(?:resend|resent|revised|corrected|fixed|final))"
    r"((?:\.[A-Za-z0-9]+)*)$"
)
"""It stands at the end of the name, before any extensions, which are its one group. The SQL uses it too."""
