"""The marks by which a file's name says that it is another file sent again."""

import re

RESEND_MARK = re.compile(
    r"(?:(?P<word>[ _.-]+(?:v|ver|version|r|rev|revision|resend|corr|correction)[ _.-]?)[0-9]{1,3}"
    r"| ?\([0-9]{1,2}\)|[ _.-]+(?:resend|resent|revised|corrected|fixed|final))"
    r"(?=(?:\.[A-Za-z0-9]+)*$)",
    re.IGNORECASE,
)
"""It stands at the end of the name, before any extensions. `word` is what comes before the number of a numbered one."""
