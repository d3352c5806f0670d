"""The words by which a question names a measure, an order or a comparison. Each is a regular expression."""

from typing import NamedTuple

BANDS = ("delta", "theta", "alpha", "beta", "gamma")
_BAND = "|".join(BANDS)


class MeasureKind(NamedTuple):
    """How a question names it, how its measures are named, and the workflow that gives it."""

    words: str
    measures: str
    workflow: str


_TRIALS = r"(?:trials?|epochs?|sweeps?)"
_HOW_MANY = r"(?:many|number of|count of|fewest|fewer|most|more|least|enough|share of|percent\w* of|proportion of)"
# Those whose words hold a band's name come before the bands.
KINDS = {
    "frequency": MeasureKind(
        r"iafs?|pafs?|(?:individual |peak |dominant )*alpha (?:peak(?: frequenc\w+)?|frequenc\w+|freq)"
        r"|(?:peak|dominant) (?:frequenc\w+|freq|rhythm)|peak alpha|peak(?= (?:shift|mov))|(?:fastest|slowest) alpha",
        "iaf_hz|alpha_peak_hz",
        "psd",
    ),
    "offset": MeasureKind(r"(?:aperiodic |1/f )?(?:offsets?|intercepts?)", "aperiodic_offset", "psd"),
    "exponent": MeasureKind(
        r"(?:(?:aperiodic|1/f|spectral) )?(?:exponents?|slopes?)|steep\w*|flattest", "aperiodic_exponent", "psd"
    ),
    "background": MeasureKind(r"aperiodic|1/f|fooof|specparam", "aperiodic_.*", "psd"),
    "asymmetry": MeasureKind(
        r"(?:alpha )?(?:asymmetry|laterali[sz]\w+)|left.right balance|asymmetric|on the (?:left"
        r"|right) (?:or|than)(?: on)? the (?:right|left)",
        "alpha_asymmetry",
        "alpha",
    ),
    "share": MeasureKind(
        rf"relative(?: (?:band )?powers?|(?= (?:{_BAND})))|(?:share|percent\w*|fraction|proportion|%) of (?:the )?"
        rf"(?:total |overall )?(?:power|spectrum)|share(?= of (?:{_BAND}))|(?<=a )share",
        "share_of_.*",
        "psd",
    ),
    "total": MeasureKind(r"(?:total|broadband) power", "log_total_uv2", "psd"),
    "accuracy": MeasureKind(
        r"(?:decoding |detection |classification )?accura\w+|decod\w+|detect\w+|classif\w+|hit rate|hits"
        r"|perform(?:ed|ers?|ance)"
        r"|(?:get|got|were|was) (?:\w+ )?(?:right|wrong|correct)(?= *\W*$)|(?<=many )(?:right|wrong"
        r"|correct)|correctly|miss(?:ed|es)?|(?:above )?chance(?: level)?",
        "accuracy",
        "ssvep",
    ),
    "snr": MeasureKind(r"snrs?|signal.to.noise(?: ratio)?|harmonics?", "snr_db.*", "ssvep"),
    "latency": MeasureKind(r"(?:peak )?latenc\w+|(?:when|what time)(?=.*\bpeak)|peak times?", "amplitude_uv.*", "erp"),
    "amplitude": MeasureKind(
        r"(?:mean )?amplitudes?|p[13]00s?|p3b|n[124]\d0|p200|voltage|microvolts", "amplitude_uv.*", "erp"
    ),
    "load": MeasureKind(
        r"(?:composite|load) (?:scores?|index)|(?:work)?load|percentile|demanding", "load_score", "load"
    ),
    "trials": MeasureKind(
        rf"(?:{_HOW_MANY}|total) (?:[\w/-]+ ){{0,3}}?{_TRIALS}|{_TRIALS} (?:counts?|numbers|kept|rejected"
        r"|dropped|per|left)"
        rf"|(?:on|in) {_TRIALS}\W*$|(?:rejected|dropped|lost|kept|usable|good|bad) {_TRIALS}|(?:epoch "
        r"|trial )?rejection rate",
        "(?:kept|rejected)_trial_count",
        "erp",
    ),
    "limit": MeasureKind(
        r"(?:(?:rejection|peak.to.peak|epoch|artifact|artefact|swing|amplitude) )?(?:thresholds?|limits?|cut-?offs?)",
        "swing_limit_uv",
        "erp",
    ),
    "faults": MeasureKind(
        r"(?:nois\w+|clean\w+|worst|best|dirtiest)(?= (?:channel|electrode|site|sensor))"
        r"|(?:channel|electrode)s? (?:is|was|are|were) (?:the )?(?:worst|best|noisiest|cleanest)"
        r"|failed (?:the )?most|most (?:trouble|problems|art[ie]facts)",
        "failed_share",
        "quality",
    ),
    "neighbours": MeasureKind(r"neighbou?r(?:s|ing)?'?(?: correlations?)?", "neighbour_correlation", "quality"),
}
# A result that lacks one of these may still speak of it, so its words are left for the result's topics.
TALLIES = ("trials", "limit", "faults", "neighbours")
# Other names for a column of the events.
COLUMN_NAMES = {
    "response_time": r"(?:reaction|response) times?|rts?|fastest|slowest|faster|slower|quickest",
    "correct": r"error rate|behaviou?ral accuracy|(?:answer|respond)\w* correctly|mistakes",
}
# The seconds in which each of these is usually sought.
COMPONENTS = {"p100": (0.08, 0.13), "n100": (0.08, 0.13), "n170": (0.13, 0.2), "p300": (0.3, 0.5), "p3b": (0.3, 0.5)}
COMPONENTS |= {"p200": (0.15, 0.25), "n200": (0.2, 0.3), "n400": (0.3, 0.5), "p1": (0.08, 0.13), "n1": (0.13, 0.2)}
COMPONENTS |= {"p2": (0.15, 0.25), "n2": (0.2, 0.3)}
# No workflow gives these.
OTHER_QUANTITIES = (
    rf"\b(?:(?:{_BAND})(?:/|.to.| over )(?:{_BAND})|coherence|connectivity|entropy|phase|plv|itc|bayes\w*|sigma"
    r"|heart rate|information transfer|itr|blink rate)\b"
)
STATISTICS = {
    "median": r"median",
    "spread": r"standard (?:deviation|error)|sd|std|sem|variance|variab\w+|spread|range|var(?:y|ied|ies)",
}
FALL = (
    r"drop(?:s|ped)?|decreas\w+|f[ae]lls?|reduc\w+|declin\w+|suppress\w*|(?:go(?:es)?|went) down|desync\w*|erd"
    r"|negativ\w+|dips?|slow(?:s|ed)? down|blocking|(?<=and )down"
)
RISE = (
    r"increas\w+|r[io]ses?|gain\w*|(?:go(?:es)?|went) up|boost\w*|rebound|positiv\w+|spe(?:ed|d)s? up|ers|(?<=and )up"
)
OPPOSITE = (
    r"opposite(?: direction)?|(?:other|wrong) (?:way|direction)(?: a?round)?|reversed?|against the (?:trend"
    r"|group)|exceptions?|no (?:erd|drop|decrease|suppression|desync\w*)|(?<=who )(?:didn't|did not"
    r"|doesn't)(?=\W*$| (?:show|drop|go|fall))"
)
EXTREMES = {
    "largest": (
        r"deepest|f[au]rthest|biggest|largest|strongest|greatest|most|top|clearest|steepest|dominant(?! freq| rhythm)"
        r"|peak(?= load)|dominates?|noisiest|outliers?"
    ),
    "smallest": r"smallest|weakest|least|fewest|thinnest|flattest|cleanest",
    "highest": r"highest|best|perfect|max(?:imum)?",
    "lowest": r"lowest|worst|min(?:imum)?|bottom|poorest",
}
COMPARED = (
    r"higher|lower|more|less|bigger|larger|smaller|stronger|weaker|greater|differ\w*|ratio|minus|better|worse"
    r"|faster|slower"
)
TESTED = (
    r"significan\w+|p[ -]?values?|p|effect sizes?|cohen's d|(?:confidence )?intervals?|ci|holm\w*|reliabl\w+"
    r"|(?:un)?corrected|surviv\w+(?= (?:correction|holm|multiple))|stat(?:s|istic\w*)|include (?:0|zero)"
)
CHANGED = (
    r"chang\w+|happen\w+|effects?|vs|versus|than|contrasts?"
    r"|shift\w*|responders?|affect\w*|react(?:s|ed|ivity)?|compared?|matters?"
)
RELATED = r"correlat\w+|interact\w*|depend\w*"
# What a question lists or ranks.
OVER = {
    "channel": r"\b(?:which|what|each|per|by|every|all|best|worst|noisiest|cleanest)(?: of)?(?: the)? "
    r"(?:channel|electrode|site|sensor)s?\b|\bwhere\b(?!.*\b(?:peak|when)\b)",
    "measure": r"\b(?:which|what|each|per|every|all|other|any|dominant|biggest|strongest)(?: of)?(?: the| other)?"
    r" (?:frequency )?bands?\b(?! edges| limits| should)|\bband powers\b|\brank the bands\b",
    "time": r"\b(?:what|which) (?:second|time|moment|minute|point|window|block|part|stretch)s?\b"
    r"(?=.*(?:est|most|least)\b)|\b(?:over|across|through) (?:time|the (?:recording|session|course|run))\b|\btrend"
    r"|\bwhen\b(?!.*peak)(?=.*(?:est|most|least)\b)|\b(?:each|per|every) block\b",
    "condition": r"\b(?:which|what|each|per|by)(?: of)?(?: the)?(?: \d)? (?:conditions?|stimul\w+|flickers?|frequenc\w+"
    r"|tasks?|leds?|sessions?)\b",
    "person": r"\b(?:who|whose|anyone|anybody|every(?:one|body)'?s|responders?|outliers?)\b"
    r"|\bindividual (?:values|results)\b|\bhow many (?:of|showed|show|had|went|were)\b"
    r"|\b(?:which|what|each|per|every|many|any|all|\d|best|worst|by)(?: of the)?"
    r" (?:person|people|participant|subject|performer)s?\b"
    r"|\b(?:rank|sort|order|list)(?: the| all)* (?:people|participants|subjects|them|every)"
    r"|\b(?:did|does|in|is|for) every(?:one|body)\b",
}

# All that a result will answer, and that a plan therefore need not hold. In a request, a bare "drop" leaves out.
_A_FALL = FALL.replace(
    "drop(?:s|ped)?", r"(?:(?<=a )|(?<=the )|(?<=est )|(?<=alpha )|(?<=beta )|(?<=theta ))drop(?:s|ped)?"
)
_ANSWERED = (_A_FALL, RISE, *EXTREMES.values(), COMPARED.replace("|minus", ""), TESTED, CHANGED, "who|whose")
QUERY_WORDS = "|".join(rf"\b(?:{each})\b" for each in _ANSWERED)
# The measures that a request may name beside a workflow, because that workflow gives them.
_OF_SPECTRA = (*(KINDS[name].words for name in ("frequency", "offset", "exponent", "background")), *BANDS)
_OF_DECODING = (KINDS["accuracy"].words, r"detect|respon\w+|look(?:ed)?|watched")
_OF_ALPHA = (KINDS["frequency"].words, KINDS["asymmetry"].words, "alpha")
MEASURE_WORDS = {
    "quality": ("scan|screen|art[ie]facts?|noise|noisy|clean|enough|faults?|problems?",),
    "psd": (KINDS["share"].words, *_OF_SPECTRA),
    "conditions": (*_OF_SPECTRA, "blocks?"),
    "alpha": _OF_ALPHA,
    "load": (*_OF_ALPHA, r"relative|rank(?:ing)?|windows"),
    "compare": (KINDS["asymmetry"].words, *_OF_SPECTRA, "rest"),
    "ssvep": (KINDS["snr"].words, "frequenc(?:y|ies)", *_OF_DECODING),
    "cvep": _OF_DECODING,
    "erp": (KINDS["latency"].words, KINDS["amplitude"].words, "responses?|waveforms?|peaks?|cues?"),
    "tfr": ("theta|alpha|beta|mu|responses?|related|cues?|hands?|movements?",),
}
