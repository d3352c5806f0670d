"""Whether a request gives leave to overwrite. Any doubt about it is a no."""

import re

from inion.agent.words import Words

_OVERWRITING = (
    r"(?:--)?\b(?:overwrit\w+|clobber\w*|over the (?:same|old) file"
    r"|replac(?:e|ing)(?= (?:the |any )?(?:old|exist|earlier|previous|result|what|one\b)| (?:it )?if\b))"
    r"(?: (?:the|any\w*|old|existing|earlier|previous|results?|one|copy|what\S*|if|it|exists|is|there)\b(?![.\w-]))*"
)
# With one of these in its sentence, overwriting may be what is feared.
_DOUBT = (
    r"n't\b|\b(?:not|never|no(?! (?:fig|plot|signal|viewer))|nothing|without(?= (?:\w+ )?(?:overwr|clobb|replac))"
    r"|avoid\w*|rather than|instead of|unless|before|careful|afraid|worried|accident\w*|will|would|does)\b"
)


def may_overwrite(words: Words) -> bool:
    """The words on overwriting are used either way."""
    matches = words.take_all(_OVERWRITING)
    for match in matches:
        start = max((each.end() for each in re.finditer(r"[.;!?] ", words.text[: match.start()])), default=0)
        rest_of_clause = re.match(r"[^,.;!?]*", words.text[match.end() :])
        if re.search(
            _DOUBT, words.text[start : match.end()] + (rest_of_clause[0] if rest_of_clause else ""), re.IGNORECASE
        ):
            words.take_in(words.clause_before(match.start()), rf"\w*(?:{_DOUBT})")
            return False
    return bool(matches)
