"""What a column's name gives away. Each pattern matches a whole name, as lower-case words."""

import re

from afa_lib.your_data.tables.matching import JOINT

THING = (
    "customer|client|user|patient|subject|respondent|participant|person|account|member|case|record|order"
    "|employee|student|sample|obs|observation|kunde|cliente"
)
IDENTIFIER = re.compile(rf"(.* )?(id|uuid|guid|identifier)|id .*|({THING}|cust|row|product|store)id")
CODE = re.compile(r"(?!.* of )(.* )?(code( number)?|zip|zipcode|postcode|plz|sku|isbn)")
MAYBE_IDENTIFIER = re.compile(
    rf"(.* )?(no|nr|num|number|key|ref|phone|telephone)|.*(nummer|nr|番号|编号|번호)|номер.*"
    rf"|(n[uú]m[eé]ro (d[eio] )?)?({THING})|index|row|rownames|unnamed 0|"
)
MEASURE = re.compile(
    r".*\b(age|day|week|month|year|hour|minute|second|time|score|weight|height|amount|price|income|count)s?\b.*"
)
PERSONAL = re.compile(r"(.* )?(name|surname|e ?mail|address)")
REMARKS = re.compile(
    r"(.* )?(notes?|comments?|remarks?|description|please specify( text)?|bemerkung(en)?|kommentare?"
    r"|commentaires?|comentarios?|observaciones|uwagi|примечани[ея]|комментари[ий]|備考|备注)"
)
ITEM = re.compile(r".*(product|item|film|movie|book|song|article|question|variable|analyte|parameter).*")
TIMESTAMP = re.compile(r".*(time ?stamp|unix|epoch).*|ts|time|.* at")
DATED = re.compile(r".*\b(date|datum|dob|joined|created|born)\b.*")


def is_called(name: str, *patterns: re.Pattern[str]) -> bool:
    """Of a name that is joined from several header lines, the first part counts too."""
    parts = {_words(name), _words(name.partition(JOINT)[0])}
    return any(pattern.fullmatch(part) for pattern in patterns for part in parts)


def _words(name: str) -> str:
    """CustomerID as 'customer id', and 顧客ID as '顧客 id'."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\x00-\u024f])(?=ID)|#", " ", name)
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))
