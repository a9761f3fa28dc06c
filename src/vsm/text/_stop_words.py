"""The English stop words: closed-class words and their contractions."""

_DETERMINERS = """
a an the this that these those each every either neither some any no all both such another other
few many much more most several same own
"""
_PRONOUNS = """
i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself it its itself they them their theirs themselves who whom whose which what
"""
_AUXILIARIES = """
am is are was were be been being have has had having do does did doing
can cannot could may might must shall should will would
"""
_PREPOSITIONS = """
about above across after against along among around at before behind below between by down during
for from in into of off on onto out over per since through to toward towards under until up upon
via with within without
"""
_CONJUNCTIONS = """
and or but nor so yet if unless because as than though although while whereas whether
when where why how
"""
_ADVERBS = "not also again here there then thus now once only just too very however"
_CONTRACTIONS = """
i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll she's she'd
she'll it's it'll they're they've they'd they'll that's there's here's what's who's let's
isn't aren't wasn't weren't hasn't haven't hadn't don't doesn't didn't
can't couldn't mustn't shan't shouldn't won't wouldn't
"""

ENGLISH = frozenset(
    f"{_DETERMINERS} {_PRONOUNS} {_AUXILIARIES} {_PREPOSITIONS} {_CONJUNCTIONS} {_ADVERBS} "
    f"{_CONTRACTIONS}".split()
)
