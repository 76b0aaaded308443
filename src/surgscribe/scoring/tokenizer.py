"""COCO's tokenisation: Penn Treebank tokens in lower case, without most punctuation.

The rules reproduce the behaviour of Stanford's PTBTokenizer 3.4.1, which COCO's toolkit runs. At
each position the rule that matches the most text wins, counting what it looks ahead at.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain

# COCO means to drop round and curly brackets too, but looks for their names in upper case.
_DROPPED = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";", ""])

_INSIDE_TOKEN = str.maketrans({"(": "-lrb-", ")": "-rrb-", " ": "\xa0"})
_RESPELT = str.maketrans(
    {"[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
    | {"¢": "cents", "£": "#", "¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"}
    | dict.fromkeys("\x80¤₠€", "$")
    | dict.fromkeys("\x91\u2018\u201b\u2039", "`")
    | dict.fromkeys("\x92\u2019\u203a", "'")
    | dict.fromkeys("\x93“«", "``")
    | dict.fromkeys('\x94”»"', "''")
)

# Words that keep a full stop: anywhere, only with a capital, and only before a number.
_CLOSING_ABBREVIATIONS = """
    al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec
    ed\\.d esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich
    minn mo mon mont neb nev nov oct okla penn ph\\.d plc pte pty rd rt sep sept seq sq sr sys tel
    tenn thu thurs tue tues univ va vt wed wis wisc wyo
"""
_LEADING_ABBREVIATIONS = """
    adj adm adv alex assoc asst attys? ave brig capt cf cie cmdr col comdr cpl dept det drs? elec
    ens ft gen govs? hon insp invt jos lieut lt maj messrs mfg mlle mme mrs? ms msgr mt mtg natl
    pfc ph pres profs? pvt reps? rev sens? sfc sgt spc ste? supts? treas vs wm
"""
_CAPITALISED_ABBREVIATIONS = "ark az del ill la mass miss ore pa tex wash"
_ABBREVIATIONS_BEFORE_NUMBERS = "art ca figs? nos? op pp prop"
# After one of these, a single letter's full stop ends a sentence.
_SENTENCE_OPENERS = """
    a about according additionally after an as at but earlier he her here however if in it last
    many more mr\\. ms\\. now once one other our she since so some such that the their then there
    these they this we what when while yet you
"""

# Outside markup, only across these spaces can a token run on, or depend on the next word.
_BINDING_SPACE = re.compile(r" (?:(?<=[\d).] )\d|(?<=\. )\.|(?<=\b[A-Za-z]\. )[A-Z])")
_FREE_SPACE = re.compile(f"(?!{_BINDING_SPACE.pattern}) ")
_PLAIN_WORD = re.compile(r"(?i:(?!cannot|gonna|gotta|wanna|lemme|gimme))[A-Za-z]+(?= )")
# No token is longer, which keeps the time linear on text with no spaces.
_LONGEST_TOKEN = 1000


def tokenize(caption: str) -> list[str]:
    """Split one caption into the tokens that COCO's toolkit scores.

    >>> tokenize("The hook isn't idle, it's cutting.")
    ['the', 'hook', 'is', "n't", 'idle', 'it', "'s", 'cutting']
    """
    pieces = unicodedata.normalize("NFC", caption).split()
    text = " ".join(pieces)
    if "<" in text:
        pieces = [text]
    elif _BINDING_SPACE.search(text):
        pieces = _FREE_SPACE.split(text)
    return list(chain.from_iterable(map(_scan_piece, pieces)))


@lru_cache(maxsize=1 << 17)
def _scan_piece(piece: str) -> tuple[str, ...]:
    return tuple(_scan(piece))


def _scan(text: str) -> Iterator[str]:
    text += " "
    position = 0
    while position < len(text):
        if text[position] == " ":
            position += 1
        elif plain := _PLAIN_WORD.match(text, position):
            yield plain[0].lower()
            position = plain.end()
        else:
            token, position = _longest_token(text, position)
            if token not in _DROPPED:
                yield token


def _longest_token(text: str, start: int) -> tuple[str, int]:
    """The token at `start` and its end. A character that no rule reads is dropped."""
    token, end, reach = "", start + 1, start
    for pattern, treatment in _rules():
        found = pattern.match(text, start, start + _LONGEST_TOKEN)
        if found and found.end() > reach:
            end, reach = found.end(1), found.end()
            token = found[1].replace("\xad", "")
            if treatment == "respell":
                token = token.translate(_RESPELT)
            elif treatment != "keep":
                token = treatment
    return token.lower().replace("&amp;", "&").translate(_INSIDE_TOKEN), end


def _any_case(words: str) -> str:
    return f"(?i:{'|'.join(sorted(words.split(), key=len, reverse=True))})"


def _capitalised(words: str) -> str:
    return f"(?=[A-Z]){_any_case(words)}"


@cache
def _rules() -> list[tuple[re.Pattern[str], str]]:
    """Patterns whose first group is the token, each with "keep", "respell" or a replacement."""
    numerals = "\xb2\xb3\xb9\xbc-\xbe\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2460-\u2793"
    plain = rf"[^\W_{numerals}\U00010000-\U0010ffff]"
    marks = "\xad\u02c2-\u036f\u0483-\u0487\u0591-\u05bd\u064b-\u065e\u0900-\u0903\u093c-\u094e"
    letter = rf"(?:(?!\d){plain}|[{marks}])"
    word = rf"{letter}(?:{plain}|[{marks}])*"
    word = rf"{word}(?:[.!?]{word})*"
    apostrophe = "(?:['\x92\u2019]|&apos;)"
    any_apostrophe = "(?:['`\x91\x92\u2018\u2019\u201b]|&apos;)"
    clitic = rf"{apostrophe}(?i:[msd]|re|ve|ll)"
    negation = rf"[nN]{any_apostrophe}[tT]"
    part = rf"(?:[dDoOlL]{any_apostrophe}{plain})?{plain}+"
    compound = rf"{part}(?:[-_\u058a\u2010\u2011]{part})*"
    initials = r"[A-Za-z](?:\.[A-Za-z])+"
    hyphenated = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*+(?:-(?:{initials}\.|[A-Za-z0-9\xad]+))+"
    company = r"[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
    slashed = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
    name = r"[A-Za-z][A-Za-z0-9_:.-]*"
    attribute = rf"""{name}(?: ?= ?(?:'[^']*'|"[^"]*"))?"""
    tag = rf"<(?:[!?][A-Za-z-][^>]*|{name}(?: {attribute})* ?/?|/{name}) ?>"
    in_address, address_end = r'[^ "<>|()]', r'[^ "<>|.!?(){},-]'
    site = r"""www\.(?:[^ "<>|.!?(){},]+\.)+[a-zA-Z]{2,4}"""
    site += r"""|(?:[^ "`'<>|.!?(){},-_$]++\.)+(?:com|net|org|edu)"""
    extensions = """
        bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf
        php pl png ppt ps py sql tar txt wav x xml zip
    """
    symbols = (
        "!#-&(-/:-@\\[-_{-~\x80\xa1-\xa9\xac\xae-\xb4\xb6-\xb9\xbc-\xbf\xd7\xf7\u037e\u0387\u060c"
        "\u061b\u061f\u0964\u0965\u2016\u2017\u2020-\u2023\u2030-\u2038\u203b\u203e-\u2042\u2044"
        "\u207a-\u207e\u208a-\u208e\u20a0\u20a4\u20ac\u2100-\u214f\u2153-\u215e\u2190-\u2bff"
        "\u3001\u3002\u3012\u30fb\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65\uffe0\uffe1"
        "\uffe5\uffe6"
    )
    face = r"[-^x=~<>']"
    rules = [
        (r"(?i:(can(?=not)|gon(?=na)|wan(?=na)|got(?=ta)|lem(?=me)|gim(?=me))(?:not|..))", "keep"),
        (r"(?i:('t)(?:is|was))", "keep"),
        (r"(?i:(c\+\+|[cf]#))", "keep"),
        (rf"({tag})", "keep"),
        (r"(&(?:MD|mdash|ndash);|[\x96\x97\u2013-\u2015])", "--"),
        (r"(&amp;|&#\d+;)", "keep"),
        (rf"({word}){clitic}", "keep"),
        (rf"([A-Za-z\xad]*[A-MO-Za-mo-z]){negation}", "keep"),
        (rf"({word})", "keep"),
        (rf"({apostrophe}(?i:n{apostrophe}|em|till?|cause|[2-9]0s))", "keep"),
        (rf"((?:[lLdDjJ]|(?i:dunkin|somethin|ol)){apostrophe})", "keep"),
        (rf"([A-HJ-XZn]{any_apostrophe}{letter}{{2,}})", "keep"),
        (rf"({letter}+[aeiouyAEIOUY]{any_apostrophe}[aeiouA-Z]{letter}*)", "keep"),
        (r"(?i:(cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o'o))", "keep"),
        (rf"([yY]{apostrophe}){letter}", "keep"),
        (rf"({apostrophe}[nN])(?= )", "keep"),
        (rf"((?i:https?)://{in_address}+{address_end})", "keep"),
        (rf"((?:{site})(?:/{in_address}+{address_end})?)", "keep"),
        (r"""(<?[a-zA-Z0-9][^ "<>|(){}]*@(?:[^ "<>|(){}.]+\.)*[^ "<>|(){}.]+>?)""", "keep"),
        (rf"(@[A-Za-z_][A-Za-z_0-9]*|#{letter}+)", "keep"),
        (rf"({clitic}|{negation})[^A-Za-z]", "respell"),
        (r"(\d{1,2}[-/]\d{1,2}[-/]\d{2,4})", "keep"),
        (r"([-+]?(?:\d*(?:[.:,]\d+)+|\d+))", "keep"),
        (r"([⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+))", "keep"),
        (r"((?:\d{1,4}[- ])?\d{1,4}(?:\\?/|\u2044)\d{1,4})", "keep"),
        (r"(?i:(-[lr][rcs]b-|pro-|anti-))", "keep"),
        (rf"({apostrophe}\d\d) ", "keep"),
        (rf"({slashed}(?:\\?/{slashed}){{1,2}})", "keep"),
        (r"([A-Z]*\$)", "keep"),
        (rf"([A-Za-z])\. (?:{_capitalised(_SENTENCE_OPENERS)}|{tag}) ", "keep"),
        (rf"({_any_case(_CLOSING_ABBREVIATIONS)}\.).{{0,2}}", "keep"),
        (rf"({_capitalised(_CAPITALISED_ABBREVIATIONS)}\.).{{0,2}}", "keep"),
        (rf"((?:{initials}|{_any_case(_LEADING_ABBREVIATIONS)}|[A-Za-z])\.)", "keep"),
        (rf"({_any_case(_ABBREVIATIONS_BEFORE_NUMBERS)}\.) ?\d", "keep"),
        (rf"({plain}+(?:\.{plain}+)*\.{_any_case(extensions)})[ .?!,]", "keep"),
        *((rf"({kind}\.)[,;:\u3001]", "keep") for kind in (word, compound, hyphenated, company)),
        (r"((?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])\d{3,4}[- ]?\d{3,5})", "respell"),
        (r"(&quot;|&apos;|''|['\"])", "'"),
        (r"(&lt;)", "<"),
        (r"(&gt;)", ">"),
        (r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]", "keep"),
        (rf"({face}_{face})", "keep"),
        (r"(\.{3,}|\.(?: \.){2,}|…)", "..."),
        (r"(-{3,4})", "--"),
        (r"(-+|@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>)", "keep"),
        *((rf"({kind})", "keep") for kind in (hyphenated, compound, company)),
        (r"([`\x91-\x94\u2018-\u201f\u2039\u203a«»]{1,2})", "respell"),
        (rf"([{symbols}])", "respell"),
    ]
    return [(re.compile(pattern), treatment) for pattern, treatment in rules]
